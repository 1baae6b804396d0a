"""Stop tasks, and wait until they have cleaned up."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

T = TypeVar("T")


async def cancel_all(*tasks: asyncio.Future[Any]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def cancel_when(signal: Awaitable[Any], work: Awaitable[T]) -> T | None:
    """The result of `work`, or None if `signal` ends first."""
    working, signalled = asyncio.ensure_future(work), asyncio.ensure_future(signal)
    try:
        await asyncio.wait([working, signalled], return_when=asyncio.FIRST_COMPLETED)
        return working.result() if working.done() else None
    finally:
        await cancel_all(working, signalled)
