"""What `policy.cascade` would have done with a pool's samples, for all its questions at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from assay.policy.asking import draws_of
from assay.policy.document import Stage
from assay.tuning.pool import NO_VOTE, Flags, Floats, Pool


@dataclass(frozen=True)
class Played:
    """What a policy did in a replay.

    By question: the last `stage` that ran, its `agreement`, and whether its guess is `right`.
    """

    stage: NDArray[np.int64]
    agreement: Floats
    right: Floats
    spent: Floats

    def answered(self, stages: Sequence[Stage]) -> Flags:
        return self.agreement >= np.array([each.answer_at for each in stages])[self.stage]


@dataclass(frozen=True)
class StageResult:
    """What one stage did, by question. `spent` is by model, and then by each of the named."""

    agreement: Floats
    right: Floats
    spent: Floats
    drawn: NDArray[np.int64]


class Replayer:
    """Plays policies on a pool's samples, with no model call."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._rows = np.arange(len(pool))
        self._paid = np.pad(pool.spent.cumsum(2), [(0, 0), (0, 0), (1, 0), (0, 0)])
        self._known = {_key(each.stage): self._named(at) for at, each in enumerate(pool.named)}

    def play(self, stages: Sequence[Stage]) -> Played:
        """It does not depend on the last stage's `answer_at`."""
        first = self.result(stages[0])
        agreement, right, spent = first.agreement, first.right, first.spent
        last = np.zeros(len(self.pool), np.int64)
        for number, its in enumerate(map(self.result, stages[1:]), 1):
            going = (last == number - 1) & (agreement < stages[number - 1].answer_at)
            agreement = np.where(going, its.agreement, agreement)
            right, last = np.where(going, its.right, right), last + going
            spent = np.maximum(spent, its.spent * going[:, None, None])  # shared samples count once
        return Played(last, agreement, right, spent.sum(1))

    def result(self, stage: Stage) -> StageResult:
        if (key := _key(stage)) not in self._known:
            self._known[key] = self._vote(stage)
        return self._known[key]

    def _named(self, at: int) -> StageResult:
        pool, found = self.pool, self.pool.named[at]
        around = len(pool.models) + at, len(pool.named) - at - 1
        spent = np.pad(found.spent[:, None], [(0, 0), around, (0, 0)])
        return StageResult(found.agreement, found.right, spent, np.ones(len(pool), np.int64))

    def _vote(self, stage: Stage) -> StageResult:
        pool, rows = self.pool, self._rows
        models, turns = np.array([(pool.models.index(m), turn) for m, turn in draws_of(stage)]).T
        groups = pool.groups[:, models, turns]
        same = (groups[:, :, None] == groups[:, None, :]) & (groups != NO_VOTE)[:, :, None]
        # The votes that each sample brings its answer to. A runner-up reaches a count again.
        votes = np.tril(same).sum(2)
        first = np.maximum.accumulate(votes, 1)
        before = np.pad(first, [(0, 0), (1, 0)])[:, :-1]
        margin = first - np.maximum.accumulate(votes * (votes <= before), 1)
        ends = margin >= (stage.lead or 1)
        ends[:, -1] = True
        end = ends.argmax(1)
        top = first[rows, end]
        chosen = same[rows, (first == top[:, None]).argmax(1)].argmax(1)

        lead = margin[rows, end]
        chances = np.zeros(groups.shape) if pool.chances is None else pool.chances[:, models, turns]
        if stage.signal == "probability":
            chosen, lead = _weighed(same, chances, end)

        agreement = np.where(top > 0, lead / (end + 1), NO_VOTE)
        right = pool.right[rows, models[chosen], turns[chosen]] * (top > 0)
        if pool.recounts is not None and pool.places is not None:
            for row in np.flatnonzero(pool.recounts):
                drawn = (
                    tuple(pool.places[row, models, turns].tolist()),
                    tuple(chances[row].tolist()),
                )
                agreement[row], right[row], counted = pool.recounts[row](stage, *drawn)
                end[row] = counted - 1
        every = np.arange(len(pool.models))
        spent = self._paid[rows[:, None], every, (models[:, None] == every).cumsum(0)[end]]
        spent = np.pad(spent, [(0, 0), (0, len(pool.named)), (0, 0)])
        return StageResult(agreement, right, spent, end + 1)


def _weighed(
    same: Flags, chances: Floats, end: NDArray[np.int64]
) -> tuple[NDArray[np.intp], Floats]:
    """The first sample of the answer that has the most weight up to the `end`, and its lead."""
    rows, counted = np.arange(len(same)), np.arange(same.shape[1]) <= end[:, None]
    totals = (same * (chances * counted)[:, None]).sum(2)
    chosen = np.where(counted & same.any(2), totals, -1).argmax(1)
    return chosen, totals[rows, chosen] - (totals * ~same[rows, chosen]).max(1)


def _key(stage: Stage) -> object:
    return stage.models, stage.strategy, stage.samples, stage.lead, stage.signal
