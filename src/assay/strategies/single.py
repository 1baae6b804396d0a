"""`single`: one call to the first model.

Adds: nothing, which makes it the baseline.
Costs: 1 call.
"""

from dataclasses import replace

from assay.core.task import Outcome, Task
from assay.kernel.scope import current_scope
from assay.parts.attempts import attempt, conclude


async def single(task: Task) -> Outcome:
    if task.tools:
        current_scope("single").run.warn_once("single makes one call, so it uses no tools.")
    return conclude(task, [await attempt(replace(task, tools=()), task.models[0], task.question)])
