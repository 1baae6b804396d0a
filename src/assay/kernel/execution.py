"""One execution of a run: open its journal, run the script, and record how it ended."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import pydantic_core

from assay.core.errors import AssayError, RequestError, StoreError
from assay.core.keys import masked
from assay.kernel.batch_results import collect_batches
from assay.kernel.batches.desk import BatchDesk
from assay.kernel.events import RunFinished, RunStarted
from assay.kernel.journal import Journal
from assay.kernel.replay import Replay
from assay.kernel.run import Run
from assay.kernel.scope import Scope, entered
from assay.kernel.tasks import tasks_in_lanes
from assay.store.database import Database
from assay.store.runs import Lease, listed_as, open_run, past_steps

T = TypeVar("T")


async def execute(
    run: Run,
    database: Database,
    script: Callable[[], Awaitable[T]],
    *,
    resume: bool,
    args: Any = None,
) -> T:
    await _open(run, database, resume)
    root = Scope(run, args=args, workspace=run.options.workspace)
    try:
        run.emit(RunStarted, resumed=resume)
        if run.replay.awaits_batch and not run.job:
            await _collect(run)
        with run.spans.workflow(run.header.meta["name"]), tasks_in_lanes(), entered(root):
            result = await script()
            if inspect.iscoroutine(result):  # `return agent(...)`, with no await
                result = await result
    except BaseException as error:
        interrupted = not isinstance(error, Exception)
        if isinstance(error, AssayError):
            error.run_id = run.header.id
        if isinstance(error, RequestError):
            _release_failures(run, root)
        with suppress(StoreError):  # the script's own error is the one to show
            await _close(
                run,
                status="interrupted" if interrupted else "stopped",
                error=None if interrupted else _describe(error),
                result=None,
            )
        raise
    _release_failures(run, root)
    await _close(run, status="finished", result=_as_json(result))
    return result


async def _open(run: Run, database: Database, resume: bool) -> None:
    def opening() -> tuple[Lease, Replay]:
        job = run.job.lease if run.job and run.job.opened else None
        lease, finished = open_run(database, run.header, resume=resume, job=job)
        past = partial(past_steps, database, lease.run_id) if resume else list
        return lease, database.repeating(lambda: Replay(past(), finished=finished))

    run.lease, run.replay = await database.ask(opening)
    run.opened, run.predates_conditions = True, run.lease.predates_conditions
    run.journal = Journal(run.lease, run.replay.next_seq)
    if run.job and run.job.opened:
        run.desk = run.job.desk
    else:
        run.desk = BatchDesk(run.journal, run.seat.seats, run.options.tell)
    if not run.job:
        run.ledger.spent = run.replay.spent


async def _collect(run: Run) -> None:
    """The results of its batches change the record, which is therefore read again."""
    database = run.lease.database
    await collect_batches(run)
    past = partial(past_steps, database, run.header.id)
    run.replay = await database.ask(lambda: Replay(past(), finished=False))
    run.ledger.spent = run.replay.spent


def _release_failures(run: Run, root: Scope) -> None:
    """Let a resume try afresh whatever failed with nothing built on it."""
    root.join_tasks()
    for step in root.take_failures():
        run.journal.mark(step, "failed")


async def _close(run: Run, **columns: Any) -> None:
    run.ended = True
    try:
        if not run.job:
            await run.desk.close()
        if stragglers := set(run.busy_tasks):
            for task in stragglers:
                task.cancel()
            await asyncio.wait(stragglers, timeout=5)
        # A thread's notes may still wait on the loop: awaiting a finished thread may not yield.
        await asyncio.sleep(0)
    finally:
        try:
            listed = listed_as(
                run.header, columns["status"], columns["result"], columns.get("error")
            )
            await run.journal.close(**columns, **listed)
        finally:
            if not run.job:
                await run.toolsets.close()
    run.emit(RunFinished, status=columns["status"], error=columns.get("error"))


def _describe(error: BaseException) -> str:
    # Another library's message may quote a key, so only its type is stored.
    return masked(str(error)) if isinstance(error, AssayError) else type(error).__name__


def _as_json(result: Any) -> Any:
    """The result as data for `assay runs show`, or None. A resume computes it again anyway."""

    def plain(value: Any) -> Any:
        # Serialising an iterator would use it up before the caller gets it.
        if isinstance(value, dict):
            return {str(key): plain(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [plain(part) for part in value]
        if isinstance(value, Iterator):
            return None
        return pydantic_core.to_jsonable_python(value, fallback=lambda v: type(v).__name__)

    with suppress(ValueError, RecursionError):
        return plain(result)
    return None
