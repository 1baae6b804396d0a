"""The gate: whether a comparison's verdicts should fail a CI job. Pure functions of its figures.

A pair passes or fails only if it would do so however its unknown answers were graded.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import ceil

from assay.core.describe import count, one_line
from assay.evaluation.advice import mostly_failed
from assay.evaluation.figures import (
    ArmResult,
    FailIf,
    GateCheck,
    GateResult,
    GateStatus,
    PairResult,
)
from assay.evaluation.paired import MOST_FLIPS
from assay.evaluation.statistics import ALPHA, detectable_drop, questions_to_detect

_WORST_FIRST: tuple[GateStatus, ...] = ("failed", "inconclusive", "passed")
_SAID = {
    "worse": "is worse than",
    "better": "is better than",
    "equivalent": "is equivalent to",
}


def gated_pairs(arms: Sequence[ArmResult], pairs: Sequence[PairResult]) -> list[PairResult]:
    """Those with the stored baseline, or else the given arms against the first."""
    given = {each.name for each in arms if each.role == "given"}
    return [each for each in pairs if each.earlier] or [
        each for each in pairs if each.arm in given and each.baseline == arms[0].name
    ]


def gate_result(
    fail_if: FailIf, arms: Sequence[ArmResult], pairs: Sequence[PairResult], stopped: str | None
) -> GateResult:
    broken = {each.name for each in arms if mostly_failed(each)}
    checks = []
    for pair in gated_pairs(arms, pairs):
        status, reason = pair_status(pair, fail_if)
        if stopped:
            status, reason = "inconclusive", f"The run stopped early: {one_line(stopped, 300)}"
        elif lost := sorted(broken & {pair.arm, pair.baseline}):
            status, reason = "inconclusive", f"Most answers of {' and '.join(lost)} were errors."
        checks.append(GateCheck(arm=pair.arm, baseline=pair.baseline, status=status, reason=reason))
    found = {each.status for each in checks} or {"inconclusive"}
    worst = next(each for each in _WORST_FIRST if each in found)
    return GateResult(fail_if=fail_if, status=worst, checks=checks)


def pair_status(pair: PairResult, fail_if: FailIf) -> tuple[GateStatus, str]:
    """With the reason, as a sentence."""
    both = f"{pair.arm} against {pair.baseline}"
    graded = pair.answers - pair.judge_failures
    if graded <= pair.judge_failures:
        return "inconclusive", f"The grader failed on half or more of the answers of {both}."
    most_flips = 0.5 if fail_if == "worse" else MOST_FLIPS
    if pair.verdict == "undecided" and pair.flips > most_flips * graded:
        return "inconclusive", f"The judge too often changed its mind with the order, on {both}."
    fails = {it == "worse" if fail_if == "worse" else it != "equivalent" for it in pair.could_be}
    if len(fails) > 1:
        return "inconclusive", (
            "Answers that were lost, unread, undecided or not graded could change the verdict on "
            f"{both}. On the side that has them, run it again to retry those that were lost, or "
            "name a judge (--judge) for the undecided."
        )
    return "failed" if True in fails else "passed", verdict_sentence(pair, fail_if)


def verdict_sentence(pair: PairResult, fail_if: FailIf = "worse") -> str:
    unshown = "worse than" if fail_if == "worse" else "equivalent to"
    said = _SAID.get(pair.verdict, f"is not shown to be {unshown}")
    low, high = (100 * each for each in pair.interval)
    return (
        f"{pair.arm} {said} {pair.baseline}: {100 * pair.difference:+.1f} points "
        f"({low:+.1f} to {high:+.1f}) on {count(pair.n, 'question')}."
    )


def gate_sentence(gate: GateResult) -> str:
    verb = {"inconclusive": "could not decide"}.get(gate.status, gate.status)
    reasons = dict.fromkeys(each.reason for each in gate.checks if each.status == gate.status)
    return " ".join([f"The gate {verb}.", *reasons])


def too_small(
    arms: Sequence[ArmResult], pairs: Sequence[PairResult], margin: float
) -> Iterator[str]:
    """A note for each undecided pair whose questions are too few to show a drop of `margin`."""
    family = Counter(each.earlier for each in pairs)
    for pair in gated_pairs(arms, pairs):
        if pair.verdict != "undecided" or not pair.n:
            continue
        alpha, noise = ALPHA / family[pair.earlier], 2 * min(pair.wins, pair.losses) / pair.n
        if (drop := detectable_drop(pair.n, noise, alpha)) <= margin or not margin:
            continue
        reach = (
            f"drops of {ceil(round(100 * drop, 1))} points or more"
            if drop < 1
            else "no drop at all"
        )
        yield (
            f"The set is too small to detect a drop of {100 * margin:g} points in {pair.arm}, "
            f"which takes about {questions_to_detect(margin, noise, alpha):,} questions. "
            f"With {pair.n:,}, it reliably shows {reach}."
        )
