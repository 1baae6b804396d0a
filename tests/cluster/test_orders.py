import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from assay import BudgetExhausted, StoreError
from assay.cluster.ledger import SharedLedger
from assay.core.usage import Charge, Usage
from assay.kernel.caps import ReplyLengths
from assay.kernel.ledger import Ask, Ledger
from assay.store import orders
from assay.store.database import open_database
from assay.store.deleting import delete_run
from assay.store.runs import RunHeader, open_run, take_over_job

JOB = RunHeader(id="job", meta={"name": "batch"}, limits={})
ASK = Ask(None, 10, 90, 0, ReplyLengths(), "exact")
CHEAP = Charge(Usage(calls=1), 15)


@pytest.fixture
def lease(location):
    with open_database(location) as database:
        lease, *_ = open_run(database, JOB, resume=False)
        orders.post_brief(lease, {}, Charge())
        yield lease


def claimed(lease, order, attempt=1):
    if attempt == 1:
        orders.place_order(lease, order, {})
    return orders.claim_order(lease.database, order, attempt)[0]


def ledger(claim, patience=60, **limits):
    return SharedLedger(Ledger(limits, Charge()), claim, patience)


def books(claim):
    seen = []
    claim.database.worker.submit(claim.reserve, lambda *both: seen.extend(both), 60).result()
    return [each.tokens for each in seen]


def test_only_the_latest_attempt_can_give_a_result(lease):
    slow, quick = claimed(lease, "a"), claimed(lease, "a", 2)
    assert orders.claim_order(lease.database, "a", 1) is None
    slow.finish({"by": "slow"})
    quick.finish({"by": "quick"})
    slow.finish({"by": "slow"})
    assert (slow.renew(), quick.renew()) == (False, True)
    assert orders.claim_order(lease.database, "a", 3) is None
    assert orders.collect_order(lease, "a") == (2, {"by": "quick"})
    assert orders.collect_order(lease, "a") is None


async def test_what_a_lost_worker_reserved_is_charged_once_and_at_its_worst(lease):
    slow = ledger(claimed(lease, "a"), tokens=1000)
    reservation = await slow.reserve(ASK)
    quick = claimed(lease, "a", 2)
    assert books(quick) == [100, 0]
    slow.settle(reservation, CHEAP)
    assert books(quick) == [100, 0]
    with pytest.raises(StoreError):
        await slow.reserve(ASK)
    assert books(quick) == [100, 0]


async def test_a_request_waits_for_another_worker_unless_that_has_gone_silent(lease):
    first, second = (ledger(claimed(lease, name), tokens=220) for name in "ab")
    reservation = await first.reserve(ASK)
    waiting = asyncio.create_task(second.reserve(ASK))
    assert not (await asyncio.wait([waiting], timeout=0.2))[0]
    first.settle(reservation, CHEAP)
    assert (await waiting).max_tokens == 90
    impatient = ledger(claimed(lease, "c"), patience=0.1, tokens=220)
    assert (await impatient.reserve(ASK._replace(wanted=500))).max_tokens == 220 - 15 - 100 - 10
    with pytest.raises(BudgetExhausted):
        await impatient.reserve(ASK)


async def test_a_cancelled_request_holds_nothing(lease):
    claim = claimed(lease, "a")
    for ticks in range(1, 6):
        asking = asyncio.create_task(ledger(claim, tokens=1000).reserve(ASK))
        await asyncio.sleep(ticks / 5000)
        asking.cancel()
        (made,) = await asyncio.gather(asking, return_exceptions=True)
        if not isinstance(made, BaseException):
            claim.settle(made.worst, Charge())
    assert books(claim) == [0, 0]


def test_racing_workers_get_exactly_the_budget(lease):
    def spend(claim):
        def grant(spent, held):
            return (True, Charge(tokens=15)) if spent.tokens + held.tokens + 15 <= 600 else None

        made = 0
        while claim.reserve(grant, 60):
            claim.settle(Charge(tokens=15), CHEAP)
            made += 1
        return made

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(spend, [claimed(lease, name) for name in "abcd"])) == 40


@pytest.mark.parametrize("how", ["resumed", "deleted"])
def test_a_job_that_is_resumed_or_deleted_withdraws_its_orders(lease, how):
    database, claim = lease.database, claimed(lease, "a")
    member, *_ = open_run(database, RunHeader(id="m", meta={}, limits={}, job="job"), resume=False)
    if how == "resumed":
        take_over_job(open_run(database, JOB, resume=True)[0])
    else:
        delete_run(database, "job")
    assert (claim.renew(), orders.read_brief(database, "job")) == (False, None)
    with pytest.raises(StoreError), member.transaction():
        pass
    with pytest.raises(StoreError):
        orders.place_order(lease, "b", {})


@pytest.mark.parametrize("location", ["postgresql"], indirect=True)
def test_a_worker_that_stalls_inside_a_transaction_is_cut_off(location, monkeypatch):
    monkeypatch.setenv("PGAPPNAME", orders.WORKER)
    with open_database(location) as database, ThreadPoolExecutor(1) as pool:
        lease, *_ = open_run(database, JOB, resume=False)

        def stall():
            with lease.transaction():
                taking = pool.submit(open_run, database, JOB, resume=True)
                for _ in range(100):
                    orders.end_silent_workers(database, 0.2)
                    if taking.done():
                        break
                    time.sleep(0.05)

        with pytest.raises(StoreError, match="cannot be used"):
            stall()
