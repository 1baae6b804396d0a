"""The tries of one request: each is budgeted, recorded and sent.

This is the only retry layer. Every try reserves its own budget and is in the store before it is
sent, so a try that is lost still counts.
"""

import asyncio
import random
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from assay.core import errors
from assay.core.batch_api import batch_api_of, pricing_of
from assay.core.keys import masked_data
from assay.core.log import logger
from assay.core.model import Model, Reply, Request
from assay.core.reply_size import ReplyTooLarge
from assay.core.throttle import Throttle
from assay.core.usage import BYTES_PER_TOKEN, Charge, Tokens
from assay.kernel.batches.record import Entry
from assay.kernel.batches.trip import Unsettled
from assay.kernel.caps import LARGEST_CAP, cut_by_budget, smaller_cap
from assay.kernel.events import Retrying, StepStarted, TextWritten
from assay.kernel.files import as_sent
from assay.kernel.ledger import Ask, CountFirst, Reservation
from assay.kernel.replay import Slot
from assay.kernel.run import Run
from assay.kernel.scope import Scope
from assay.kernel.step import build_on_failures, emit, meter
from assay.kernel.transcript import error_data, reply_data, stored_request
from assay.kernel.watch import TimedOut, Watch
from assay.store.steps import BATCHED, Step, StepStatus, is_batched

FIRST_WAIT = 0.25
LONGEST_WAIT = 8.0
DEADLINE_IN_TRIES = 3
COUNT_SECONDS = 30
_jitter = random.Random()  # the script's own random numbers must not depend on retries


