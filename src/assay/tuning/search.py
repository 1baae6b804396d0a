"""Choose on one part of the questions, and certify on the other.

The first part lines policies up, from the likeliest to pass to the most wanted. The second tests
them in that order and stops at the first failure. That is fixed-sequence testing: a policy that
breaks the limit can be accepted only if the first such one in the line passes its test, so however
many are tried, the chance of a false promise is that of one test.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from assay.tuning.candidates import Stages, candidates
from assay.tuning.goal import Goal
from assay.tuning.pool import TOKENS, USD, Pool
from assay.tuning.replay import Replayer
from assay.tuning.smoothing import smoothed

THRESHOLDS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.75, 1.0)
# Twice the cost has to buy this much more coverage, or accuracy.
COVERAGE_A_DOUBLING, ACCURACY_A_DOUBLING = 0.01, 0.002
# A place in the line is a chance to fail, so it has to save an eighth of the cost, or as good.
LEAST_GAIN = 0.2
_ROWS = 1000  # few questions are replayed in several orders of their samples, up to about this many


@dataclass(frozen=True)
class Test:
    """A policy's certifying test: of `tried` questions that the promise covers, `failed`.

    `rival` is the place of its prompt's pool.
    """

    stages: Stages
    tried: int
    failed: int
    rival: int = 0


@dataclass(frozen=True)
class Finding:
    """The result of a search for a policy.

    `test` is that of the policy if it is `certified`, or else of the likeliest to pass. It is None
    if nothing is within the mean costs. The first `chosen_on` questions chose it.
    """

    certified: bool
    test: Test | None
    chosen_on: int
    searched: int


@dataclass(frozen=True, slots=True)
class _Prospect:
    """A candidate policy. `safety` grows with its chance to pass; `merit` is in cost doublings."""

    stages: Stages
    answer_at: float
    safety: float
    merit: float
    rival: int


def search(pool: Pool, goal: Goal, *rivals: Pool) -> Finding:
    """The `rivals` are the same questions in other words. All their policies join one line."""
    chosen_on, pools = goal.to_choose(len(pool)), (pool, *rivals)
    prospects = [
        prospect
        for rival, each in enumerate(pools)
        for prospect in _prospects(each[:chosen_on], goal, len(pool) - chosen_on, rival)
    ]
    certifying, passed = [Replayer(each[chosen_on:]) for each in pools], None
    for rival, stages in _line(prospects):
        played = certifying[rival].play(stages)
        answered = played.answered(stages)
        tried = int(answered.sum()) if goal.max_error else len(answered)
        test = Test(stages, tried, tried - int(played.right[answered].sum()), rival)
        if not (
            goal.passes(test.failed, tried) if goal.allowed else goal.bound(test.failed, tried) < 1
        ):
            return Finding(passed is not None, passed or test, chosen_on, len(prospects))
        passed = test
    return Finding(passed is not None, passed, chosen_on, len(prospects))


def reordered(pool: Pool) -> Pool:
    return pool.reordered(min(max(_ROWS // len(pool), 1), pool.samples))


def _prospects(pool: Pool, goal: Goal, unseen: int, rival: int) -> Iterator[_Prospect]:
    replayer = Replayer(reordered(smoothed(pool)))
    thresholds = np.array(THRESHOLDS if goal.max_error else THRESHOLDS[:1])
    floor = pool.spent[..., pool.unit].mean() / 100 + 1e-12  # a free model is not infinitely good
    limits = [(TOKENS, goal.mean_tokens), (USD, goal.mean_usd)]
    for stages in candidates(replayer.pool):
        played = replayer.play(stages)
        spent = played.spent.mean(0)
        doubt = played.spent.std(0) / math.sqrt(len(pool))
        if any(limit and spent[unit] + doubt[unit] > limit for unit, limit in limits):
            continue
        doublings = math.log2(spent[pool.unit] + floor)
        answered = played.agreement >= thresholds[:, None]  # an earlier stage answers only at 1
        coverages, rights = answered.mean(1), answered @ played.right / len(played.right)
        # Of thresholds that answer the same questions, the lowest.
        for coverage, at in zip(*np.unique(coverages, return_index=True), strict=True):
            if goal.max_error:
                safety = _safety(goal, rights[at], coverage, len(pool), unseen)
                merit = coverage / COVERAGE_A_DOUBLING - doublings
            elif goal.allowed:
                safety, merit = _safety(goal, rights[at], 1, len(pool), unseen), -doublings
            else:
                safety, merit = 0, rights[at] / ACCURACY_A_DOUBLING - doublings
            yield _Prospect(stages, float(thresholds[at]), safety, merit, rival)


def _safety(goal: Goal, right: float, tried: float, seen: int, unseen: int) -> float:
    """By how many standard errors it is expected to pass a test on `unseen` questions.

    `right` and `tried` are shares of those `seen`. It needs few failures, and enough tries.
    """
    assert goal.allowed
    failures = (max(tried - right, 0) * seen + goal.allowed) / (tried * seen + 1)
    gap = math.asin(math.sqrt(goal.allowed)) - math.asin(math.sqrt(failures))
    few = 2 * math.sqrt(tried * unseen) * gap - NormalDist().inv_cdf(goal.confidence_level)
    spread = math.sqrt(tried * (1 - tried) * unseen) + 1e-9
    return min(few, (tried * unseen - goal.least_to_certify + 0.5) / spread)


def _line(prospects: list[_Prospect]) -> Iterator[tuple[int, Stages]]:
    merit = -math.inf
    for each in sorted(prospects, key=lambda each: (-round(each.safety, 9), -each.merit)):
        if each.merit >= merit + LEAST_GAIN:
            merit = each.merit
            *earlier, last = each.stages
            yield each.rival, (*earlier, last.model_copy(update={"answer_at": each.answer_at}))
