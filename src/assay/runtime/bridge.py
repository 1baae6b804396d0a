"""The one bridge from sync code to the async core."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

from assay.core.errors import UsageError
from assay.kernel.context import in_workflow

P = ParamSpec("P")
T = TypeVar("T")


def run_sync(start: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Run to completion, also where a loop is already running, as in a notebook."""
    if in_workflow():
        raise UsageError(
            "A sync call cannot join the workflow that it is in. "
            "Make the function async, and await solve() or workflow()."
        )
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _on_another_thread(start)
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:  # leaves the thread's own
        return runner.run(start())


def sync_twin(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @functools.wraps(function, assigned=("__module__",))
    def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_sync(lambda: function(*args, **kwargs))

    twin.__name__ = twin.__qualname__ = f"{function.__name__}_sync"
    twin.__doc__ = f"`{function.__name__}()` for code that is not async, a notebook's too."
    return twin


def _on_another_thread(start: Callable[[], Coroutine[Any, Any, T]]) -> T:
    running: Future[asyncio.Task[T]] = Future()

    async def main() -> T:
        running.set_result(task := asyncio.create_task(start()))
        return await task

    with ThreadPoolExecutor(1, "assay-run") as thread:
        result = thread.submit(asyncio.run, main())
        try:
            return result.result()
        except KeyboardInterrupt:
            task = running.result()
            with suppress(RuntimeError):  # the loop has just closed
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise
