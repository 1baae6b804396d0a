"""One model request as a step: replayed if it is on record, else budgeted, sent and retried.

This is the only retry layer. Every try reserves its own budget and is in the store before it is
sent, so a try that is lost still counts.
"""

import asyncio
import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from assay.core import errors
from assay.core.model import Model, Reply, Request
from assay.core.usage import Charge
from assay.kernel.events import Retrying, StepStarted
from assay.kernel.ledger import Reservation
from assay.kernel.replay import Slot, digest_of
from assay.kernel.run import logger
from assay.kernel.scope import Scope, entered
from assay.kernel.step import announce, build_on_failures, claim, meter
from assay.store.steps import Step, StepStatus

T = TypeVar("T")

FIRST_WAIT = 0.25
LONGEST_WAIT = 8.0
DEADLINE_IN_TRIES = 3
_jitter = random.Random()  # the script's own random numbers must not depend on retries


async def ask(
    scope: Scope,
    model: Model,
    request: Request,
    read: Callable[[str], T],
    tags: dict[str, str],
    timeout: float | None,
) -> T:
    """What `read` makes of the model's reply. Raises `RequestError` if there is no usable one."""
    scope.run.ledger.check_priced(model)
    with scope.run.busy():
        slot = await claim(scope, "model", [model.name, _as_data(request), scope.seed])
        if request.seed is None and scope.seed is not None:
            request = replace(request, seed=int(digest_of(scope.seed, slot.key), 16) % 2**31)
        step = slot.result
        if step is None:
            with entered(None):  # tasks that the client library starts are not the script's
                step = await _Call(scope, slot, model, request, tags).make(timeout)
        elif "text" in step.output:
            build_on_failures(scope)
    announce(scope, step, replayed=slot.result is not None)
    try:
        return read(_text_of(step.output, model))
    except errors.RequestError:
        scope.failures.append(step)
        raise


def _text_of(output: dict[str, Any], model: Model) -> str:
    """Live and replayed outcomes both pass through here, so they cannot differ."""
    if "error" in output:
        raise getattr(errors, output["error"], errors.RequestError)(output["message"])
    text: str = output["text"]
    if output["finish"] == "length":
        raise errors.CutOff(
            f"The reply from {model.name} was cut off at its output cap, max_tokens.", text
        )
    if output["finish"] == "refused":
        raise errors.Refused(f"{model.name} or its content filter refused the request.", text)
    if not text.strip():
        raise errors.EmptyReply(f"The reply from {model.name} is empty.")
    return text


def _as_data(request: Request) -> dict[str, Any]:
    """Unset fields are left out, so a field added later does not change existing digests."""
    data = {
        "messages": [{"role": each.role, "content": each.content} for each in request.messages],
        "schema": request.schema,
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "top_p": request.top_p,
        "seed": request.seed,
    }
    return {name: value for name, value in data.items() if value is not None}


