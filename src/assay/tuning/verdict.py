"""The promise in a sentence, or why there is none and what would help."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from assay.tuning.evidence import Measured
from assay.tuning.goal import Goal
from assay.tuning.pool import NO_VOTE, Pool
from assay.tuning.search import Test

NOTHING = "Nothing is promised"
_POWER = 0.8
_IDS_SHOWN = 5


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def promised(goal: Goal, accuracy: float | None, measured: Measured, by_field: bool) -> str:
    wrong, right = (
        ("their fields", "the fields of such records") if by_field else ("those", "such questions")
    )
    level = f"with {percent(goal.confidence_level)} confidence"
    cost = f"about {_roughly(measured.tokens)} tokens"
    cost += f" and ${_roughly(measured.usd)}" if measured.usd else ""
    if goal.max_error:
        return (
            f"Answers about {measured.coverage:.0%} of such questions; at most "
            f"{percent(goal.max_error)} of {wrong} wrong, {level}; {cost} each."
        )
    return (
        f"Gets about {measured.accuracy:.0%} of {right} right; at least "
        f"{percent(accuracy or 0)}, {level}; {cost} each."
    )


def too_few(goal: Goal, questions: int, stopped: bool) -> str:
    had = f"it stopped with {questions:,} done" if stopped else f"there are {questions:,}"
    more = "Go on with a larger budget" if stopped else "Label more"
    looser = ", or loosen the limit" if goal.allowed else ""
    return (
        f"{NOTHING}: too few questions. Even with no wrong answer it takes "
        f"{goal.least_questions:,} different ones, and {had}. {more}{looser}."
    )


def too_many_lost(share: float) -> str:
    return f"{NOTHING}: errors took {share:.0%} of the samples. Run it again, to draw those."


def too_dear(baselines: Sequence[Measured]) -> str:
    tokens = min(each.tokens for each in baselines)
    usd = min(each.usd or 0 for each in baselines)
    return (
        f"{NOTHING}: no policy is safely within that cost. The cheapest single call takes about "
        f"{_roughly(tokens)} tokens{f' and ${_roughly(usd)}' if usd else ''}. Allow more, or add a "
        "cheaper model."
    )


def failed(goal: Goal, test: Test, pool: Pool, ids: Sequence[object]) -> str:
    """`ids` are those of the pool's questions."""
    if not (pool.groups != NO_VOTE).any():
        return f"{NOTHING}: no reply had an answer that could be read, or that passed the check."
    groups, right = (each.reshape(len(pool), -1) for each in (pool.groups, pool.right))
    agreed = (groups == groups[:, :1]).all(1) & (groups[:, 0] != NO_VOTE)
    misled = np.flatnonzero(agreed & (right[:, 0] == 0))
    rate = test.failed / test.tried if test.tried else 1
    found = f"the likeliest policy got {test.failed:,} of {test.tried:,} test questions wrong"
    found = found if test.tried else "the samples hardly ever agree"
    bound = goal.bound(test.failed, test.tried)
    asked = (
        f"an error of {percent(bound)}"
        if goal.max_error
        else f"an accuracy of {percent(1 - bound)}"
    )
    looser = f" These results would support {asked}." if bound < 0.5 else ""
    if goal.allowed and rate < goal.allowed:
        needed = _roughly(_questions_needed(goal, rate, test.tried, len(pool)))
        return (
            f"{NOTHING}: too few questions. T{found[1:]}, which could be luck. At that rate, about "
            f"{needed} labelled questions would settle it.{looser}"
        )
    if len(misled) > max((goal.allowed or 0.5) * agreed.sum(), 1) and groups.shape[1] > 1:
        who = "the models are" if len(pool.models) > 1 else "the model is"
        shown = ", ".join(str(ids[at])[:40] for at in misled[:_IDS_SHOWN])
        return (
            f"{NOTHING}: {who} confidently wrong. Where all {groups.shape[1]} samples agree, "
            f"{len(misled):,} of {agreed.sum():,} answers are wrong (ids {shown}), so abstaining "
            f"cannot help. Check those labels, or add a different model, a check or tools.{looser}"
        )
    return (
        f"{NOTHING}: {found}, which is too many. A stronger or a different model would help, or a "
        f"check.{looser}"
    )


def _questions_needed(goal: Goal, rate: float, tried: int, questions: int) -> float:
    """For the test to pass with the chance `_POWER`, by the arcsine approximation."""
    assert goal.allowed
    deviations = sum(map(NormalDist().inv_cdf, (goal.confidence_level, _POWER)))
    gap = 2 * (math.asin(math.sqrt(goal.allowed)) - math.asin(math.sqrt(rate)))
    needed = max((deviations / gap) ** 2, 1.2 * goal.least_to_certify, 1.2 * tried)
    return questions * needed / tried


def _roughly(value: float) -> str:
    """To two figures."""
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else np.format_float_positional(rounded, trim="-")
