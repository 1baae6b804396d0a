"""Write a run's steps to the store, in order and off the event loop.

A change is queued the moment it is made, so cancelling the caller never loses it. Whatever queues
up during one commit shares the next. Outputs are masked at once, so that a script sees the same
text live and in a replay.
"""

import asyncio
import time
from typing import Any

from assay.core.errors import StoreError
from assay.core.keys import masked_data
from assay.core.usage import Charge
from assay.kernel.replay import Slot
from assay.store.runs import Lease
from assay.store.steps import Step, StepStatus, StoreWrites


class Journal:
    """The writer of one run's steps."""

    def __init__(self, lease: Lease, next_seq: int) -> None:
        self._lease, self.run_id = lease, lease.run_id
        self._next_seq = next_seq
        self._loop = asyncio.get_running_loop()
        self._changes: StoreWrites | None = None
        self._waiting: list[asyncio.Future[None]] = []
        self._writing = False
        self._error: BaseException | None = None

    def add(
        self,
        slot: Slot,
        status: StepStatus,
        tags: dict[str, str],
        *,
        input: Any = None,
        output: Any = None,
        charge: Charge | None = None,
        started_at: float | None = None,
    ) -> Step:
        now = time.time()
        step = Step(
            seq=self._next_seq,
            key=slot.key,
            digest=slot.digest,
            path=slot.path,
            kind=slot.kind,
            status=status,
            tags=tags,
            input=input,
            output=masked_data(output),
            charge=charge or Charge(),
            started_at=started_at or now,
            finished_at=None if status == "started" else now,
        )
        self._next_seq += 1
        self._queue().add(step)
        return step

    def finish(self, step: Step, status: StepStatus, output: Any, charge: Charge) -> None:
        step.status, step.output, step.charge = status, masked_data(output), charge
        step.finished_at = time.time()
        self._queue().finish(step)

    def mark(self, step: Step, status: StepStatus) -> None:
        if step.status != status:
            step.status = status
            self._queue().update(step.seq, status=status)

    def move(self, slot: Slot) -> None:
        """Record that the slot adopted its tries from elsewhere."""
        for step in slot.tries:
            self._queue().update(step.seq, key=slot.key, path=slot.path)

    async def commit(self) -> None:
        """Wait until every change made so far is in the store."""
        self._queue()
        self._waiting.append(waiter := self._loop.create_future())
        await waiter

    async def close(self, **columns: Any) -> None:
        """Commit what is left, together with how the run ended."""
        if self._error:
            raise self._error
        changes, self._changes = self._changes or StoreWrites(), None
        database = self._lease.database
        written = asyncio.wrap_future(database.worker.submit(self._lease.write, changes, **columns))
        written.add_done_callback(asyncio.Future.exception)  # in case nobody is left to ask for it
        if columns.get("status") == "interrupted":
            await database.unless_away(written)
        elif (task := asyncio.current_task()) and task.cancelling():  # just as its run ended
            try:
                await database.unless_away(written)
            except StoreError:
                raise asyncio.CancelledError from None
        else:
            await asyncio.wait([written])  # a cancellation leaves the write to go on
        written.result()

    def _queue(self) -> StoreWrites:
        if self._changes is None:
            self._changes = StoreWrites()
            self._loop.call_soon(self._write)
        return self._changes

    def _write(self) -> None:
        if self._writing or self._changes is None:
            return
        changes, waiting = self._changes, self._waiting
        self._changes, self._waiting = None, []
        if self._error:  # a journal with a gap must not grow
            self._wake(waiting)
            return

        def written(future: asyncio.Future[None]) -> None:
            self._writing = False
            self._error = future.exception()
            self._wake(waiting)
            self._write()

        self._writing = True
        future = self._loop.run_in_executor(self._lease.database.worker, self._lease.write, changes)
        future.add_done_callback(written)

    def _wake(self, waiting: list[asyncio.Future[None]]) -> None:
        for waiter in waiting:
            if waiter.done():
                continue
            if self._error:
                waiter.set_exception(self._error)
            else:
                waiter.set_result(None)
