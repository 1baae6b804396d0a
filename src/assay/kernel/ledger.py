"""The budget: reserve the worst case before a request, and settle at the real cost after it.

Spent plus reserved never exceeds a limit. A request that does not fit waits for those in flight,
because they usually cost less than they reserved. Only a request that is alone has its output cap
lowered, or is refused.
"""

import asyncio
import math
from dataclasses import dataclass
from typing import NamedTuple

from assay.core.errors import BudgetExhausted, UsageError
from assay.core.model import Model, Reply
from assay.core.usage import Charge, Limits, Pricing, Unit, Usage

# A crash forfeits the reservations in flight, so together they may hold only this share of the
# tokens or dollars that are left.
SHARE_AT_RISK = 0.5
# The cap of a request that has none is its part of that share, within these bounds.
SMALLEST_DEFAULT_CAP = 1024
LARGEST_DEFAULT_CAP = 4096
SMALLEST_USEFUL_CAP = 16


@dataclass(frozen=True, slots=True)
class Reservation:
    """Budget held for one request. It is charged `worst` if its real usage never becomes known."""

    max_tokens: int | None
    worst: Charge
    pricing: Pricing | None

    def charge(self, reply: Reply) -> Charge:
        """A cost that the server states beats one worked out from prices."""
        tokens, cost = reply.tokens, reply.cost_usd
        if tokens is None:
            unmetered = Usage(calls=1, unmetered_calls=1, cost_usd=cost)
            return Charge(unmetered, self.worst.tokens, self.worst.usd if cost is None else cost)
        if cost is None and self.pricing:
            cost = self.pricing.cost(tokens)
        usage = Usage(1, tokens.input, tokens.output, tokens.cached, cost)
        return Charge(usage, tokens.input + tokens.output, cost)


class Ask(NamedTuple):
    """A request for an output cap of `wanted`, or as near to it as fits.

    One that wants no cap is given one of at least `usual`. `cut_at` is a cap that has already
    proved too small.
    """

    model: Model
    input_bound: int
    wanted: int | None
    cut_at: int
    usual: int


class Balance(NamedTuple):
    """A budget at one moment. `held` is what the requests `in_flight` have reserved."""

    limits: Limits
    spent: Charge
    held: dict[Unit, float]
    in_flight: int

    def grant(self, ask: Ask, asking: int) -> Reservation | None:
        """None if the request has to wait. `asking` counts it, and the others that want room."""
        if (cap := self._cap(ask, asking)) is None:
            return None
        pricing = ask.model.pricing
        usd = pricing.ceiling(ask.input_bound, cap) if pricing else None
        worst = Charge(Usage(lost_calls=1), ask.input_bound + cap, usd)
        return Reservation(cap or None, worst, pricing)

    def _cap(self, ask: Ask, asking: int) -> int | None:
        """The output cap to send (0 for none), or None if the request has to wait."""
        model, input_bound, wanted, cut_at, usual = ask
        left = {unit: total - self.spent.amount(unit) for unit, total in self.limits.items()}

        def room(unit: Unit, amount: float) -> float:
            return _output_room(unit, amount, input_bound, model.pricing)

        cap = wanted or 0
        if wanted is None and left.keys() - {"calls"}:
            part = SHARE_AT_RISK / (self.in_flight + asking)
            even = min(room(unit, left[unit] * part) for unit in left if unit != "calls")
            cap = int(max(min(even, LARGEST_DEFAULT_CAP), SMALLEST_DEFAULT_CAP, usual, 4 * cut_at))
        if self.in_flight:
            fits = all(
                room(unit, amount * (1 if unit == "calls" else SHARE_AT_RISK) - self.held[unit])
                >= cap
                for unit, amount in left.items()
            )
            return cap if fits else None
        least = min(cap, max(SMALLEST_USEFUL_CAP, cut_at + 1))
        for unit, amount in left.items():
            if room(unit, amount) < least:
                raise self._exhausted(unit, input_bound, cut_at)
            cap = int(min(cap, room(unit, amount)))
        return cap

    def _exhausted(self, unit: Unit, input_bound: int, cut_at: int) -> BudgetExhausted:
        total, spent = self.limits[unit], self.spent.amount(unit)
        if unit == "usd":
            message = f"The budget of ${total:g} has run out: ${spent:.4g} is spent"
        else:
            units = unit.removesuffix("s" if total == 1 else "")
            message = f"The budget of {total:,.0f} {units} has run out: {spent:,.0f} spent"
        if lost := self.spent.usage.lost_calls:
            message += f", counting lost requests ({lost}) at their worst"
        if unit != "calls" and cut_at:
            message += f", and a reply was cut short at the {cut_at:,} tokens that it allowed"
        elif unit != "calls":
            message += f", and the next prompt may be as long as {input_bound:,} tokens"
        return BudgetExhausted(f"{message}. A resume needs a larger one.")


class Ledger:
    """A run's budget: its limits, what is spent, and what requests in flight have reserved."""

    def __init__(self, limits: Limits, spent: Charge) -> None:
        self.limits = limits
        self.spent = spent
        self._held: dict[Unit, float] = dict.fromkeys(limits, 0)
        self._in_flight = 0
        self._asking = 0
        self._turn = asyncio.Lock()
        self._settled = asyncio.Event()

    @property
    def caps_output(self) -> bool:
        return "tokens" in self.limits or "usd" in self.limits

    def check_priced(self, model: Model) -> None:
        if "usd" not in self.limits:
            return
        if model.pricing is None:
            raise UsageError(
                f"A budget in dollars needs a price for {model.name}, and none is known. Give one "
                "with prices= or under [prices] in assay.toml, or set the budget in tokens."
            )
        if self.spent.usd is None:
            raise UsageError(
                "This run has used a model with no known price, so its cost so far is unknown. "
                "Set its budget in tokens or calls."
            )

    async def reserve(self, ask: Ask) -> Reservation:
        self._asking += 1
        try:
            if self.caps_output and ask.wanted is None:
                await asyncio.sleep(0)  # let the rest of a fan-out ask, so that shares are even
            async with self._turn:
                while (reservation := await self._take(ask)) is None:
                    await self._room()
                return reservation
        finally:
            self._asking -= 1

    def settle(self, reservation: Reservation, charge: Charge) -> None:
        self._hold(reservation.worst, -1)
        self.spent += charge
        self._settled.set()

    async def _take(self, ask: Ask) -> Reservation | None:
        balance = Balance(self.limits, self.spent, self._held, self._in_flight)
        if reservation := balance.grant(ask, self._asking):
            self._hold(reservation.worst, 1)
        return reservation

    async def _room(self) -> None:
        self._settled.clear()
        await self._settled.wait()

    def _hold(self, worst: Charge, sign: int) -> None:
        self._in_flight += sign
        for unit, held in self._held.items():
            self._held[unit] = held + sign * worst.amount(unit)


def _output_room(unit: Unit, amount: float, input_bound: int, pricing: Pricing | None) -> float:
    """How many output tokens `amount` pays for, beside the input. Negative if not even that."""
    if unit == "calls":
        return math.inf if amount >= 1 else -1
    if unit == "tokens":
        return amount - input_bound
    assert pricing is not None  # `check_priced`
    fixed = pricing.ceiling(input_bound, 0)
    per_token = (pricing.ceiling(input_bound, 10**6) - fixed) / 10**6
    if per_token <= 0:
        return math.inf if amount >= fixed else -1
    return (amount - fixed) / per_token - 1e-6  # so that rounding cannot tip a sum over the limit
