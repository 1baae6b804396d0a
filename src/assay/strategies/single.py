"""`single`: one call to the first model. It adds nothing, which makes it the baseline."""

from assay.core.task import Outcome, Task
from assay.strategies.attempts import attempt, conclude


async def single(task: Task) -> Outcome:
    return conclude(task, [await attempt(task, task.models[0], task.question)])
