"""A budget that is kept in the store, so that it holds across machines."""

import asyncio
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from assay.core.errors import StoreError
from assay.core.usage import Charge
from assay.kernel.ledger import Ask, Balance, Ledger, Reservation
from assay.store.orders import Claim

LOOK_AGAIN_SECONDS = 0.05
RENEW_SECONDS = 2.0


class SharedLedger(Ledger):
    """One claim's view of a job's budget. It queues with all others made from `local`."""

    def __init__(self, local: Ledger, claim: Claim, patience: float) -> None:
        super().__init__(local.limits, local.spent)
        self._turn, self._settled = local._turn, local._settled
        self._claim, self._patience = claim, patience
        self._fault: BaseException | None = None

    async def keep_claim(self) -> None:
        """Returns when the claim is lost."""
        while True:
            await asyncio.sleep(min(self._patience / 4, RENEW_SECONDS))
            with suppress(StoreError):  # the work itself reports a store that is away
                if not await self._claim.database.ask(self._claim.renew):
                    return

    def settle(self, reservation: Reservation, charge: Charge) -> None:
        if not self.limits:
            super().settle(reservation, charge)
            return
        self.spent += charge
        self._release(reservation, charge)
        self._settled.set()

    async def _take(self, ask: Ask) -> Reservation | None:
        if not self.limits:
            return await super()._take(ask)
        if self._fault:  # what it failed to release would be waited for
            raise self._fault

        def grant(spent: Charge, held: Charge) -> tuple[Reservation, Charge] | None:
            amounts = {unit: held.amount(unit) for unit in self.limits}
            balance = Balance(self.limits, spent, amounts, held.usage.lost_calls)
            reservation = balance.grant(ask, self._asking)
            return (reservation, reservation.worst) if reservation else None

        def undo(future: Future[Reservation | None]) -> None:
            if not future.cancelled() and not future.exception() and (made := future.result()):
                self._claim.settle(made.worst, Charge())

        worker = self._claim.database.worker
        taking = worker.submit(self._claim.reserve, grant, self._patience)
        try:
            return await asyncio.wrap_future(taking)
        except asyncio.CancelledError:
            worker.submit(undo, taking)
            raise

    async def _room(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(super()._room(), LOOK_AGAIN_SECONDS)

    def _release(self, reservation: Reservation, charge: Charge) -> None:
        def note(future: Future[Any]) -> None:
            self._fault = self._fault or future.exception()

        claim = self._claim
        claim.database.worker.submit(claim.settle, reservation.worst, charge).add_done_callback(
            note
        )
