"""How many questions the server has in hand."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from assay.kernel.cancelling import cancel_all
from assay.server.faults import HttpError


class Queue:
    """The server's queue. At most `runs` have one of the `turns`; `waiting` more have a place."""

    def __init__(self, runs: int, waiting: int) -> None:
        self.turns, self._room = asyncio.Semaphore(runs), runs + waiting
        self._unattended: set[asyncio.Task[None]] = set()

    @contextmanager
    def place(self) -> Iterator[None]:
        if not self._room:
            raise HttpError(429, "queue_full", "The server's queue is full. Try again shortly.")
        self._room -= 1
        try:
            yield
        finally:
            self._room += 1

    def in_background(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """For a run that no caller waits for. Its record shows how it ended."""

        def ended(task: asyncio.Task[None]) -> None:
            self._unattended.remove(task)
            if not task.cancelled():
                task.exception()

        self._unattended.add(task := asyncio.create_task(work))
        task.add_done_callback(ended)
        return task

    async def aclose(self) -> None:
        await cancel_all(*self._unattended)
