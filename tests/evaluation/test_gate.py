"""The gate's decisions, with no model."""

import pytest

from assay.evaluation.gate import pair_status
from assay.evaluation.paired import ScoredAnswer, judged_gap, pair_result, scored_gap
from assay.evaluation.statistics import detectable_drop, questions_to_detect
from assay.verifiers import Preference

RIGHT, WRONG, LOST, UNGRADED = (ScoredAnswer(*each) for each in ([1], [0], [0, 1], [None]))
UNSURE = ScoredAnswer(0, 1, "Lisbon, Portugal")


def statuses(gaps):
    pair = pair_result("new", "old", gaps, 0.05, 0.05)
    return tuple(pair_status(pair, each)[0] for each in ("worse", "not-equivalent"))


@pytest.mark.parametrize(
    ("ties", "count", "new", "old", "if_worse", "if_not_equivalent"),
    [
        (72, 0, RIGHT, RIGHT, "passed", "passed"),
        (71, 0, RIGHT, RIGHT, "passed", "failed"),
        (70, 5, WRONG, RIGHT, "passed", "failed"),
        (70, 6, WRONG, RIGHT, "failed", "failed"),
        (70, 6, RIGHT, WRONG, "passed", "failed"),
        (200, 1, LOST, RIGHT, "passed", "passed"),
        (70, 6, LOST, RIGHT, "inconclusive", "inconclusive"),
        (70, 6, WRONG, LOST, "inconclusive", "inconclusive"),
        (70, 6, UNGRADED, RIGHT, "inconclusive", "inconclusive"),
        (2, 2, UNGRADED, RIGHT, "inconclusive", "inconclusive"),
        (70, 30, UNSURE, UNSURE, "passed", "passed"),
        (70, 6, UNSURE, ScoredAnswer(1, 0, UNSURE.identity), "inconclusive", "inconclusive"),
    ],
)
def test_unknown_answers_neither_pass_nor_fail(ties, count, new, old, if_worse, if_not_equivalent):
    sides = [(RIGHT, RIGHT)] * ties + [(new, old)] * count
    gaps = [scored_gap("", at, *each) for at, each in enumerate(sides)]
    assert statuses(gaps) == (if_worse, if_not_equivalent)


def test_a_clear_drop_fails_in_spite_of_an_outage():
    sides = [(WRONG, RIGHT)] * 20 + [(LOST, RIGHT)] * 10
    gaps = [scored_gap("", at, *each) for at, each in enumerate(sides)]
    assert statuses(gaps) == ("failed", "failed")


@pytest.mark.parametrize(
    ("flips", "expected"),
    [(10, ("passed", "passed")), (30, ("passed", "inconclusive")), (60, ("inconclusive",) * 2)],
)
def test_the_ties_of_an_erratic_judge_show_nothing(flips, expected):
    ties = (Preference("tie", at < flips) for at in range(100))
    assert (
        statuses([judged_gap("", at, RIGHT, RIGHT, it) for at, it in enumerate(ties)]) == expected
    )


def test_fewer_or_noisier_questions_show_only_a_larger_drop():
    assert detectable_drop(5, 0, 0.05) == 1
    assert 6 / 60 < detectable_drop(60, 0, 0.05) < detectable_drop(60, 0.2, 0.05)
    # Connor's formula for McNemar's test gives 234, without a correction for continuity.
    assert 234 < questions_to_detect(0.1, 0.2, 0.05) < 260
