"""Put policies in the order in which they will be tested, without a look at the test's labels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from assay.policy.document import Stage
from assay.tuning.candidates import Stages, candidates, widest_vote
from assay.tuning.goal import Goal
from assay.tuning.pool import TOKENS, USD, Floats, Pool
from assay.tuning.replay import Played, Replayer
from assay.tuning.smoothing import smoothed
from assay.tuning.thresholds import admitting, evenly

THRESHOLDS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.75, 1.0)  # for a vote's agreement
_STEPS, _STEPS_ALONE = 20, 100  # thresholds for a finer signal: after a first stage, and alone
# Twice the cost has to buy this much more coverage, or accuracy.
COVERAGE_A_DOUBLING, ACCURACY_A_DOUBLING = 0.01, 0.002
# A place in the line is a chance to fail, so it has to save an eighth of the cost, or as good.
# Another threshold for the same stages risks less.
LEAST_GAIN, LEAST_GAIN_BY_THRESHOLD = 0.2, 0.03
# The side line has policies that are this safe, each at most this share of the last one's cost.
_SAFE, _CHEAPER, _SIDE_PLACES = 1.5, 0.6, 3
# A ladder starts at this share of the questions. Fewer would often fail for want of rows.
_FIRST_RUNG, _RUNGS = 0.2, 200
_ROWS = 1000  # few questions are replayed in several orders of their samples, up to about this many


@dataclass(frozen=True)
class Candidate:
    """A policy. `rival` is the place of its prompt's pool."""

    stages: Stages
    rival: int = 0


@dataclass(frozen=True)
class Lineup:
    """The `main` line runs from the likeliest to pass to the most wanted.

    The `side` line has safe policies that are less wanted: cheaper ones, and one to fall back on.
    `searched` counts all that were considered.
    """

    main: list[Candidate]
    side: list[Candidate]
    searched: int


@dataclass(frozen=True, slots=True)
class _Prospect:
    """A candidate, as it did in choosing. `safety` grows with its chance to pass."""

    stages: Stages
    answer_at: float
    rival: int
    safety: float
    merit: float
    cost: float

    @property
    def candidate(self) -> Candidate:
        return Candidate((*self.stages[:-1], self.stages[-1].at(self.answer_at)), self.rival)


def merit_of(goal: Goal, coverage: float, accuracy: float, cost: float) -> float:
    """How much a policy is wanted, in doublings of its cost."""
    if goal.max_error:
        return coverage / COVERAGE_A_DOUBLING - math.log2(cost)
    return (0 if goal.allowed else accuracy / ACCURACY_A_DOUBLING) - math.log2(cost)


def least_cost(pool: Pool) -> float:
    """It is added to every cost, so that a free policy is not infinitely good."""
    calls = [pool.spent] if pool.models else [each.spent for each in pool.named]
    return float(max(each[..., pool.unit].mean() for each in calls)) / 100 + 1e-12


