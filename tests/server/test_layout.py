import random
import re
from pathlib import Path

import pytest

import assay
from assay.server.viewer.changes import changes
from assay.server.viewer.stop_reasons import stop_reason_in_words
from assay.server.viewer.tree import tree_of
from assay.store.step_tags import GROUPS, with_group
from assay.store.steps import Step


def steps(*paths, phases=()):
    return [
        Step(
            seq=seq,
            key=f"k{seq}",
            digest="",
            path=path,
            kind="log",
            status="done",
            tags={"phase": phases[seq]} if phases else {},
            started_at=0,
        )
        for seq, path in enumerate(paths)
    ]


def shape(nodes):
    return [
        (each.title or each.step.seq, shape(each.children)) if each.children else each.step.seq
        for each in nodes
    ]


def test_each_fork_has_its_own_branches_and_a_step_holds_what_it_did():
    tree = tree_of(steps("/0", "/1", "/0", "", "/0", "/0", "/sk7", ""))
    fork = ("in parallel", [("branch 1", [0, 2]), 1])
    assert shape(tree) == [fork, 3, ("branch 1", [4, 5]), (7, [6])]


def test_a_fork_whose_branches_change_phase_stays_in_the_phase_that_began_it():
    listed = steps("/1", "/0", "/0", "/1", phases=["Draft", "Draft", "Review", "Review"])
    for each in listed:
        each.tags[GROUPS] = with_group("", 1, "", None)
    first = ("branch 1", [("Draft", [1]), ("Review", [2])])
    second = ("branch 2", [("Draft", [0]), ("Review", [3])])
    assert shape(tree_of(listed)) == [("in parallel", [first, second])]


def test_every_step_is_in_the_tree_once():
    chance = random.Random(1)
    for _ in range(200):
        parts = ["/0", "/1", "/t0", "/sk1", "/sk5"]
        paths = ["".join(chance.choices(parts, k=chance.choice([0, 1, 2, 40]))) for _ in range(12)]
        for each in (listed := steps(*paths, phases=chance.choices("ab", k=12))):
            for _ in range(chance.randrange(3)):  # which need not fit its path
                group = (
                    chance.randrange(3),
                    chance.choice(paths),
                    "a",
                    chance.choice(["", "w\tx\n"]),
                )
                each.tags[GROUPS] = with_group(each.tags.get(GROUPS, ""), *group)
        tree = tree_of(listed)
        assert sorted(step.seq for node in tree for step in node.steps()) == list(range(12))


def test_every_reason_to_stop_that_assay_gives_is_put_in_words():
    source = "".join(each.read_text() for each in Path(assay.__file__).parent.rglob("*.py"))
    given = set(re.findall(r'\bstop_reason ?= ?"(\w+)"', source)) - {"cut_off"}  # only in replies
    manual = (Path(__file__).parents[2] / "docs/panel.md").read_text()
    table = manual.partition("| `stop_reason` | meaning |")[2].partition("\n\n")[0]
    given |= set(re.findall(r"^\| `(\w+)`", table, re.MULTILINE))
    assert len(given) > 20
    assert [each for each in given if "“" in stop_reason_in_words(each)] == []
    assert stop_reason_in_words("my_own") == "The strategy's reason is “my_own”."


@pytest.mark.parametrize("size", [1, 1000, 100_000])
def test_a_change_gives_back_both_texts(size):
    before, after = "答案是五。\nIt is 5.\n" * size, "答案是七。\nIt is 7.\n" * size
    pieces = changes(before, after)
    assert "".join(text for how, text in pieces if how != "added") == before
    assert "".join(text for how, text in pieces if how != "removed") == after
    assert size > 1 or [text for how, text in pieces if how != "same"] == ["五", "七", "5", "7"]
