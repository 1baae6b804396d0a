"""The steps of a tuning: learn, draw samples to choose by, then only those that the test needs."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from assay.data.random_sample import was_picked
from assay.jobs.job import Job
from assay.memory.embedder import Embedder
from assay.tuning.cells import QuestionCells
from assay.tuning.collect import Collection, Collector, collect
from assay.tuning.goal import Goal
from assay.tuning.learned import Parts, has_examples_rival, taught
from assay.tuning.lineup import Lineup, ladder, line_up, needs_choosing
from assay.tuning.search import Finding, certify

_PROBES = 5  # questions on which to see whether the models give probabilities


@dataclass(frozen=True)
class TuningStudy:
    """What was found, on the samples of each of the `rivals`. With too few, there is no `finding`.

    `questions` counts those that were finished, and the classifier was `trained_on` so many.
    """

    rivals: Sequence[Collector]
    collections: Sequence[Collection] = ()
    finding: Finding | None = None
    questions: int = 0
    trained_on: int = 0
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """With an `embedder`, it learns first.

    If `one_may_do`, one sample is enough from models that give probabilities. A run that
    `draws_all` asks for every sample of every question, and one that `always_splits` chooses on a
    part of the questions even if there is only a threshold to choose.
    """

    rivals: Sequence[Collector]
    goal: Goal
    embedder: Embedder | None
    one_may_do: bool
    draws_all: bool
    always_splits: bool

    @property
    def parts(self) -> Parts:
        first, learns = self.rivals[0], self.embedder is not None
        keys = [*first.questions]
        ways = (len(first.models) * first.samples + len(first.named) + learns) * len(self.rivals)
        chooses = self.always_splits or needs_choosing(self.goal, ways)
        if learns:
            picked = {key for key, each in first.questions.items() if was_picked(each)}
            parts = Parts.for_learning(keys, self.goal, picked)
            return parts if chooses else replace(parts, to_choose=[])
        count = self.goal.to_choose(len(keys)) if chooses else 0
        return Parts([], keys[:count], keys[count:])

    @property
    def wordings(self) -> int:
        """How many times over each question is asked, for each of the `rivals`."""
        return 1 + (self.embedder is not None and has_examples_rival(self.rivals[0]))

    async def run(self, job: Job) -> TuningStudy:
        if self.one_may_do and await self._all_give_probabilities(job):
            rivals = [replace(each, samples=1) for each in self.rivals]
            return await replace(self, rivals=rivals, one_may_do=False).run(job)
        parts, study = self.parts, TuningStudy(self.rivals)
        if self.embedder:
            rivals, notes = await taught(job, self.rivals[0], parts, self.embedder)
            if not rivals:
                return study
            study = TuningStudy(rivals, trained_on=len(parts.to_train), notes=notes)
        return await self._tested(job, study, parts)

    async def _all_give_probabilities(self, job: Job) -> bool:
        first = replace(self.rivals[0], samples=1)
        rows = await collect(job, [first], [*first.questions][:_PROBES])
        return len(first.collection([row[0] for row in rows]).pool.rated) == len(first.models)

    async def _tested(self, job: Job, study: TuningStudy, parts: Parts) -> TuningStudy:
        goal, rivals, lineup = self.goal, study.rivals, None
        is_lazy = bool(parts.to_choose) and not self.draws_all
        rows = await collect(job, rivals, parts.to_choose + parts.to_test * (not is_lazy))
        choosing = len(parts.to_choose)
        if is_lazy and len(rows) == choosing and self._usable(rows):
            lineup = await self._lined_up(rivals, rows, len(parts.to_test))
            lined = [*lineup.main, *lineup.side]
            policies = [[it.stages for it in lined if it.rival == at] for at in range(len(rivals))]
            rows += await collect(job, rivals, parts.to_test, policies)
        elif choosing and not self.embedder and len(rows) < len(rivals[0].questions):
            choosing = goal.to_choose(len(rows))  # it was halted, so those that are done are split
        chosen_on, tested_on = self._usable(rows[:choosing]), self._usable(rows[choosing:])
        collections = _collections(rivals, rows)
        questions = study.trained_on + tested_on if self.embedder else chosen_on + tested_on
        study = replace(study, collections=collections, questions=questions)
        if tested_on < goal.least_to_certify or (choosing and not chosen_on):
            return study
        pools = [each.pool for each in collections]
        if not choosing:
            lineup = await asyncio.to_thread(ladder, pools[0], goal)
        lineup = lineup or await self._lined_up(rivals, rows[:choosing], tested_on)
        return replace(
            study, finding=await asyncio.to_thread(certify, lineup, pools, chosen_on, goal)
        )

    async def _lined_up(
        self, rivals: Sequence[Collector], rows: list[list[QuestionCells]], unseen: int
    ) -> Lineup:
        pools = [each.pool for each in _collections(rivals, rows)]
        return await asyncio.to_thread(line_up, pools, self.goal, unseen)

    @staticmethod
    def _usable(rows: list[list[QuestionCells]]) -> int:
        return sum(row[0].usable for row in rows)


def _collections(rivals: Sequence[Collector], rows: list[list[QuestionCells]]) -> list[Collection]:
    return [each.collection([row[at] for row in rows]) for at, each in enumerate(rivals)]
