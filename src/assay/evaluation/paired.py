"""From two sides' answers to the same questions, to their difference and its verdict."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from assay.evaluation.figures import PairResult
from assay.evaluation.statistics import (
    decide,
    interval_between,
    possible_verdicts,
    questions_needed,
)
from assay.verifiers import Preference

# A judge that contradicts itself more often than this makes ties that show no equivalence.
MOST_FLIPS = 0.25
_POINTS = {"first": 1, "tie": 0, "second": -1}


@dataclass(frozen=True)
class ScoredAnswer:
    """One side's answer. It has no `score` if the grader failed, and could score `doubt` more.

    Answers with one `identity` and one grade are right together or wrong together.
    """

    score: float | None
    doubt: float = 0.0
    identity: Hashable = None

    @property
    def bounds(self) -> tuple[float, float]:
        return (0, 1) if self.score is None else (self.score, self.score + self.doubt)


@dataclass(frozen=True)
class Gap:
    """How much better an arm answered a row than its baseline did.

    `value` is None if the grader failed. It would be `least` if all that is unknown went against
    the arm, and `most` if for it. Gaps with one `question` are averaged, and count once.
    """

    row: str
    question: Hashable
    value: float | None
    least: float
    most: float
    net: float | None  # of the scores, which a judge's preference is not
    preference: Preference | None = None

    @property
    def flipped(self) -> bool:
        return bool(self.preference and self.preference.flipped)


def scored_gap(row: str, question: Hashable, arm: ScoredAnswer, baseline: ScoredAnswer) -> Gap:
    value = _difference(arm, baseline)
    if arm.identity is not None and arm == baseline:
        return Gap(row, question, value, 0, 0, value)
    (low, high), (their_low, their_high) = arm.bounds, baseline.bounds
    return Gap(row, question, value, low - their_high, high - their_low, value)


def judged_gap(
    row: str,
    question: Hashable,
    arm: ScoredAnswer,
    baseline: ScoredAnswer,
    preference: Preference | None,
) -> Gap:
    """An answer that an outage took could have won or lost."""
    net = _difference(arm, baseline)
    if preference is None:
        return Gap(row, question, None, -1, 1, net)
    value = _POINTS[preference.winner]
    least, most = (-1, 1) if arm.doubt or baseline.doubt else (value, value)
    return Gap(row, question, value, least, most, net, preference)


def by_default(arm_answered: bool, baseline_answered: bool) -> Preference:
    """Where a side has no answer: any answer beats none."""
    return Preference("first" if arm_answered else "second" if baseline_answered else "tie", False)


def pair_result(
    arm: str,
    baseline: str,
    gaps: Sequence[Gap],
    margin: float,
    alpha: float,
    plan_ahead: bool = True,
) -> PairResult:
    """All but the ratios of cost and length, which are left unknown.

    Only if it is to `plan_ahead` does it work out how many questions would give a verdict.
    """
    known = [each for each in gaps if each.value is not None]
    differences = by_question((each.question, each.value) for each in known)
    least, most = _extremes(known)
    flips = sum(each.flipped for each in known)
    margin = 0 if flips > MOST_FLIPS * len(known) else margin
    bounds = interval_between(least, most, -1, alpha)
    verdict = decide(bounds, margin)
    could_be = possible_verdicts(least, most, margin, alpha) if least != most else [verdict]
    in_doubt = verdict == "undecided" and could_be != ["undecided"]
    if len(known) < len(gaps):
        could_be = possible_verdicts(*_extremes(gaps), margin, alpha)
    wins, losses = (sum(sign * each > 1e-9 for each in differences) for sign in (1, -1))
    return PairResult(
        arm=arm,
        baseline=baseline,
        matched=False,
        n=len(differences),
        difference=mean(differences),
        interval=bounds,
        verdict=verdict,
        wins=wins,
        losses=losses,
        ties=len(differences) - wins - losses,
        net=10 * mean(by_question((each.question, each.net) for each in gaps)),
        cost_ratio=None,
        length_ratio=None,
        flips=flips,
        judge_failures=len(gaps) - len(known),
        questions_needed=(
            questions_needed(differences, margin, alpha)
            if plan_ahead and verdict == "undecided" and not in_doubt
            else None
        ),
        in_doubt=in_doubt,
        answers=len(gaps),
        could_be=sorted({verdict, *could_be}),
    )


def by_question(values: Iterable[tuple[Hashable, float | None]]) -> list[float]:
    """The mean of each question's values. Those that are None are left out."""
    groups = defaultdict(list)
    for question, value in values:
        if value is not None:
            groups[question].append(value)
    return list(map(fmean, groups.values()))


def mean(values: Sequence[float]) -> float:
    return fmean(values) if values else 0.0


def ratio(top: float, bottom: float) -> float | None:
    return top / bottom if top and bottom else None


def _extremes(gaps: Sequence[Gap]) -> tuple[list[float], list[float]]:
    return (
        by_question((each.question, each.least) for each in gaps),
        by_question((each.question, each.most) for each in gaps),
    )


def _difference(arm: ScoredAnswer, baseline: ScoredAnswer) -> float | None:
    return None if arm.score is None or baseline.score is None else arm.score - baseline.score
