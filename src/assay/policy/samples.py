"""A policy's samples and its votes. Tuning draws and counts with the same code that answers."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from assay.answers.choose import answer_type
from assay.confidence import stopping
from assay.confidence.clusters import Comparer
from assay.confidence.probability import Probability, probability_of
from assay.core.model import Model
from assay.core.task import Attempt, Task, Verdict
from assay.parts.attempt_log import AttemptLog
from assay.parts.count import Count, count_for
from assay.parts.grounding import grounded_sample
from assay.parts.poll import with_ending
from assay.policy.document import Stage

TEMPERATURE = 0.8

# The samples with these numbers, each with its probability. One that failed is None.
Source = Callable[[range], Awaitable[Iterable[tuple[Attempt | None, float]]]]


@dataclass(frozen=True)
class Decision:
    """A vote's `winner`, if any sample had a vote, and its `signal`, after `drawn` samples."""

    winner: Attempt | None
    signal: float
    drawn: int


def log_for(task: Task) -> AttemptLog:
    """Tools are for named strategies: a sample is one call."""
    return AttemptLog(replace(with_ending(task), tools=()))


async def sample(
    branch: AttemptLog, model: Model, temperature: float, rated: bool
) -> tuple[Attempt | None, Probability | None]:
    """One answer, and if it is to be `rated`, its probability. `branch` is for it alone.

    Its log-probabilities are long, so they stay in the history only if the user asked for them.
    """
    task = branch.task
    branch.task = replace(task, logprobs=True) if rated else task
    answer = await grounded_sample(
        branch, branch.answer(task.question, model, "sample", temperature)
    )
    if not (answer and rated):
        return answer, None
    probability = probability_of(task, answer)
    return answer if task.logprobs else branch.amend(answer, logprobs=None), probability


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


async def vote(count: Count, stage: Stage, source: Source) -> Decision:
    """Count samples until an answer is `lead` votes ahead. Only then are the votes weighed."""
    assert stage.lead
    assert stage.samples
    weights: list[float] = []

    async def draw(numbers: range) -> None:
        for answer, probability in await source(numbers):
            if answer and await count.add(answer):
                weights.append(probability)

    tally = await count.run(partial(stopping.lead, margin=stage.lead), stage.samples, draw)
    if stage.signal == "agreement" or not weights:
        lead = max(tally.first - tally.second, 0)
        return Decision(await count.leader(), lead / tally.drawn, tally.drawn)
    groups = [each.members for each in count.clusters.found]
    totals = [sum(weights[at] for at in each) for each in groups]
    first, second, *_ = sorted([*totals, 0], reverse=True)
    winner = count.voters[groups[totals.index(first)][0]]
    return Decision(winner, (first - second) / tally.drawn, tally.drawn)
