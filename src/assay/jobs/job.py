"""A job is a run made of many small ones, which share its budget and its limit on calls in flight.

Each member has a journal of its own, named by a key. So memory does not grow with the job, and a
resume finds a member wherever in the input it has moved to.
"""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from dataclasses import asdict, replace
from typing import Any, TypeVar

from assay.core.digest import digest_of
from assay.core.errors import BudgetExhausted, ProviderError
from assay.core.keys import masked
from assay.core.usage import Usage
from assay.jobs.workspace import JobWorkspace
from assay.kernel.execution import execute
from assay.kernel.run import Run
from assay.runtime.settings import Settings
from assay.solving.problem import Problem
from assay.store.database import Database
from assay.store.reports import add_report
from assay.store.runs import RunHeader, has_run

T = TypeVar("T")
R = TypeVar("R")

# A slow item holds up none until this many times the concurrency have finished behind it.
LOOK_AHEAD = 16
# The items in hand when requests go through a batch API. Each waits in memory.
IN_BATCHES = 20_000

Progress = Callable[[str, int, int, Usage], object]  # the stage, done, total, and all that is spent
Halt = BudgetExhausted | ProviderError


class Job:
    """A job under way. It has `width` items in hand, and once `halted` starts no new member.

    With a `dispatch`, its trials are made on other machines.
    """

    def __init__(
        self, run: Run, database: Database, settings: Settings, progress: Progress | None = None
    ) -> None:
        self.run, self.settings, self.database = run, settings, database
        self._progress = progress
        self._spent_before = run.ledger.spent
        self.width = IN_BATCHES if run.options.provider_batch else run.options.concurrency
        self.dispatch: Callable[..., Awaitable[Any]] | None = None
        self.halted: Halt | None = None
        self.workspace = JobWorkspace(run, database, settings.store)

    @property
    def why_halted(self) -> str | None:
        return str(self.halted) if self.halted else None

    def halt(self, error: Halt) -> None:
        self.halted = self.halted or error

    def report_progress(self, stage: str, done: int, total: int) -> None:
        if self._progress:
            self._progress(stage, done, total, self.run.usage)

    async def keep_report(self, render: Callable[[Usage], str], summary: Any) -> None:
        """For the viewer, beside those of earlier starts. `summary` is a dataclass.

        `render` gives the page, from what this start has spent.
        """
        total, spent = self.run.usage, self._spent_by_this_start()
        lease, data = self.run.lease, asdict(summary)
        await self.database.ask(lambda: add_report(lease, render(spent), data, spent, total))

    def _spent_by_this_start(self) -> Usage:
        spent = (self.run.ledger.spent - self._spent_before).usage
        spent = replace(spent, lost_calls=max(spent.lost_calls, 0))  # a batch's can be found again
        return spent if spent.calls or spent.lost_calls else Usage()

    def member_id(self, key: Any) -> str:
        return digest_of(self.run.header.id, key)[:24]

    async def member(
        self,
        key: Any,
        about: str,
        script: Callable[[], Awaitable[R]],
        free: bool = False,
        problem: Problem | None = None,
        summary: Callable[[R], dict[str, Any] | None] = lambda _: None,
    ) -> R | None:
        """Run or resume the member with this key. None if the budget or a provider forbids it.

        A `free` one is not expected to call a model, so it starts even after a halt. `problem`
        is the one that it answers. The `status` and `error` in its `summary` are for lists.
        """
        job, database, run_id = self.run, self.database, self.member_id(key)
        known = await database.ask(has_run, database, run_id)
        if self.halted and not (known or free):
            return None
        if job.opened:  # a worker has only a stand-in
            await job.journal.commit()  # fails if another process has taken the job over
        meta = {"name": job.header.meta["name"], "description": masked(about)[:200]}
        if problem:
            names = (it if isinstance(it, str) else it.name for it in problem.options.models)
            meta |= {"strategy": problem.options.strategy.name, "models": ", ".join(names)}
        header = RunHeader(id=run_id, meta=meta, limits={}, job=job.header.id)
        results: list[R] = []

        async def summed_up() -> dict[str, Any] | None:
            results.append(await script())
            return summary(results[0])

        options, resolve = job.options, job.options.resolve_model
        if problem:
            lead = problem.options.lead
            options = replace(
                options, resolve_model=lambda it: resolve(it or lead), **problem.limits
            )
        try:
            async with (run := Run(header, options, job)).seat:
                await execute(run, database, summed_up, resume=known)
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
        ahead = self.width * (1 if self.run.options.provider_batch else LOOK_AHEAD)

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
                if len(waiting) >= ahead:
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
