"""What the store says of runs that are under way, in either database."""

import asyncio
from functools import partial

import pytest
from batch_servers import OpenAIBatches
from loopback import wait_until

import assay
from assay import (
    Memory,
    Model,
    Reply,
    RequestError,
    Tokens,
    ToolCall,
    Workflow,
    agent,
    parallel,
    tool,
)
from assay.kernel.cancelling import cancel_all
from assay.memory.browsing import listed_entries, matching_entries
from assay.store.database import open_database
from assay.store.run_state import find_state
from assay.store.runs import list_runs
from assay.store.step_lists import step_index
from assay.testing import ScriptedModel


class Slow(Model):
    """It refuses "no", and answers the rest once it may `go`."""

    name = "slow"

    def __init__(self):
        self.go, self.waiting = asyncio.Event(), asyncio.Queue()

    async def complete(self, request):
        if request.messages[-1].content == "no":
            raise RequestError("No.")
        self.waiting.put_nowait(request)
        await self.go.wait()
        return Reply("Answer: 2", Tokens(input=1, output=1))

    async def until_it_has(self, requests):
        for _ in range(requests):
            await self.waiting.get()


@pytest.fixture
def database(location):
    with open_database(location) as opened:
        yield opened


async def test_a_jobs_requests_are_in_flight_until_they_are_lost(database):
    model = Slow()

    def start(**more):
        rows = [{"question": f"{n} + {2 - n}?", "answer": 2} for n in range(3)]
        return asyncio.create_task(assay.compare(rows, ["single"], models=model, **more))

    def told():
        (job,) = list_runs(database, 5)
        members = [(it.usage.lost_calls, it.in_flight) for it in list_runs(database, 5, job.id)]
        return job.usage.lost_calls, job.in_flight, members

    first = start()
    await model.until_it_has(3)
    assert told() == (0, 3, [(0, 1)] * 3)
    await cancel_all(first)
    assert told() == (3, 0, [(1, 0)] * 3)
    second = start(resume_run_id=list_runs(database, 1)[0].id)
    await model.until_it_has(3)
    assert told() == (3, 3, [(1, 1)] * 3)
    model.go.set()
    await second
    assert told()[:2] == (3, 0)


async def test_requests_in_a_providers_batch_are_in_flight_while_their_job_waits(
    store, monkeypatch
):
    def told():
        with open_database(str(store)) as database:
            (job,) = list_runs(database, 5)
        return job.id, (job.status, job.usage.lost_calls, job.in_flight)

    def start(**more):
        rows = [{"question": f"{n} + {2 - n}?", "answer": 2} for n in range(3)]
        options = {"models": "openai:m", "provider_batch": True, **more}
        return asyncio.create_task(assay.compare(rows, ["single"], **options))

    with OpenAIBatches() as api:
        monkeypatch.setenv("OPENAI_BASE_URL", api.url)
        api.hold, first = True, start()
        await asyncio.to_thread(wait_until, lambda: sum(len(it.items) for it in api.batches) == 3)
        job, waiting = told()
        await cancel_all(first)
        second = start(resume_run_id=job)
        await asyncio.to_thread(wait_until, lambda: told()[1][0] == "running")
        waiting_again = told()[1]
        await cancel_all(second)
    assert waiting == waiting_again == ("running", 0, 3)


async def test_a_runs_steps_are_counted_by_how_they_stand(database):
    async def script():
        await parallel([partial(agent, "no")])
        await agent("wait")

    flow = Workflow(script, model=(model := Slow()))
    running = asyncio.create_task(flow.run())
    await model.until_it_has(1)
    before = find_state(database, flow.run_id[:6])
    index = step_index(database, flow.run_id, before.live_epoch)
    assert (index.every, index.running, index.failed) == ([0, 1, 2], [2], [0])
    await cancel_all(running)
    after = find_state(database, flow.run_id)
    index = step_index(database, flow.run_id, after.live_epoch)
    assert (index.running, index.failed, after.version == before.version) == ([], [0, 2], False)


async def test_a_tool_call_that_was_cancelled_is_not_running_while_its_run_goes_on(database):
    called = asyncio.Event()

    @tool(effect="read")
    async def watch() -> str:
        """Wait for ever."""
        called.set()
        return await asyncio.Future()

    async def script():
        user = asyncio.create_task(
            agent("a", model=ScriptedModel([ToolCall("watch")]), tools=[watch])
        )
        await called.wait()
        await cancel_all(user)
        await agent("wait")

    flow = Workflow(script, model=(model := Slow()))
    running = asyncio.create_task(flow.run())
    await model.until_it_has(1)
    index = step_index(database, flow.run_id, 1)
    await cancel_all(running)
    assert (index.running, index.failed) == ([2], [1])


async def test_entries_are_listed_and_searched_across_their_kinds(database):
    memory = Memory()
    await memory.add(["One.", "Two."])
    await memory.teach([{"question": f"Where is {n}?", "answer": f"Évora {n}"} for n in range(3)])
    counts = {"lesson": 0, "note": 2, "example": 3}
    listed = listed_entries(database, "default", counts, "", range(1, 3)).entries
    assert [each.text for each in listed] == ["One.", "Where is 2?\nAnswer: Évora 2"]
    found = matching_entries(database, "default", "éVORA where", "", range(2, 4))
    assert ([each.answer for each in found.entries], found.counts["example"]) == (["Évora 0"], 3)
