"""A policy's samples and its votes. Tuning draws and counts with the same code that answers."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial

from assay.answers.choose import answer_type
from assay.confidence import stopping
from assay.confidence.clusters import Comparer
from assay.confidence.stopping import Tally
from assay.core.model import Model
from assay.core.task import Attempt, Task, Verdict
from assay.parts.attempt_log import AttemptLog
from assay.parts.count import Count, count_for
from assay.parts.grounding import grounded_sample
from assay.parts.poll import with_ending

TEMPERATURE = 0.8

# The samples with these numbers. One that failed is None.
Source = Callable[[range], Awaitable[Iterable[Attempt | None]]]


def log_for(task: Task) -> AttemptLog:
    """Tools are for named strategies: a sample is one call."""
    return AttemptLog(replace(with_ending(task), tools=()))


async def sample(attempts: AttemptLog, model: Model, temperature: float) -> Attempt | None:
    drawing = attempts.answer(attempts.task.question, model, "sample", temperature)
    return await grounded_sample(attempts, drawing)


class Votes:
    """The votes on one question, which share what they find out. No model compares meanings."""

    def __init__(self, task: Task) -> None:
        self.comparer, self._task = Comparer(answer_type(task)), task
        self._verdicts: dict[str, Verdict] = {}

    def new_count(self) -> Count:
        return count_for(self._task, comparer=self.comparer, verify=self._verify)

    async def _verify(self, answer: str) -> Verdict:
        assert self._task.verifier
        if answer not in self._verdicts:
            self._verdicts[answer] = await self._task.verifier.verify(answer)
        return self._verdicts[answer]


async def vote(count: Count, lead: int, limit: int, source: Source) -> Tally:
    """A stage's vote: count samples until an answer is `lead` votes ahead."""

    async def draw(numbers: range) -> None:
        for answer in filter(None, await source(numbers)):
            await count.add(answer)

    return await count.run(partial(stopping.lead, margin=lead), limit, draw)


def agreement_in(tally: Tally) -> float:
    return max(tally.first - tally.second, 0) / tally.drawn
