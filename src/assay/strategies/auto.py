"""`auto`: `repair` when there is a check, else `agentic` when there are tools, else `single`.

Adds: what its choice does.
Costs: what its choice does.
"""

from assay.core.task import Outcome, Task
from assay.strategies.agentic import agentic
from assay.strategies.repair import repair
from assay.strategies.single import single


async def auto(task: Task) -> Outcome:
    return await (repair if task.verifier else agentic if task.tools else single)(task)
