"""Certify policies that were lined up without the labels that test them.

Each line is tested in order, and stops at its first failure. That is fixed-sequence testing: a
policy that breaks the limit can pass only if the first such one in its line does. The two lines
share the risk, and one that passes to its end hands its share to the other (Bretz et al., 2009).
So however many policies pass, the chance that any of them breaks the limit is that of one test.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from assay.tuning.candidates import Stages
from assay.tuning.goal import Goal
from assay.tuning.lineup import (
    Candidate,
    Lineup,
    ladder,
    least_cost,
    line_up,
    merit_of,
    needs_choosing,
)
from assay.tuning.pool import Pool
from assay.tuning.replay import Replayer

SIDE_SHARE = 0.2  # of the risk


@dataclass(frozen=True)
class Test:
    """A policy on the questions that test it: of `tried` that the promise covers, `failed`.

    `last` is the place of the last failure among those, where that settles a close test.
    `passed` is None if its line stopped before it. `rival` is the place of its prompt's pool.
    """

    stages: Stages
    rival: int
    tried: int
    failed: int
    last: int
    merit: float
    cost: float
    passed: bool | None = None


@dataclass(frozen=True)
class Finding:
    """The `tests` of the main line and then of the side line. The first `chosen_on` chose them."""

    tests: list[Test]
    chosen_on: int
    searched: int

    @property
    def certified(self) -> bool:
        return any(each.passed for each in self.tests)

    @property
    def test(self) -> Test | None:
        """The most wanted that passed, or else the likeliest to. None if all cost too much."""
        passed = (each for each in reversed(self.tests) if each.passed)
        return max(passed, key=lambda each: each.merit, default=next(iter(self.tests), None))


def search(pool: Pool, goal: Goal, *rivals: Pool) -> Finding:
    """On samples that are all drawn. The `rivals` are the same questions in other words."""
    pools = (pool, *rivals)
    ways = len(pool.models) * pool.samples + len(pool.named) - bool(pool.matched)
    if not needs_choosing(goal, ways * len(pools)):
        return certify(ladder(pool, goal), pools, 0, goal)
    chosen_on = goal.to_choose(len(pool))
    lineup = line_up([each[:chosen_on] for each in pools], goal, len(pool) - chosen_on)
    return certify(lineup, pools, chosen_on, goal)


def certify(lineup: Lineup, pools: Sequence[Pool], chosen_on: int, goal: Goal) -> Finding:
    """On all but the first `chosen_on` questions."""
    replayers = [Replayer(each[chosen_on:]) for each in pools]
    floor = least_cost(pools[0][: chosen_on or None])
    main, side = (
        [_tried(each, replayers[each.rival], goal, floor) for each in line]
        for line in (lineup.main, lineup.side)
    )
    side = _in_turn(side, goal, SIDE_SHARE)
    main = _in_turn(main, goal, 1 if all(each.passed for each in side) else 1 - SIDE_SHARE)
    if all(each.passed for each in main):
        side = _in_turn(side, goal, 1)
    return Finding([*main, *side], chosen_on, lineup.searched)


def _tried(candidate: Candidate, replayer: Replayer, goal: Goal, floor: float) -> Test:
    played = replayer.play(candidate.stages)
    answered = played.answered(candidate.stages)
    right = played.right[answered] if goal.max_error else played.right * answered
    wrong = np.flatnonzero(right < 1)
    # Agreement falls so steadily along its line that all the risk would be run, for little gain.
    last = int(wrong[-1]) + 1 if len(wrong) and not (goal.of_shares or goal.match) else 0
    cost = float(played.spent[:, replayer.pool.unit].mean())
    merit = merit_of(goal, answered.mean(), right.sum() / len(answered), cost + floor)
    failed = len(right) - int(right.sum())
    return Test(candidate.stages, candidate.rival, len(right), failed, last, merit, cost)


def _in_turn(line: list[Test], goal: Goal, share: float) -> list[Test]:
    tested: list[Test] = []
    for each in line:
        passed = None
        if not tested or tested[-1].passed:
            passed = (
                goal.passes(each.failed, each.tried, each.last, share)
                if goal.allowed
                else goal.bound(each.failed, each.tried) < 1
            )
        tested.append(replace(each, passed=passed))
    return tested
