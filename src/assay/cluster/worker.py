"""A worker takes orders from Temporal, and answers each with the ordinary kernel.

An order that is taken over resumes from its journal. The attempt that was given up can then write
neither to that journal nor to the order.
"""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial

from pydantic import ValidationError
from temporalio import activity
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import Worker

from assay.cluster.ledger import SharedLedger
from assay.cluster.order import JobBrief, OrderResult, StoredError, WorkOrder
from assay.cluster.session import Equip, WorkerSession
from assay.cluster.temporal import ACTIVITY, QUEUE, Delivery, connect
from assay.core.errors import AssayError, StoreError, UsageError
from assay.core.keys import masked
from assay.core.log import logger
from assay.kernel.cancelling import cancel_when
from assay.runtime.settings import Settings
from assay.store import orders
from assay.store.database import Database, open_database

GRACE_SECONDS = 10  # for questions under way, when it is told to stop
IDLE_SECONDS = 60  # after which a job's models and tools are closed


async def work(
    address: str | None,
    settings: Settings,
    equip: Equip,
    stop: asyncio.Event,
    on_ready: Callable[[str], object],
) -> None:
    """Answer orders until `stop` is set."""
    os.environ["PGAPPNAME"] = orders.WORKER
    with open_database(settings.store) as database:
        patience = settings.worker_timeout / 3
        await database.ask(orders.end_silent_workers, database, patience)
        client = await connect(address)
        try:
            await client.workflow_service.describe_namespace(
                DescribeNamespaceRequest(namespace=client.namespace)
            )
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                raise UsageError(f"Temporal has no namespace {client.namespace}.") from None
        taker = _OrderTaker(database, equip, client.identity)
        worker = Worker(
            client,
            task_queue=QUEUE,
            workflows=[Delivery],
            activities=[taker.take],
            max_concurrent_activities=settings.concurrency,
            max_cached_workflows=0,  # so that no workflow waits for the worker that began it
            graceful_shutdown_timeout=timedelta(seconds=GRACE_SECONDS),
        )
        try:
            async with worker:
                host = client.service_client.config.target_host
                on_ready(
                    f"{client.identity}, on Temporal at {host} and the store at {database.name}"
                )
                while not stop.is_set():
                    with suppress(TimeoutError):
                        await asyncio.wait_for(stop.wait(), patience / 2)
                    await taker.close_sessions(IDLE_SECONDS)
                    with suppress(StoreError):  # not in the store's thread, which may be the waiter
                        await asyncio.to_thread(orders.end_silent_workers, database, patience)
        finally:
            await taker.close_sessions(0)


class _OrderTaker:
    """A worker's Temporal activity: it claims each order, and answers it in its job's session."""

    def __init__(self, database: Database, equip: Equip, name: str) -> None:
        self._database, self._equip, self._name = database, equip, name
        self._sessions: dict[str, WorkerSession] = {}

    @activity.defn(name=ACTIVITY)
    async def take(self, order_id: str) -> str:
        info = activity.info()
        timeout = (info.heartbeat_timeout or timedelta()).total_seconds()
        beating = asyncio.create_task(_beat(timeout / 4))
        try:
            database = self._database
            if claimed := await database.ask(orders.claim_order, database, order_id, info.attempt):
                claim, request = claimed
                if result := await self._result(claim, request, timeout):
                    await database.ask(claim.finish, result.model_dump(mode="json"))
        except Exception as error:
            kind = type(error).__name__
            logger.warning("A question goes back to the queue. %s", masked(f"{kind}: {error}"))
            raise ApplicationError(kind) from None  # Temporal would keep the message
        finally:
            beating.cancel()
        return self._name

    async def close_sessions(self, idle_seconds: float) -> None:
        for token, session in list(self._sessions.items()):
            if not session.users and time.monotonic() - session.used_at >= idle_seconds:
                await self._sessions.pop(token).close()

    async def _result(
        self, claim: orders.Claim, request: object, timeout: float
    ) -> OrderResult | None:
        """None if the order has moved on."""
        try:
            order = WorkOrder.model_validate(request)
            session = self._sessions.setdefault(order.token, WorkerSession(self._database))
            session.users += 1
            try:
                limits = await session.open(claim.job, partial(self._brief, claim.job), self._equip)
                ledger = SharedLedger(limits, claim, timeout)
                return await cancel_when(ledger.keep_claim(), session.answer(order, ledger))
            finally:
                session.users, session.used_at = session.users - 1, time.monotonic()
        except StoreError:
            raise
        except AssayError as error:
            logger.warning("Run %s cannot go on here. %s", claim.job, error)
            return OrderResult(fault=StoredError.of(error))

    def _brief(self, job: str) -> JobBrief:
        try:
            return JobBrief.model_validate(orders.read_brief(self._database, job))
        except ValidationError:
            raise StoreError(f"Run {job} has ended, or is from another release.") from None


async def _beat(seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds)
        activity.heartbeat()
