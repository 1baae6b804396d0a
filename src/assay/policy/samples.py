"""A policy's samples. Tuning draws and groups them with the same code that answers later."""

from dataclasses import replace

from assay.confidence.clusters import Clusters
from assay.core.model import Model
from assay.core.task import Attempt, Task
from assay.parts.attempt_log import AttemptLog
from assay.parts.poll import vote_of, with_ending

TEMPERATURE = 0.8


def log_for(task: Task) -> AttemptLog:
    """Tools are for named strategies: a sample is one call."""
    return AttemptLog(replace(with_ending(task), tools=()))


async def sample(attempts: AttemptLog, model: Model, temperature: float) -> Attempt | None:
    return await attempts.answer(attempts.task.question, model, "sample", temperature)


class Groups:
    """Numbers answers by their value.

    Whether two agree must not depend on which others were drawn, or a replay of some samples would
    differ from a live run. So units are ignored, and no model compares meanings.
    """

    def __init__(self, task: Task) -> None:
        self._task = task
        self._clusters = Clusters(task.question, task.kind, qualified=False)

    async def of(self, answer: Attempt | None) -> int | None:
        """None: it has no vote."""
        if answer is None or (vote := vote_of(self._task, answer)) is None:
            return None
        return (await self._clusters.add(vote)).members[0]
