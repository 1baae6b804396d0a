"""Results by label, by field and by group."""

import json
import re
from pathlib import Path

import pytest
from quiz import knowing, number_in, questions

from assay import Arm, Outcome, Question, Refused, UsageError, compare_sync
from assay.evaluation.classes import Prediction, class_results
from assay.testing import ScriptedModel

GOLDS = "aaaaaaaabbbbbccccdda"


def results(given, golds=GOLDS, labels="abcdef"):
    pairs = enumerate(zip(golds, given, strict=True))
    predictions = [Prediction(at, (gold,), it.strip("-") or None) for at, (gold, it) in pairs]
    return class_results(labels, predictions, 0.05)


def rows(golds, **columns):
    more = [dict(zip(columns, each, strict=True)) for each in zip(*columns.values(), strict=True)]
    return [
        {"question": f"Item {n}?", "answer": gold, **(more[n] if more else {})}
        for n, gold in enumerate(golds)
    ]


def saying(answers):
    return ScriptedModel(lambda request: answers[number_in(request.prompt)])


# From scikit-learn 1.9, with labels=list("abcde") and zero_division=0. "-" is no label.
@pytest.mark.parametrize(
    ("given", "precision", "recall", "f1", "macro", "kappa"),
    [
        (
            "aaaaabbcbbbaaccaeaaa",
            [0.545455, 0.6, 0.666667, 0, 0],
            [0.666667, 0.6, 0.5, 0, 0],
            [0.6, 0.6, 0.571429, 0, 0],
            0.354286,
            0.318182,
        ),
        (
            "aaa-abbcbb-aacc-eaaa",
            [0.555556, 0.5, 0.666667, 0, 0],
            [0.555556, 0.4, 0.5, 0, 0],
            [0.555556, 0.444444, 0.571429, 0, 0],
            0.314286,
            0.233449,
        ),
    ],
)
def test_the_figures_are_scikit_learns(given, precision, recall, f1, macro, kappa):
    found = results(given)
    for name, expected in {"precision": precision, "recall": recall, "f1": f1}.items():
        assert [getattr(it, name) for it in found.labels[:5]] == pytest.approx(expected, abs=1e-6)
    assert [each.support for each in found.labels] == [9, 5, 4, 2, 0, 0]
    assert (found.macro_f1, found.kappa) == pytest.approx((macro, kappa), abs=1e-6)
    assert found.no_label == given.count("-")
    assert (found.majority.label, found.majority.accuracy) == ("a", 0.45)


def test_kappa_is_unknown_with_one_label_and_confusions_come_by_size():
    assert results("aa", "aa").kappa is None
    confusions = results("bb-ab", "aaabb").confusions
    assert [(it.gold, it.predicted, it.count) for it in confusions] == [
        ("a", "b", 2),
        ("a", None, 1),
        ("b", "a", 1),
    ]


def test_a_question_counts_once_and_any_accepted_label_is_right():
    repeats = [Prediction(0, ("a",), each) for each in "aaab"]
    several = [Prediction(1, ("a", "b"), "b"), Prediction(2, ("c", "b"), "a")]
    found = class_results("abc", repeats + several, 0.05)
    assert [(it.support, it.predicted, it.recall) for it in found.labels] == [
        (1, 1.75, 0.75),
        (1, 1.25, 1),
        (1, 0, 0),
    ]
    assert (found.accuracy, found.majority.accuracy) == pytest.approx((1.75 / 3, 2 / 3))


@pytest.mark.parametrize("labels", [None, ["pass", "fail"]])
def test_a_judge_that_always_passes_is_warned_of_and_a_good_one_is_not(labels):
    golds = ["pass"] * 14 + ["fail"] * 7
    arms = [
        Arm("single", name="lazy", models=ScriptedModel("Answer: pass", name="lazy")),
        Arm("single", name="good", models=saying([f"Answer: {each.upper()}" for each in golds])),
    ]
    found = compare_sync(rows(golds), arms, labels=labels)
    lazy, good = (each.classes for each in found.arms)
    assert (lazy.kappa, lazy.macro_f1, good.kappa) == pytest.approx((0, 0.4, 1))
    warning = 'Not shown to beat the majority label: lazy. Always answering "pass" scores 66.7%.'
    assert warning in found.warnings
    assert re.search(r"fail +0.0% +0.0% +0.000 +7\n", str(found))
    assert found.to_dict()["arms"][0]["classes"]["confusions"] == [
        {"gold": "fail", "predicted": "pass", "count": 7}
    ]


