"""The `single` strategy."""

from dataclasses import replace

from assay.core.task import Outcome, Task
from assay.kernel.scope import current_scope
from assay.parts.attempts import attempt, conclude
from assay.parts.spec import StrategySpec


async def single(task: Task) -> Outcome:
    if task.tools:
        current_scope("single").run.warn_once("single makes one call, so it uses no tools.")
    return conclude(task, [await attempt(replace(task, tools=()), task.models[0], task.question)])


SPEC = StrategySpec(
    single,
    does="one call to the first model.",
    adds="nothing, which makes it the baseline.",
    costs="1 call.",
    calls=lambda task: (1, 1),
    independent=True,
)
