"""`agentic`: one agent, which calls the task's tools until it can answer.

Adds: what the tools observe.
Costs: one call for each turn, typically 2 to 5.
"""

from pydantic import PositiveInt

from assay.core.errors import UsageError
from assay.core.task import Outcome, Task
from assay.kernel.agent import MAX_TURNS
from assay.parts.attempts import attempt, conclude


async def agentic(task: Task, *, max_turns: PositiveInt = MAX_TURNS) -> Outcome:
    if not task.tools:
        raise UsageError("agentic needs tools: --tool or --mcp, or tools=.")
    return conclude(task, [await attempt(task, task.models[0], task.question, max_turns=max_turns)])
