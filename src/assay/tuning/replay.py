"""What `policy.cascade` would have done with a pool's samples, for all its questions at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from assay.policy.cascade import draws_of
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


class Replayer:
    """Plays policies on a pool's samples, with no model call."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._rows = np.arange(len(pool))
        self._paid = np.pad(pool.spent.cumsum(2), [(0, 0), (0, 0), (1, 0), (0, 0)])
        self._known: dict[object, tuple[Floats, Floats, Floats]] = {}

    def play(self, stages: Sequence[Stage]) -> Played:
        """It does not depend on the last stage's `answer_at`."""
        agreement, right, spent = self._stage(stages[0])
        last = np.zeros(len(self.pool), np.int64)
        for number, stage in enumerate(stages[1:], 1):
            going = (last == number - 1) & (agreement < stages[number - 1].answer_at)
            its_agreement, its_right, its_spent = self._stage(stage)
            agreement = np.where(going, its_agreement, agreement)
            right, last = np.where(going, its_right, right), last + going
            spent = np.maximum(spent, its_spent * going[:, None, None])  # shared samples count once
        return Played(last, agreement, right, spent.sum(1))

    def _stage(self, stage: Stage) -> tuple[Floats, Floats, Floats]:
        """Its agreement, its rightness, and its spending on each model and on a named strategy."""
        key = stage.models, stage.strategy, stage.samples, stage.lead
        if key not in self._known:
            self._known[key] = self._named(stage) if stage.strategy else self._vote(stage)
        return self._known[key]

    def _named(self, stage: Stage) -> tuple[Floats, Floats, Floats]:
        found = next(
            each
            for each in self.pool.named
            if (each.stage.strategy, each.stage.models) == (stage.strategy, stage.models)
        )
        spent = np.pad(found.spent[:, None], [(0, 0), (len(self.pool.models), 0), (0, 0)])
        return found.agreement, found.right, spent

    def _vote(self, stage: Stage) -> tuple[Floats, Floats, Floats]:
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

        agreement = np.where(top > 0, margin[rows, end] / (end + 1), NO_VOTE)
        right = pool.right[rows, models[chosen], turns[chosen]] * (top > 0)
        if pool.recounts is not None and pool.places is not None:
            for row in np.flatnonzero(pool.recounts):
                places = tuple(pool.places[row, models, turns].tolist())
                agreement[row], right[row], counted = pool.recounts[row](places, stage.lead or 1)
                end[row] = counted - 1
        every = np.arange(len(pool.models))
        drawn = (models[:, None] == every).cumsum(0)[end]
        spent = self._paid[rows[:, None], every, drawn]
        return agreement, right, np.pad(spent, [(0, 0), (0, 1), (0, 0)])
