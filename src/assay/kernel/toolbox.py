"""The tools of one agent: gather them, and run the calls of one turn."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

from assay.core.errors import UsageError
from assay.core.model import Message, ToolCall
from assay.core.tool import Tool, Toolset, from_function
from assay.kernel.flow import fork
from assay.kernel.scope import Scope, current_scope
from assay.kernel.tool_step import call_tool
from assay.workspaces.copy import current_copy


async def gather_tools(
    scope: Scope, given: Iterable[Callable[..., Any] | Toolset], read_only_as: str | None
) -> dict[str, Tool]:
    """`read_only_as` names the agent's type, if that is a read-only one."""
    tools: dict[str, Tool] = {}
    for each in {id(each): each for each in given}.values():
        if isinstance(each, Toolset):
            found = await scope.run.toolsets.tools(each, scope.run.options.workspace)
        else:
            found = [from_function(each)]
        for tool in found:
            if tools.setdefault(tool.spec.name, tool) is not tool:
                raise UsageError(
                    f"Two tools are called {tool.spec.name}. Rename one, with tool(name=...) or "
                    "mcp_server(prefix=...)."
                )
    if read_only_as:
        if marked := [name for name, tool in tools.items() if tool.effect not in (None, "read")]:
            raise UsageError(
                f"An agent of type {read_only_as} only reads, so it cannot have "
                f"{', '.join(marked)}. Leave that out, or choose another type."
            )
        if unmarked := [name for name, tool in tools.items() if tool.effect is None]:
            scope.run.warn_once(
                f"An agent of type {read_only_as} only reads, and takes your word that these do: "
                f'{", ".join(unmarked)}. Mark a function with @tool(effect="read").'
            )
    return tools


@dataclass(frozen=True)
class Toolbox:
    """One agent's tools. `prepare` is awaited before any tool really runs."""

    tools: dict[str, Tool]
    label: str | None
    prepare: Callable[[], Awaitable[None]] | None

    async def run(self, scope: Scope, calls: Sequence[ToolCall], turn: str) -> list[Message]:
        """Neighbouring calls that only read run together. Any other runs alone, in its turn."""

        def reads(call: ToolCall) -> bool:
            return call.name in self.tools and self.tools[call.name].effect == "read"

        async def run(call: ToolCall) -> Message:
            lane = current_scope("agent")
            text = await call_tool(lane, self.tools, call, turn, self.label, self.prepare)
            return Message("tool", text, answers=call)

        results: list[Message] = []
        for together, group in groupby(calls, reads):
            batch = list(group)
            for some in [batch] if together else [[call] for call in batch]:
                results += await fork(scope, [partial(run, call) for call in some], len(results))
        if scope.run.options.provider_batch and (copy := current_copy()):
            await asyncio.to_thread(copy.release)  # thousands of trials wait for a batch at once
        return results
