"""The `nearest` strategy."""

from assay.core.task import Attempt, Outcome, Task
from assay.kernel.scope import current_scope
from assay.parts.attempts import assessed, conclude
from assay.parts.spec import StrategySpec
from assay.strategies.single import single


async def nearest(task: Task) -> Outcome:
    if not task.recalled.examples:
        current_scope("nearest").run.warn_once(
            "Where memory has no similar example, nearest makes one call instead."
        )
        return await single(task)
    example = task.recalled.examples[0]
    made = await assessed(task, Attempt(model="memory", text=example.answer, label=example.id))
    return conclude(task, [made])


SPEC = StrategySpec(
    nearest,
    does="give the answer of the most similar verified example in memory.",
    adds="nothing but that example, which makes it the baseline for any use of examples.",
    costs="no call, or 1 if memory has no such example.",
    calls=lambda task: (0, 1),
    independent=True,
    memory="on",
)
