import random

import pytest

from assay.server.viewer.changes import changes
from assay.server.viewer.tree import tree_of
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
    assert shape(tree) == [("branch 1", [0, 2]), 1, 3, ("branch 1", [4, 5]), (7, [6])]


def test_every_step_is_in_the_tree_once():
    chance = random.Random(1)
    for _ in range(200):
        parts = ["/0", "/1", "/t0", "/sk1", "/sk5"]
        paths = ["".join(chance.choices(parts, k=chance.choice([0, 1, 2, 40]))) for _ in range(12)]
        tree = tree_of(steps(*paths, phases=chance.choices("ab", k=12)))
        assert sorted(step.seq for node in tree for step in node.steps()) == list(range(12))


@pytest.mark.parametrize("size", [1, 1000, 100_000])
def test_a_change_gives_back_both_texts(size):
    before, after = "答案是五。\nIt is 5.\n" * size, "答案是七。\nIt is 7.\n" * size
    pieces = changes(before, after)
    assert "".join(text for how, text in pieces if how != "added") == before
    assert "".join(text for how, text in pieces if how != "removed") == after
    assert size > 1 or [text for how, text in pieces if how != "same"] == ["五", "七", "5", "7"]
