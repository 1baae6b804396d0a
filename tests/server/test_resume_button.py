"""Resuming a run from its page, in headless Chromium."""

import asyncio
import re
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from browsing import HURRY, NARROW, ask, assert_fits, edit_store, latest_run
from loopback import error, wait_until
from playwright.sync_api import expect

import assay
from assay.kernel.cancelling import cancel_all
from assay.runtime.launch import Launch
from assay.server import http
from assay.server.service import SolveService
from assay.solving.options import SolveOptions
from assay.store.tables import runs, steps
from assay.testing import ScriptedModel


def test_a_run_asked_here_goes_on_under_a_later_servers_budget(view, server, cli):
    page = view("--budget-calls", "2")
    page.goto(f"/runs/{(run := ask(page, 'vote:n=4,stop=fixed'))}")
    expect(page.locator("#stop-reason")).to_contain_text("The budget ran out")
    expect(page.locator("#resume")).to_contain_text("start the server with a larger one")
    assert re.search(f"/runs/{run} .* press Resume", cli("runs", "resume", run).stderr)

    (page := view("--budget-calls", "9", **NARROW)).goto(f"/runs/{run}")
    expect(page.locator("#resume")).to_contain_text("budget of 9 calls")
    assert_fits(page)
    named = {"strategy": "mine.py:f", "budget_calls": 50}
    assert page.request.post(f"/runs/{run}/resume", data=named).status == 400
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#clusters td.number")).to_have_text(["4 of 4"])
    expect(page.locator("#head")).to_contain_text("a budget of 9 calls")
    expect(page.locator("#resume")).to_have_count(0)
    assert len(server.requests) == 4
    assert page.request.post(f"/runs/{run}/resume", data={}).status == 409


def test_only_what_the_server_offers_and_was_asked_here_is_resumed(view, server, cli):
    page, go = view(), threading.Event()
    server.respond = lambda body: error(401, "Bad key.")
    here = ask(page, "single")
    wait_until(lambda: latest_run().status == "stopped")
    body = {"model": "single", "messages": [{"role": "user", "content": "Why?"}]}
    page.request.post("/v1/chat/completions", data=body)
    by_api = latest_run().id
    cli("solve", "--strategy", "single", "How?")
    for other in (by_api, latest_run().id):
        assert page.request.post(f"/runs/{other}/resume", data={}).status == 409
    assert "Send the request again" in cli("runs", "resume", by_api).stderr

    server.respond = lambda body: go.wait() and "Answer: 42"
    statuses = [page.request.post(f"/runs/{here}/resume", data={}).status for _ in range(2)]
    go.set()
    assert statuses == [200, 409]
    page.goto(f"/runs/{here}")
    expect(page.locator("#answer")).to_have_text("Answer: 42")

    Path("mine.py").write_text("open('ran', 'w')")
    meta = {"name": "solve", "assay.served": {"question": "Q?", "strategy": "mine.py:f"}}
    edit_store(runs.update().values(status="interrupted", verdict=None, meta=meta))
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#resume output")).to_contain_text("no strategy or policy 'mine.py:f'")
    assert not Path("ran").exists()


@contextmanager
def serving(**options):
    """A server in this process, so that its tools can be functions. Gives its address."""
    ready, done = Future(), threading.Event()

    async def serve():
        service = SolveService(SolveOptions.of(**options), {}, Launch.of({}))
        task = asyncio.create_task(http.serve(service, "127.0.0.1", 0, 4, 4, ready.set_result))
        await asyncio.to_thread(done.wait)
        await cancel_all(task)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, serve())
        try:
            yield ready.result(60)
        finally:
            done.set()


def test_a_tool_call_in_doubt_waits_for_the_readers_decision(browser):
    paid = []

    @assay.tool(effect="unsafe")
    def pay() -> str:
        """Pay the bill."""
        paid.append(1)
        return "paid"

    model = ScriptedModel([assay.ToolCall("pay"), "Answer: 42", "Answer: 42"])
    with serving(models=model, tools=[pay]) as home, browser.new_page(base_url=home) as page:
        page.add_init_script(HURRY)
        page.goto(f"/runs/{ask(page, 'agentic')}")
        expect(page.locator("#answer")).to_be_visible()
        as_if_killed = {"status": "started", "output": None, "finished_at": None}
        edit_store(steps.update().where(steps.c.kind == "tool").values(as_if_killed))
        edit_store(runs.update().values(status="interrupted", verdict=None))
        expect(page.locator(".faulty .chip")).to_have_text("interrupted")
        page.get_by_role("button", name="Resume").click()
        expect(page.locator("#run-error")).to_contain_text("may already have taken effect")
        page.get_by_role("button", name="Resume, and skip that call").click()
        expect(page.locator("#answer")).to_have_text("Answer: 42")
    assert paid == [1]
