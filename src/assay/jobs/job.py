"""A job is a run made of many small ones, which share its budget and its limit on calls in flight.

Each member has a journal of its own, named by a key. So memory does not grow with the job, and a
resume finds a member wherever in the input it has moved to.
"""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from itertools import count
from typing import Any, TypeVar

from assay.core.digest import digest_of
from assay.core.errors import BudgetExhausted, ProviderError
from assay.core.keys import masked
from assay.core.model import Model
from assay.kernel.execution import execute
from assay.kernel.run import Run
from assay.kernel.scope import entered
from assay.runtime.launch import launching
from assay.runtime.settings import Settings
from assay.store.database import Database, open_database
from assay.store.runs import RunHeader, has_run, take_over_job
from assay.store.steps import Changes

T = TypeVar("T")
R = TypeVar("R")

# A slow item holds up none until this many times the concurrency have finished behind it.
LOOK_AHEAD = 16

Halt = BudgetExhausted | ProviderError


class Job:
    """Once `halted`, it starts no new member. It has `width` items in hand.

    With a `crew`, its trials are made on other machines.
    """

    def __init__(self, run: Run, database: Database, settings: Settings) -> None:
        self.run, self.settings, self.database = run, settings, database
        self.width = run.options.concurrency
        self.crew: Any = None
        self._here = asyncio.Semaphore(self.width)
        self.halted: Halt | None = None

    @property
    def why_halted(self) -> str | None:
        return str(self.halted) if self.halted else None

    def halt(self, error: Halt) -> None:
        self.halted = self.halted or error

    async def keep_report(self, render: Callable[[], str]) -> None:
        """For the viewer. It replaces any from an earlier start."""
        await self.database.ask(lambda: self.run.lease.write(Changes(), report=render()))

    def member_id(self, key: Any) -> str:
        return digest_of(self.run.header.id, key)[:24]

    async def member(
        self,
        key: Any,
        about: str,
        script: Callable[[], Awaitable[R]],
        free: bool = False,
        model: str | Model | None = None,
        strategy: str | None = None,
        summary: Callable[[R], dict[str, Any] | None] = lambda _: None,
    ) -> R | None:
        """Run or resume the member with this key. None if the budget or a provider forbids it.

        A `free` one is not expected to call a model, so it starts even after a halt. `model` is
        its default one. `strategy`, and the `status` and `error` in its `summary`, are for lists.
        """
        job, database, run_id = self.run, self.database, self.member_id(key)
        known = await database.ask(has_run, database, run_id)
        if self.halted and not (known or free):
            return None
        if job.opened:  # a worker has only a stand-in
            await job.journal.commit()  # fails if another process has taken the job over
        meta = {"name": job.header.meta["name"], "description": masked(about)[:200]}
        meta |= {"strategy": strategy} if strategy else {}
        header = RunHeader(id=run_id, meta=meta, limits={}, job=job.header.id)
        results: list[R] = []

        async def summed_up() -> dict[str, Any] | None:
            results.append(await script())
            return summary(results[0])

        resolve = job.options.resolve_model
        options = replace(job.options, resolve_model=lambda chosen: resolve(chosen or model))
        try:
            async with self._here:
                await execute(Run(header, options, job), database, summed_up, resume=known)
        except (BudgetExhausted, ProviderError) as error:
            self.halt(error)
            return None
        return results[0]

    async def in_order(
        self, work: Callable[[T], Awaitable[R]], items: Iterable[T]
    ) -> AsyncGenerator[R, None]:
        """The results of `work` on several items at once. Close it if you leave it early."""
        turns = asyncio.Semaphore(self.width)
        waiting: deque[asyncio.Task[R]] = deque()
        faults: list[Exception] = []

        async def in_turn(item: T) -> R:
            async with turns:
                if faults:  # it ends the job when it is reached; spend no more until then
                    raise faults[0]
                try:
                    return await work(item)
                except Exception as error:
                    faults.append(error)
                    raise

        try:
            for item in items:
                waiting.append(asyncio.create_task(in_turn(item)))
                if len(waiting) >= LOOK_AHEAD * self.width:
                    yield await waiting[0]
                    waiting.popleft()
            while waiting:
                yield await waiting[0]
                waiting.popleft()
        finally:
            for task in waiting:
                task.cancel()
            await asyncio.gather(*waiting, return_exceptions=True)

    async def gather(self, work: Callable[[T], Awaitable[R]], items: Iterable[T]) -> list[R]:
        return [result async for result in self.in_order(work, items)]


async def run_job(
    header: RunHeader,
    settings: Settings,
    script: Callable[[Job], Awaitable[T]],
    *,
    resume: bool,
    check: Callable[[Run], Awaitable[object]],
    crew: Callable[[Job], AbstractAsyncContextManager[object]] = nullcontext,
    **options: Any,
) -> T:
    """`check` can refuse the job before it is in the store. `crew` can give it workers.

    `options` are `RunOptions`' fields.
    """
    async with launching(header, settings, **options) as launch:
        await check(launch.run)
        with open_database(settings.store) as database:
            results: list[T] = []

            async def whole() -> None:
                launch.run.ledger.spent = await database.ask(take_over_job, launch.run.lease)
                job = Job(launch.run, database, settings)
                with entered(None):  # its tasks need no lanes, which would pile up
                    async with crew(job):
                        results.append(await script(job))
                if job.halted:
                    raise job.halted  # for the record; the script's result says so too

            try:
                await execute(launch.run, database, whole, resume=resume)
            except (BudgetExhausted, ProviderError):
                if not results:
                    raise
            return results[0]


def job_id(store: str, signature: Any, fresh: bool) -> tuple[str, bool]:
    """The id of the latest job with this signature, or of the next, and whether it exists."""
    with open_database(store) as database:
        ids = (digest_of(signature, number)[:16] for number in count())
        latest = None
        while has_run(database, following := next(ids)):
            latest = following
    return (following, False) if fresh or not latest else (latest, True)
