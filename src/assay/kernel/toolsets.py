"""Keep each toolset open from its first use to the end of the run."""

import asyncio
import contextvars
from pathlib import Path

from assay.core.tool import Tool, Toolset


class OpenToolsets:
    """A run's open toolsets. Each has its own task, since the task that opens one must close it."""

    def __init__(self) -> None:
        self._held: dict[Toolset, tuple[asyncio.Task[None], asyncio.Future[list[Tool]]]] = {}
        self._closing = asyncio.Event()

    async def tools(self, toolset: Toolset, workspace: Path) -> list[Tool]:
        if toolset not in self._held:
            opened: asyncio.Future[list[Tool]] = asyncio.get_running_loop().create_future()
            holding = self._hold(toolset, workspace, opened)
            self._held[toolset] = asyncio.Task(holding, context=contextvars.Context()), opened
        return await asyncio.shield(self._held[toolset][1])

    async def _hold(
        self, toolset: Toolset, workspace: Path, opened: asyncio.Future[list[Tool]]
    ) -> None:
        try:
            async with toolset.open(workspace) as tools:
                opened.set_result(tools)
                await self._closing.wait()
        except Exception as error:  # once it is open, its calls report what goes wrong
            if not opened.done():
                opened.set_exception(error)

    async def close(self) -> None:
        self._closing.set()
        for task, opened in self._held.values():
            if not opened.done():
                task.cancel()
        await asyncio.gather(*(task for task, _ in self._held.values()), return_exceptions=True)