class _Call:
    """The tries of one request that has no result on record."""

    def __init__(
        self, scope: Scope, slot: Slot, model: Model, request: Request, tags: dict[str, str]
    ) -> None:
        self.scope, self.run, self.slot = scope, scope.run, slot
        self.model, self.request, self.tags = model, request, tags
        self.wanted = request.max_tokens or model.default_max_tokens
        cuts = [step.output["cap"] for step in slot.tries if step.status == "cut"]
        self.cut_at: int = max(cuts, default=0)
        self.faults = 0
        self.deadline: float | None = None

    async def make(self, timeout: float | None) -> Step:
        """Try until there is a reply, or a failure that is final."""
        run, name = self.run, self.model.name
        if timeout is None and self.model.timeout:
            timeout = DEADLINE_IN_TRIES * self.model.timeout
        async with run.slots:
            try:
                bound = await self.model.input_bound(self.request)
            except errors.RequestError as error:
                step = run.journal.add(self.slot, "failed", self.tags, output=_error_data(error))
                await run.journal.commit()
                return step
            while True:
                reservation = await run.ledger.reserve(
                    self.model,
                    bound + run.hidden_input[name],
                    self.wanted,
                    self.cut_at,
                    run.usual_cap[name],
                )
                if timeout and self.deadline is None:
                    self.deadline = _now() + timeout
                step, wait = await self._try(reservation, bound)
                if step.status in ("done", "failed"):
                    return step
                await asyncio.sleep(wait)

    async def _try(self, reservation: Reservation, bound: int) -> tuple[Step, float]:
        """Send the request once. Returns its record, and how long to wait before another try."""
        journal = self.run.journal
        request = replace(self.request, max_tokens=reservation.max_tokens)
        step = journal.add(
            self.slot, "started", self.tags, input=_as_data(request), charge=reservation.worst
        )
        # What is recorded if this is cancelled, or raises, at each point below.
        status: StepStatus = "aborted"
        output: dict[str, Any] | None = None
        charge, wait = Charge(), 0.0
        try:
            await journal.commit()
            self.run.emit(StepStarted("model", self.tags))
            charge = reservation.worst
            reply = await self._send(request)
            charge = reservation.charge(reply.tokens)
            status, output = self._accept(reply, reservation.max_tokens, bound)
        except errors.AssayError as error:
            if not (isinstance(error, errors.TransientError) and error.lost):
                charge = Charge()
            output = _error_data(error)
            if not isinstance(error, errors.RequestError):
                raise
            status, output, wait = self._after(error)
        finally:
            journal.finish(step, status, output, charge)
            self.run.ledger.settle(reservation, charge)
            meter(self.scope, charge)
        await journal.commit()
        return step, wait

    async def _send(self, request: Request) -> Reply:
        limits = [self.model.timeout, self.deadline and self.deadline - _now()]
        seconds = min((limit for limit in limits if limit is not None), default=None)
        try:
            async with asyncio.timeout(seconds) as timer:
                return await self.model.complete(request)
        except TimeoutError:
            if not timer.expired():
                raise
            message = f"{self.model.name} did not reply within {seconds:.3g} s."
            raise _TimedOut(message, lost=True) from None

    def _accept(
        self, reply: Reply, cap: int | None, bound: int
    ) -> tuple[StepStatus, dict[str, Any]]:
        run, name, tokens = self.run, self.model.name, reply.tokens
        if tokens and run.ledger.caps_output:
            if tokens.input > bound + run.hidden_input[name]:
                run.hidden_input[name] = tokens.input
                logger.warning("%s counts more input than was sent; reserving more.", name)
            if cap and tokens.output > cap:
                logger.warning("%s ignored its output cap, so the budget may not hold.", name)
        output: dict[str, Any] = {"text": reply.text, "finish": reply.finish}
        reached = cap is not None and (tokens is None or tokens.output >= cap)
        if reply.finish == "length" and cap and cap != self.wanted and reached:
            self.cut_at = cap
            return "cut", output | {"cap": cap}
        if self.cut_at and cap and reply.finish == "stop":
            run.usual_cap[name] = max(run.usual_cap[name], cap)
        build_on_failures(self.scope)
        return "done", output

    def _after(self, error: errors.RequestError) -> tuple[StepStatus, dict[str, Any], float]:
        """Decide between another try and giving up."""
        if not isinstance(error, errors.TransientError):
            return "failed", _error_data(error), 0.0
        self.faults += 1
        backoff = min(FIRST_WAIT * 2 ** min(self.faults - 1, 10), LONGEST_WAIT)
        wait = error.retry_after + backoff * _jitter.uniform(0.5, 1)
        in_time = self.deadline is None or _now() + wait < self.deadline
        if in_time and self.faults <= self.run.options.retries:
            logger.info("%s Trying again in %.1f s.", error, wait)
            self.run.emit(Retrying(self.tags, str(error), wait))
            return "aborted", _error_data(error), wait
        message = f"{error} Gave up after {self.faults} {'try' if self.faults == 1 else 'tries'}."
        if error.unreachable:
            raise errors.ProviderError(message) from None
        kind = errors.RequestTimeout if isinstance(error, _TimedOut) else errors.RequestError
        return "failed", _error_data(kind(message)), 0.0


class _TimedOut(errors.TransientError):
    pass


def _error_data(error: errors.AssayError) -> dict[str, Any]:
    public = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
    return {"error": public.__name__, "message": str(error)}


def _now() -> float:
    return asyncio.get_running_loop().time()
