"""The `nearest` strategy."""

from assay.core.task import Attempt, Outcome, Task
from assay.kernel.scope import current_scope
from assay.parts.attempts import assessed, conclude
from assay.parts.spec import StrategySpec
from assay.strategies.single import single


async def nearest(task: Task) -> Outcome:
    # Another question's sum, record or program is never this one's.
    is_shared = not task.schema and task.kind not in ("math", "code")
    usable = (it for it in task.recalled.examples if it.same or (is_shared and it.of_this_task))
    if (example := next(usable, None)) is None:
        current_scope("nearest").run.warn_once(
            "Where memory has no example that can answer a question, nearest makes one call."
        )
        return await single(task)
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
