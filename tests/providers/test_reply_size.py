import gzip
import itertools

import pytest
from formats import FORMATS
from loopback import Response, Stream, event
from native_formats import NATIVE_FORMATS

from assay import CutOff, Workflow, agent
from assay.testing import ScriptedModel

MB = 2**20


@pytest.fixture(params=[*FORMATS, *NATIVE_FORMATS], ids=lambda each: type(each).__name__)
def wire(request, server, monkeypatch):
    request.param.configure(server, monkeypatch)
    return request.param


async def refused(server, limit, max_tokens=100):
    """It is not tried again, and counts as a request that may have been billed in full."""
    run = Workflow(lambda: agent("q", max_tokens=max_tokens))
    with pytest.raises(CutOff, match=f"over the limit of {limit}"):
        await run.run()
    assert (len(server.requests), run.usage.lost_calls) == (1, 1)


async def test_a_body_with_no_end_is_given_up(wire, server):
    pieces = itertools.chain([b'{"text": "'], itertools.repeat(b"a" * MB))
    server.script(Stream(pieces, "application/json"))
    await refused(server, "32 MB")


async def test_a_body_that_says_that_it_is_too_long_is_not_read(wire, server):
    server.script(Response(b"{", headers={"Content-Length": 10**10}))
    await refused(server, "(32|128) MB", max_tokens=1000)


@pytest.mark.parametrize("wire", [FORMATS[0], NATIVE_FORMATS[0]], indirect=True)
async def test_a_body_counts_as_it_is_once_unpacked(wire, server):
    server.script(Response(gzip.compress(b" " * 40 * MB, 1), headers={"Content-Encoding": "gzip"}))
    await refused(server, "32 MB")


async def test_a_stream_with_no_end_is_given_up_at_the_limit_on_text(server):
    piece = event({"choices": [{"delta": {"content": "again " * 10_000}}]})
    server.script(Stream(itertools.repeat(piece)))
    await refused(server, "4,000,000 characters", max_tokens=1000)


async def test_a_whole_reply_that_is_too_long_is_refused_and_charged_as_the_server_counted_it():
    model = ScriptedModel(["a" * 4_000_001])
    run = Workflow(lambda: agent("q"), model=model)
    with pytest.raises(CutOff, match="over the limit"):
        await run.run()
    assert (len(model.requests), run.usage.calls, run.usage.lost_calls) == (1, 1, 0)
