"""`solve` and the search of memory as MCP tools, over standard input and output."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from assay.core.errors import AssayError, UsageError
from assay.core.keys import masked
from assay.core.task import Kind
from assay.learning.remembering import memory_of
from assay.server.chat import summary_of
from assay.server.service import SolveRequest, SolveService

_SOLVE = """\
Get a second answer to a self-contained question, from models that vote, criticise or repair.
`strategy` is one of {names}, with any options as in vote:n=5. Set `type` to math, logic or \
knowledge if the answer is short, or give `labels` if it is one of a list. A `status` of verified \
means that a check passed, answered that nothing checked it, and failed or abstained that the \
answer is only a best guess."""


async def serve(service: SolveService) -> None:
    server = MCPServer("assay", version=version("assay"), log_level="WARNING")

    @server.tool(description=_SOLVE.format(names=", ".join(service.names)))
    async def solve(
        question: str,
        strategy: str = "auto",
        type: Kind | None = None,
        labels: list[str] | None = None,
    ) -> dict[str, Any]:
        with _explained():
            problem = await service.problem(
                SolveRequest(
                    name=strategy, question=question, options={"kind": type, "labels": labels}
                )
            )
            outcome = await service.answer(problem)
        return {"answer": outcome.answer, **summary_of(outcome)}

    memory = memory_of(service.settings)

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    async def search_memory(query: str, k: int = 5) -> dict[str, Any]:
        """Find the user's notes, and lessons from verified mistakes, best first."""
        with _explained():
            if service.settings.memory == "off":
                raise UsageError("Memory is off.")
            return {"hits": list(map(asdict, await memory.search(query, k)))}

    async with service.opened():
        await server.run_stdio_async()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except AssayError as error:
        raise ToolError(masked(str(error))) from None