def reordered(pool: Pool) -> Pool:
    times = min(max(_ROWS // len(pool), 1), pool.samples) if pool.is_whole else 1
    return pool.reordered(times) if times > 1 else pool


def needs_choosing(goal: Goal, ways: int) -> bool:
    """`ways` counts a question's samples, strategies and classifiers, under all the prompts."""
    return ways > 1 or not goal.allowed or bool(goal.mean_tokens or goal.mean_usd)


def ladder(pool: Pool, goal: Goal) -> Lineup:
    """Where only a threshold is left to choose: from strict to loose, so no label is spent on it.

    For a limit on errors, each rung answers the fewest questions at which one more error passes.
    """
    plain = pool.classifier or Stage.one_call(pool.models[0])
    scored = plain if pool.classifier else Stage.one_call(pool.models[0], "probability")
    signals, size = Replayer(pool).result(scored).agreement, len(pool)
    if not (pool.classifier or pool.rated):  # every answer is as likely as any other
        scored, signals = plain, np.ones(size)
    line: list[Stages]
    if final := pool.matched:
        line = [(final,), *((scored.at(each), final) for each in evenly(signals, _RUNGS))]
    else:
        assert goal.allowed
        most = math.ceil(size * goal.allowed) if goal.max_error else 0
        counts = map(goal.least_for, range(0, most, most // _RUNGS + 1))
        rungs = [each for each in counts if _FIRST_RUNG * size <= each < size]
        thresholds = admitting(signals, [*rungs, size] if pool.classifier else rungs)
        line = [(scored.at(each),) for each in thresholds if pool.classifier or pool.rated]
        line += [] if pool.classifier else [(plain,)]
    return Lineup([*map(Candidate, line)], [], len(line))


def line_up(pools: Sequence[Pool], goal: Goal, unseen: int) -> Lineup:
    """From the questions that choose, under each rival prompt. `unseen` others will test."""
    replayers = [Replayer(reordered(smoothed(each))) for each in pools]
    sizes = len(pools[0]), unseen
    prospects = [
        prospect
        for rival, replayer in enumerate(replayers)
        for stages in candidates(replayer)
        for prospect in _prospects(replayer, stages, rival, goal, sizes)
    ]
    main = list(_main_line(prospects))
    # With fewer questions, the main line needs all of the risk.
    if not (goal.max_error and main and unseen >= 2 * goal.least_to_certify):
        return Lineup([each.candidate for each in main], [], len(prospects))
    side, rival = list(_cheaper(prospects, main)), main[0].rival
    if vote := widest_vote(pools[rival]):
        versions = _prospects(replayers[rival], (vote,), rival, goal, sizes)
        side += [each for each in [*versions][:1] if each.safety > 0]
    side.sort(key=lambda each: -each.safety)
    return Lineup([it.candidate for it in main], [it.candidate for it in side], len(prospects))


def thresholds_for(stages: Stages, played: Played, steps: int) -> list[float]:
    """Those of the last stage, from the lowest. The classifier never answers all."""
    if (last := stages[-1]).signal == "agreement":
        return [*THRESHOLDS]
    own = evenly(played.agreement[played.stage == len(stages) - 1], steps)
    return [0.0] * (not last.is_classifier) + own[::-1]


def _prospects(
    replayer: Replayer, stages: Stages, rival: int, goal: Goal, sizes: tuple[int, int]
) -> Iterator[_Prospect]:
    """One for each threshold of the last stage that answers other questions, strictest first."""
    played, pool = replayer.play(stages), replayer.pool
    spent = played.spent.mean(0)
    for unit, limit in ((TOKENS, goal.mean_tokens), (USD, goal.mean_usd)):
        if limit and spent[unit] + played.spent[:, unit].std() / math.sqrt(sizes[0]) > limit:
            return
    cost = spent[pool.unit] + least_cost(pool)
    steps = (_STEPS_ALONE if len(stages) == 1 else _STEPS) if goal.max_error else 1
    thresholds: Floats = np.array(thresholds_for(stages, played, steps))
    thresholds = thresholds if goal.max_error else thresholds[:1]
    answered = (played.stage < len(stages) - 1) | (played.agreement >= thresholds[:, None])
    coverages, rights = answered.mean(1), answered @ played.right / len(played.right)
    for coverage, at in zip(*np.unique(coverages, return_index=True), strict=True):
        tried = coverage if goal.max_error else 1
        safety = _safety(goal, rights[at], tried, *sizes) if goal.allowed else 0
        merit = merit_of(goal, coverage, rights[at], cost)
        yield _Prospect(stages, float(thresholds[at]), rival, safety, merit, cost)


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


def _main_line(prospects: list[_Prospect]) -> Iterator[_Prospect]:
    last = None
    for each in sorted(prospects, key=lambda each: (-round(each.safety, 9), -each.merit)):
        if last is None or each.merit >= last.merit + _least_gain(last, each):
            yield (last := each)


def _least_gain(before: _Prospect, after: _Prospect) -> float:
    if after.merit <= before.merit or after.stages[0].signal == "agreement":
        return LEAST_GAIN
    first, second = ([it.at(0) for it in each.stages] for each in (before, after))
    return LEAST_GAIN_BY_THRESHOLD if first == second else LEAST_GAIN


def _cheaper(prospects: list[_Prospect], main: list[_Prospect]) -> Iterator[_Prospect]:
    """The best that is safe at each lower cost, for the frontier."""
    cost = ([main[0]] + [each for each in main if each.safety > 0])[-1].cost
    safe = [each for each in prospects if each.safety >= _SAFE]
    for _ in range(_SIDE_PLACES):
        if safe := [each for each in safe if each.cost <= _CHEAPER * cost]:
            yield (best := max(safe, key=lambda each: each.merit))
            cost = best.cost