class Tries:
    """The tries of one request that has no result on record."""

    def __init__(
        self,
        scope: Scope,
        slot: Slot,
        model: Model,
        request: Request,
        tags: dict[str, str],
        timeout: float | None,
    ) -> None:
        self.scope, self.run, self.slot = scope, scope.run, slot
        self.model, self.request, self.tags = model, request, tags
        self.recorded = request  # it names its files, where the one that is sent holds them
        self.batch_api = batch_api_of(model) if self.run.options.provider_batch else None
        self.pricing = pricing_of(model, self.run.options.provider_batch)
        self.lengths = self.run.lengths[model.name]
        self.bound = 0
        self.bound_is: Literal["exact", "countable", "rough"] = "countable"
        self.throttle = model._throttle or Throttle()
        self.wanted = request.max_tokens
        cuts = [step.output["cap"] for step in slot.tries if step.status == "cut"]
        self.cut_at: int = max(cuts, default=0)
        self.lengths.add_cut(self.cut_at)
        self.largest = LARGEST_CAP
        self.faults = 0
        self.timeout = timeout or (model.timeout and DEADLINE_IN_TRIES * model.timeout)
        self.is_firm = timeout is not None
        self.deadline: float | None = None
        if self.batch_api:  # a batch has limits of its own, and takes up to a day
            self.tags, self.throttle, self.timeout = tags | BATCHED, Throttle(), None

    async def make(self) -> Step:
        """Try until there is a reply, or a failure that is final."""
        if self.batch_api:
            async with self.run.seat.away():
                return await self._until_final()
        if self.run.options.provider_batch:
            self.run.warn_once(f"{self.model.name} has no batch API, so it is asked as usual.")
        # In this order, so that requests queued for a narrow endpoint hold up no others.
        async with self.throttle.slot(), self.run.slots:
            return await self._until_final()

    async def _until_final(self) -> Step:
        try:
            self.request = await as_sent(self.run, self.model, self.recorded)
            self.bound = await self.model.input_bound(self.request)
            self.wanted = self.wanted or await self.model._default_cap(self.request)
            while True:
                step, wait = await self._try(await self._admit())
                if step.status in ("done", "failed"):
                    return step
                await asyncio.sleep(wait)
        except errors.RequestError as error:  # it could not even be sent
            step = self.run.journal.add(self.slot, "failed", self.tags, output=error_data(error))
            await self.run.journal.commit()
            return step

    async def _reserve(self) -> Reservation:
        most = self.bound + self.run.hidden_input[self.model.name]
        wish = self.wanted, self.cut_at, self.lengths, self.bound_is, bool(self.batch_api)
        least = min(self.model._least_cap(self.request), self.wanted or self.largest)
        try:
            return await self.run.ledger.reserve(
                Ask(self.pricing, most, *wish, self.largest, least)
            )
        except CountFirst:
            self.bound_is = "rough"
        with suppress(TimeoutError):
            async with asyncio.timeout(COUNT_SECONDS):
                if counted := await self.model._count_input(self.request):
                    self.bound, self.bound_is = counted, "exact"
        return await self._reserve()

    async def _admit(self) -> Reservation:
        """Wait for room in the budget and for a turn at the endpoint. The deadline stands still."""
        run, name, since = self.run, self.model.name, _now()
        if self.timeout and (pause := self.throttle.paused_for) > self.timeout:
            raise errors.RequestTimeout(f"{name} has asked callers to wait for {pause:.0f} s more.")
        reservation = await self._reserve()
        try:
            await self.throttle.turn(self._likely_input)
        except BaseException:
            run.ledger.settle(reservation, Charge())
            raise
        if self.timeout:
            self.deadline = (self.deadline or since + self.timeout) + _now() - since
        return reservation

    async def _try(self, reservation: Reservation) -> tuple[Step, float]:
        """Send the request once. Returns its record, and how long to wait before another try."""
        journal = self.run.journal
        request = replace(self.request, max_tokens=reservation.max_tokens)
        stored = stored_request(replace(request, messages=self.recorded.messages))
        step = journal.add(self.slot, "started", self.tags, input=stored, charge=reservation.worst)
        # What is recorded if this is cancelled, or raises, at each point below.
        status: StepStatus = "aborted"
        output: dict[str, Any] | None = None
        charge, wait = Charge(), 0.0
        try:
            if not self.batch_api:  # the desk waits for that, and holds its batch meanwhile
                await journal.commit()
            emit(self.scope, StepStarted, self.slot, self.tags)
            charge = reservation.worst
            with self.run.spans.chat(self.model, request) as span:
                reply = await self._send(request, step)
                charge = reservation.charge(reply)
                span.replied(reply, charge.usage.cost_usd)
            self._audit(reply, reservation)
            status, output = self._accept(reply, reservation.max_tokens)
        except Unsettled:  # its batch may yet answer, so it stays as a crash would leave it
            raise
        except ReplyTooLarge as error:  # it stays charged at its worst
            status, output = "failed", error_data(error)
        except errors.CutOff as error:  # the server gave neither the text nor its usage
            status, output = self._accept(Reply(error.text, None, "length"), reservation.max_tokens)
        except errors.AssayError as error:
            error.args = masked_data(tuple(map(str, error.args)))
            if not (isinstance(error, errors.TransientError) and error.lost):
                charge = Charge()
            output = error_data(error)
            if not isinstance(error, errors.RequestError):
                raise
            status, output, wait = self._after(error, reservation.max_tokens)
        finally:
            journal.finish(step, status, output, charge)
            self.run.ledger.settle(reservation, charge)
            meter(self.scope, metered(self.run, self.model, step))
        await journal.commit()
        return step, wait

    async def _send(self, request: Request, step: Step) -> Reply:
        """A deadline that the caller did not set stands still while the reply is being written."""
        if self.batch_api:
            entry = Entry(
                self.run.header.id, step.seq, request.max_tokens, self.wanted or self.largest
            )
            return await self.run.desk.reply(
                self.model, self.batch_api, request, entry, self.run.journal
            )
        show = self._show if self.run.options.listener and self.run.options.shows_text else None
        watch = Watch(self.model, self.deadline if self.is_firm else None, show)
        try:
            return await watch.reply_to(request)
        finally:
            if self.deadline and not self.is_firm:
                self.deadline += watch.writing_time

    @property
    def _likely_input(self) -> int:
        return self.bound if self.bound_is == "exact" else self.bound // BYTES_PER_TOKEN

    def _show(self, text: str, offset: int) -> None:
        emit(self.scope, TextWritten, self.slot, self.tags, text=text, offset=offset)

    def _audit(self, reply: Reply, reservation: Reservation) -> None:
        """Compare what a request used with what was expected of it."""
        run, name, tokens = self.run, self.model.name, reply.tokens
        if tokens is None:
            return
        self.throttle.correct(tokens.input + tokens.output - self._likely_input)
        if not run.ledger.caps_output:
            return
        if tokens.input > self.bound + run.hidden_input[name]:
            run.hidden_input[name] = tokens.input
            logger.warning("%s counts more input than was sent; reserving more.", name)
        if reservation.max_tokens and tokens.output > reservation.max_tokens:
            run.warn_once(f"{name} ignored its output cap, so the budget may not hold.")
        if "usd" in run.ledger.limits and (reply.cost_usd or 0) > (reservation.worst.usd or 0):
            run.warn_once(f"{name} charged more than its price, so the budget may not hold.")

    def _accept(self, reply: Reply, cap: int | None) -> tuple[StepStatus, dict[str, Any]]:
        output = reply_data(reply)
        if cap and cut_by_budget(reply, cap, self.wanted or self.largest):
            self.cut_at = cap
            self.lengths.add_cut(cap)
            return "cut", output | {"cap": cap}
        if reply.tokens:
            self.lengths.add(reply.tokens.output)
        build_on_failures(self.scope)
        return "done", output

    def _after(
        self, error: errors.RequestError, cap: int | None
    ) -> tuple[StepStatus, dict[str, Any], float]:
        """Decide between another try and giving up."""
        if cap and not self.wanted and (smaller := smaller_cap(error, cap)):
            self.largest = max(smaller, self.cut_at + 1)
            if self.largest < cap:
                return "aborted", error_data(error), 0.0
        if not isinstance(error, errors.TransientError):
            return "failed", error_data(error), 0.0
        self.faults += 1
        self.lengths.rate_limited |= error.busy
        backoff = min(FIRST_WAIT * 2 ** min(self.faults - 1, 10), LONGEST_WAIT)
        wait = error.retry_after + backoff * _jitter.uniform(0.5, 1)
        in_time = self.deadline is None or _now() + wait < self.deadline
        if in_time and (error.busy or error.retry_after):
            self.throttle.pause(error.retry_after or FIRST_WAIT)
        if in_time and self.faults <= self.run.options.retries:
            logger.info("%s Trying again in %.1f s.", error, wait)
            emit(self.scope, Retrying, self.slot, self.tags, reason=str(error), wait=wait)
            return "aborted", error_data(error), wait
        message = f"{error} Gave up after {self.faults} {'try' if self.faults == 1 else 'tries'}."
        if error.unreachable:
            raise errors.ProviderError(message) from None
        kind = errors.RequestTimeout if isinstance(error, TimedOut) else errors.RequestError
        return "failed", error_data(kind(message)), 0.0


def metered(run: Run, model: Model, step: Step) -> Charge:
    """What a try counts for in an outcome. Evidence must not depend on how each one was sent."""
    charge, usage, was_batched = step.charge, step.charge.usage, is_batched(step)
    prices = run.options.metered_prices
    as_batched = was_batched if prices == "paid" else prices == "batch"
    if as_batched == was_batched or not usage.cost_usd:
        return charge
    tokens = Tokens(usage.input_tokens, usage.output_tokens, usage.cached_tokens)
    paid, shown = pricing_of(model, was_batched), pricing_of(model, as_batched)
    if not (paid and shown and paid.cost(tokens)):
        return charge
    cost = usage.cost_usd * (shown.cost(tokens) / paid.cost(tokens))
    return replace(charge, usage=replace(usage, cost_usd=cost))


def _now() -> float:
    return asyncio.get_running_loop().time()
