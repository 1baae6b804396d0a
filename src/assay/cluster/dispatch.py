"""The job's side: hand each trial to a worker, and wait for its result."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from assay.cluster.ledger import SharedLedger
from assay.cluster.order import JobBrief, OrderedFile, OrderResult, WorkOrder
from assay.cluster.temporal import MAX_ATTEMPTS, QUEUE, Delivery, connect
from assay.core.errors import GO_ON, StoreError, UsageError
from assay.core.keys import masked
from assay.core.own_text import OwnText
from assay.core.usage import Charge
from assay.data.question import Question, own_text
from assay.jobs.job import Job
from assay.jobs.method import Method
from assay.jobs.trial import Trial, failed_trial, stands, stored_trial
from assay.learning.memory import Memory
from assay.solving.options import described
from assay.store import orders
from assay.store.files import keep_files
from assay.store.runs import charge_of, withdraw_orders

IN_HAND = 256  # questions with workers or waiting for one, unless the concurrency is higher
QUIET_SECONDS = 3
MAX_RECONNECTIONS = 30

_PASSING = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.UNKNOWN,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.RESOURCE_EXHAUSTED,
)


@asynccontextmanager
async def dispatching(address: str, setup: dict[str, Any], job: Job) -> AsyncIterator[None]:
    client, run, database = await connect(address), job.run, job.database
    brief = JobBrief(
        token=secrets.token_hex(8),
        name=run.header.meta["name"],
        limits=run.ledger.limits,
        trusts_old_replies=run.options.trusts_old_replies,
        setup=setup,
    )
    posted = brief.model_dump(mode="json")
    claim = await database.ask(orders.post_brief, run.lease, posted, run.ledger.spent)
    run.ledger = ledger = SharedLedger(run.ledger, claim, job.settings.worker_timeout)
    dispatcher = Dispatcher(job, client, brief.token)
    job.dispatch = dispatcher.answer
    job.width = max(job.width, IN_HAND)
    chores = [
        asyncio.create_task(each) for each in (ledger.keep_claim(), dispatcher.mind_the_wait())
    ]
    try:
        yield
    finally:
        for each in chores:
            each.cancel()
        with suppress(StoreError):  # the next start withdraws them too
            await asyncio.shield(database.ask(withdraw_orders, run.lease))


class Dispatcher:
    """Sends a job's trials to workers as orders, and collects their results."""

    def __init__(self, job: Job, client: Client, token: str) -> None:
        self._job, self._client, self._token = job, client, token
        self._ask, self._lease = job.database.ask, job.run.lease
        self._out = 0
        self._heard = self._withdrawn = False

    async def answer(
        self, method: Method, key: Any, identity: str, question: Question, changes: dict[str, Any]
    ) -> Trial | None:
        job, member = self._job, self._job.member_id(key)
        known, before = await self._ask(self._on_record, member, identity)
        if known and stands(method.options):
            return known
        if job.halted:
            return None
        asked = self._order(method, key, identity, question, changes)
        if files := method.problem(question).draft.files:
            await self._ask(keep_files, self._lease, files)
            asked.version, asked.files = 2, [OrderedFile(**each.identity) for each in files]
        if (own := own_text(question)) != OwnText(question.question):
            asked.version, asked.own_text = 3, own
        order = asked.model_dump(mode="json")
        await self._ask(orders.place_order, self._lease, order_id := secrets.token_hex(12), order)
        worker = await self._deliver(order_id)
        collected = await self._ask(orders.collect_order, self._lease, order_id)
        if collected is None:
            return None
        attempts, stored = collected
        if not attempts:
            raise UsageError(
                f"{f'The worker {worker}' if worker else 'A worker'} cannot find its question in "
                f"the store. Give every worker the ASSAY_STORE that leads to {job.database.name}."
            )
        after = await self._ask(charge_of, job.database, member)
        job.run.ledger.spent += after - before
        if stored is None:
            why = f"Workers failed {MAX_ATTEMPTS} times on this question. See their logs."
            return failed_trial(member, after.usage, why)
        result = OrderResult.model_validate(stored)
        if result.fault:
            raise result.fault.as_error(f"On the worker {worker}: {{}} {GO_ON}")
        if result.halted:
            job.halt(result.halted.as_error())
        if job.halted and not self._withdrawn:
            self._withdrawn = True
            await self._ask(orders.withdraw_unclaimed, self._lease)
        return result.trial

    async def mind_the_wait(self) -> None:
        job, address = self._job, self._client.service_client.config.target_host
        while True:
            await asyncio.sleep(QUIET_SECONDS)
            try:
                self._heard |= await self._ask(orders.any_claimed, job.database, job.run.header.id)
            except StoreError:
                job.run.warn_once(f"Waiting for the store at {job.database.name}.")
            else:
                if self._out and not self._heard:
                    start = f"assay worker --temporal {address}"
                    job.run.warn_once(f"Waiting for a worker. To start one: {start}")

    def _on_record(self, member: str, identity: str) -> tuple[Trial | None, Charge]:
        database = self._job.database
        return stored_trial(database, member, identity), charge_of(database, member)

    async def _deliver(self, order_id: str) -> str | None:
        """The worker that ended it, or None if none could."""
        run, failures = self._job.run, 0
        self._out += 1
        try:
            while True:
                try:
                    return await self._client.execute_workflow(
                        Delivery.run,
                        args=[order_id, self._job.settings.worker_timeout],
                        id=f"assay-{run.header.id}-{order_id}",
                        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                        task_queue=QUEUE,
                    )
                except RPCError as error:
                    failures += 1
                    if error.status not in _PASSING or failures > MAX_RECONNECTIONS:
                        cause = masked(error.message).rstrip(".")
                        raise UsageError(f"Temporal failed: {cause}. {GO_ON}") from None
                    run.warn_once("Waiting for Temporal.")
                    await asyncio.sleep(QUIET_SECONDS)
        except WorkflowFailureError:
            return None
        finally:
            self._out, self._heard = self._out - 1, True

    def _order(
        self, method: Method, key: Any, identity: str, question: Question, changes: dict[str, Any]
    ) -> WorkOrder:
        memory = method.options.memory
        check: Any = question.verifier  # a row can bring only asserts
        return WorkOrder(
            token=self._token,
            key=key,
            identity=identity,
            strategy=str(method.options.strategy.text),
            models=described(method.options.models) or None,
            memory=(memory.namespace, memory.frozen) if isinstance(memory, Memory) else str(memory),
            toolless=method.toolless,
            changes=changes,
            question=question.question,
            kind=question.kind,
            criteria=question.criteria,
            tests=check and check.identity[1:],
            own_tools=bool(question.tools),
        )
