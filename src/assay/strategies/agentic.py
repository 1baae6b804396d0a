"""`agentic`: one agent, which calls the task's tools until it can answer.

It adds what the tools observe, and costs one call for each turn.
"""

from pydantic import PositiveInt

from assay.core.errors import UsageError
from assay.core.task import Outcome, Task
from assay.kernel.agent import MAX_TURNS
from assay.strategies.attempts import attempt, conclude


async def agentic(task: Task, *, max_turns: PositiveInt = MAX_TURNS) -> Outcome:
    if not task.tools:
        raise UsageError("agentic needs tools: --tool or --mcp, or tools=.")
    return conclude(task, [await attempt(task, task.models[0], task.question, max_turns=max_turns)])
