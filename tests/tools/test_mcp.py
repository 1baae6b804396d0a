import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from loopback import wait_until

import assay
from assay import ToolCall, Workflow, agent, parallel
from assay.testing import ScriptedModel
from assay.tools import mcp_server

SHOP = [sys.executable, Path(__file__).parent.parent / "mcp_shop.py"]


def caller(*calls):
    """A model that makes these calls, and answers with their results."""

    def reply(request):
        results = [each.content for each in request.messages if each.role == "tool"]
        return "|".join(results) if results else list(calls)

    return ScriptedModel(reply)


def use(server, model, **options):
    return Workflow(lambda: agent("q", tools=[server], **options), model=model).run()


async def test_a_stdio_server_serves_the_whole_run_and_ends_with_it(monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "hunter2")
    model = caller(
        ToolCall("about"),
        ToolCall("about", {"variable": "SOME_TOKEN"}),
        ToolCall("about", {"variable": "GIVEN"}),
        ToolCall("stock", {"item": "nails"}),
        ToolCall("stock", {"item": "glue"}),
    )

    def branch():
        return agent("q", tools=[mcp_server(SHOP, env={"GIVEN": "yes"})])

    first, second = await Workflow(lambda: parallel([branch] * 2), model=model).run()
    pid, *results, failure = first.split("|")
    assert (first, results) == (second, ["unset", "yes", "120"])
    assert failure.startswith("Error: ")
    assert model.requests[0].tools[0].description == "How many of an item there are."
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)


async def test_an_http_server_can_be_narrowed_and_prefixed():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    url, model = f"http://127.0.0.1:{port}/mcp", caller(ToolCall("shop_stock", {"item": "nails"}))
    with subprocess.Popen([*SHOP, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(listening)
            narrowed = mcp_server(url, only=["stock"], prefix="shop_")
            assert await use(narrowed, model, agent_type="Explore") == "120"
            assert [spec.name for spec in model.requests[0].tools] == ["shop_stock"]
            with pytest.raises(assay.UsageError, match="cannot have discard"):
                await use(mcp_server(url), model, agent_type="Explore")
            with pytest.raises(assay.UsageError, match=r"no tool stok\. It has stock"):
                await use(mcp_server(url, only=["stok"]), model)
        finally:
            process.kill()


async def test_a_server_that_dies_stops_the_run_and_a_resume_reopens_it():
    model = caller(ToolCall("crash"), ToolCall("stock", {"item": "nails"}))
    run = Workflow(lambda: agent("q", tools=[mcp_server(SHOP)]), model=model)
    with pytest.raises(assay.ProviderError, match="has stopped"):
        await run.run()
    crash, stock = (await run.run()).split("|")
    assert (crash.startswith("Error: The server gave no result"), stock) == (True, "120")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["no-such-server"], "no-such-server cannot be used"),
        ([sys.executable, "-c", "exit('bad config')"], "last words: bad config"),
        (["sleep", "60"], "no answer in 2 s"),
    ],
)
async def test_a_server_that_cannot_start_is_named_before_any_request(command, message):
    with pytest.raises(assay.UsageError, match=message):
        await use(mcp_server(command, timeout=2), model := caller())
    assert not model.requests
