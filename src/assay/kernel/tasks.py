"""Give each asyncio task that a script starts its own lane, numbered in order of creation.

That makes `asyncio.gather`, `create_task` and `TaskGroup` resume as `parallel` does. While a run
is active its loop has a task factory for this; tasks started outside any run are left as they were.
"""

import asyncio
import contextvars
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

from assay.kernel.scope import CURRENT, Scope


class _LaneTask(asyncio.Task[Any]):
    """A task in its own lane, which joins its parent scope once finished *and* awaited.

    Finishing alone would let timing decide which labels the parent sees.
    """

    def attach(self, parent: Scope, number: int, scope: Scope) -> None:
        self._pending: tuple[Scope, int, Scope] | None = (parent, number, scope)
        self._awaited = False
        super().add_done_callback(self._offer)

    def add_done_callback(self, *args: Any, **kwargs: Any) -> None:
        self._on_await()  # how `gather`, `wait` and `TaskGroup` wait
        super().add_done_callback(*args, **kwargs)

    def __await__(self) -> Generator[Any, None, Any]:
        self._on_await()
        return super().__await__()

    def _on_await(self) -> None:
        self._awaited = True
        self._offer(self)

    def _offer(self, _: object) -> None:
        if self._pending and self._awaited and self.done():
            parent, number, scope = self._pending
            parent.awaited.append((number, scope))
            self._pending = None


class _Factory:
    """A loop's task factory while `runs` runs are active. Other tasks go to the `previous` one."""

    def __init__(self, previous: Any) -> None:
        self.previous = previous
        self.runs = 0

    def __call__(self, loop: Any, coro: Any, /, **options: Any) -> Any:
        given = options.get("context")
        context = contextvars.copy_context() if given is None else given.copy()
        parent = context.get(CURRENT)
        if parent is None or parent.run.ended:
            if self.previous:
                return self.previous(loop, coro, **options)
            return asyncio.Task(coro, loop=loop, **options)
        parent.run.tasks_started[parent.path] += 1
        number = parent.run.tasks_started[parent.path]
        scope = parent.child(f"t{number}")
        context.run(CURRENT.set, scope)
        task = _LaneTask(coro, loop=loop, **{**options, "context": context})
        task.attach(parent, number, scope)
        return task


@contextmanager
def tasks_in_lanes() -> Iterator[None]:
    loop = asyncio.get_running_loop()
    installed = loop.get_task_factory()
    factory = installed if isinstance(installed, _Factory) else _Factory(installed)
    factory.runs += 1
    loop.set_task_factory(factory)
    try:
        yield
    finally:
        factory.runs -= 1
        if not factory.runs and loop.get_task_factory() is factory:
            loop.set_task_factory(factory.previous)
