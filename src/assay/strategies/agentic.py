"""The `agentic` strategy."""

from pydantic import PositiveInt

from assay.core.task import Outcome, Task
from assay.kernel.agent import MAX_TURNS
from assay.parts.attempts import attempt, conclude
from assay.parts.spec import StrategySpec


async def agentic(task: Task, *, max_turns: PositiveInt = MAX_TURNS) -> Outcome:
    return conclude(task, [await attempt(task, task.models[0], task.question, max_turns=max_turns)])


SPEC = StrategySpec(
    agentic,
    does="one agent, which calls the task's tools until it can answer.",
    adds="what the tools observe.",
    costs="one call for each turn, typically 2 to 5.",
    calls=lambda task, max_turns: (1, max_turns),
    needs="tools",
)