def test_errors_unread_replies_and_abstentions_give_no_label():
    async def unsure(task):
        return Outcome(answer="yes", status="abstained", stop_reason="done")

    model = saying(["yes", Refused("No."), "Hmm, hard to say", "yes"])
    found = compare_sync(
        rows(["yes", "yes", "no", "no"]),
        ["single", unsure],
        labels=["yes", "no"],
        models=model,
        baselines=False,
    )
    plain, withheld = (each.classes for each in found.arms)
    assert (plain.no_label, plain.labels[0].precision, plain.labels[0].recall) == (2, 0.5, 0.5)
    assert (withheld.no_label, withheld.accuracy) == (4, 0)


@pytest.mark.parametrize("golds", [["Paris", "Rome", "Oslo", "Paris"], [1, 2, 1, 2], ["x"] * 4])
def test_other_gold_answers_are_not_taken_for_classes(golds):
    found = compare_sync(rows(golds), ["single"], models=ScriptedModel("Answer: 1"))
    assert found.arms[0].classes is None


def test_of_many_labels_the_terminal_has_the_worst_and_the_report_all():
    labels = [f"<i>{n}</i>" for n in range(77)]
    given = [*labels[:11], labels[0]]
    found = compare_sync(rows(labels[:12]), ["single"], labels=labels, models=saying(given))
    listed = str(found).partition("10 of 77 with the lowest F1")[2].split("\n\n")[0]
    assert re.findall(r"<i>(\d+)", listed)[:2] == ["11", "0"]
    assert listed.count("<i>") == 10
    found.write_report("r.html")
    page = Path("r.html").read_text()
    assert ("&lt;i&gt;76&lt;" in page, "<i>" in page) == (True, False)
    assert len(found.to_dict()["arms"][0]["classes"]["labels"]) == 77


def test_a_missing_record_gets_every_field_wrong():
    gold = {"city": "Oslo", "items": [{"n": 1}]}
    schema = {"type": "object", "properties": {"city": {"type": "string"}, "items": {}}}
    model = saying([json.dumps(gold), Refused("No."), "No record.", '{"city": "Oslo"}'])
    found = compare_sync(rows([gold] * 4), ["single"], schema=schema, models=model)
    assert found.arms[0].fields == {"city": 0.5, "items": 0.25, "items[].n": 0.25}
    assert re.search(r"city +50.0%", str(found))
    found.write_report("r.html")
    assert "<td>city</td><td>50.0%</td>" in Path("r.html").read_text()


def test_a_nested_field_makes_groups_in_the_order_of_its_numbers():
    data = rows(range(2), customer=[{"tier": 10}, {"tier": 9}])
    found = compare_sync(data, ["single"], by="customer.tier", models=knowing("m"))
    assert [each["value"] for each in found.to_dict()["groups"]] == ["9", "10"]
    found.write_report("r.html")
    assert "Scores by customer.tier" in Path("r.html").read_text()


def test_groups_have_scores_and_verdicts_that_allow_for_their_number():
    teams = ["north"] * 8 + ["south"] * 6 + ["", None]
    data = rows(range(16), **{"Sales Team": teams})
    arms = [
        Arm("single", name="old", models=knowing("old")),
        Arm("single", name="new", models=knowing("new", lambda n: n >= 14)),
    ]
    found = compare_sync(data, arms, by="sales team")
    assert [(it.value, it.arms[1].n, it.arms[1].score) for it in found.groups] == [
        ("north", 8, 0),
        ("south", 6, 0),
        ("", 2, 1),
    ]
    # Six losses would be a verdict, if that were the only group.
    assert [it.comparisons[0].verdict for it in found.groups] == ["worse", "undecided", "undecided"]
    assert re.search(r"\(empty\) +new +2 +100.0% +15.8 to 100.0", str(found))


@pytest.mark.parametrize(
    ("data", "by", "message"),
    [
        (rows("ab", team="xy"), "teem", "no column 'teem'.* Is it team"),
        ([Question("Item 1?", "1")], "team", "no column 'team'"),
        (questions(101), "question", "101 different values.* at most 100"),
    ],
)
def test_a_column_that_makes_no_groups_is_refused_before_any_call(data, by, message):
    with pytest.raises(UsageError, match=message):
        compare_sync(data, ["single"], by=by, models=(model := knowing("m")))
    assert not model.requests
