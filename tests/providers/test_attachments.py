"""Pictures and PDFs in each provider's format: sent, counted, cached, batched and shrunk."""

import base64
import io
import json
from dataclasses import replace

import pytest
from formats import FORMATS, Chat, Ollama, OpenRouter, Responses
from loopback import Response, error
from native_formats import (
    NATIVE_FORMATS,
    Anthropic,
    Bedrock,
    Gemini,
    Vertex,
    opened,
    pdf,
    picture,
    question,
)
from PIL import Image

from assay import Endpoint, PromptTooLong, ProviderError, RequestError, UsageError
from assay.core.model import Message, Request, ToolCall, ToolSpec

PNG, JPEG, PDF = picture(), picture(colour="blue", kind="JPEG"), pdf()
TOOLS = (ToolSpec("census", "People.", {"type": "object", "properties": {}}),)


def named(wire):
    return type(wire).__name__


@pytest.fixture(params=[*FORMATS, *NATIVE_FORMATS], ids=named)
def wire(request, server, monkeypatch):
    request.param.configure(server, monkeypatch)
    server.script(request.param.says("ok"))
    return request.param


def seeing(wire, **more):
    """The wire's model, with settings that leave nothing to ask its server."""
    takes_pdfs = type(wire) not in (Ollama, Bedrock)
    settings = Endpoint(**{"sees_images": True, "reads_pdfs": takes_pdfs} | more)
    return opened(**{wire.model.partition(":")[0]: settings})


def last_parts(body):
    message = (body.get("messages") or body.get("input") or body["contents"])[-1]
    return message.get("parts") or message["content"]


def documented(wire, attachment):
    """The part that each provider's reference gives for an attachment."""
    kind, data = attachment.media_type, base64.b64encode(attachment.data).decode()
    url, is_pdf = f"data:{kind};base64,{data}", attachment.is_pdf
    file = {"filename": attachment.name, "file_data": url}
    if type(wire) is Responses:
        image = {"type": "input_image", "image_url": url, "detail": "auto"}
        return {"type": "input_file", **file} if is_pdf else image
    if type(wire) is Anthropic:
        source = {"type": "base64", "media_type": kind, "data": data}
        return {"type": "document" if is_pdf else "image", "source": source}
    if type(wire) is Bedrock:
        return {"image": {"format": kind.removeprefix("image/"), "source": {"bytes": data}}}
    if isinstance(wire, Gemini):
        data = base64.urlsafe_b64encode(attachment.data).decode()
        return {"inlineData": {"mimeType": kind, "data": data}}
    image = {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": file} if is_pdf else image


def same_parts(sent, expected):
    """Google reads a field's name in either case."""
    return json.loads(json.dumps(sent).replace("mime_type", "mimeType")) == expected


@pytest.mark.parametrize("cap", [100, 1000], ids=["whole", "streamed"])
async def test_pictures_go_before_the_text(wire, server, cap):
    async with seeing(wire) as model:
        reply = await model.complete(question("What is it?", PNG, JPEG, max_tokens=cap))
    (body,) = server.requests
    assert reply.text == "ok"
    assert bool(body.get("stream") or "stream" in server.paths[0].lower()) == (cap == 1000)
    if type(wire) is Ollama:
        assert list(map(base64.b64decode, body["messages"][0]["images"])) == [PNG.data, JPEG.data]
        assert wire.prompt(body) == "What is it?"
        return
    *pictures, text = last_parts(body)
    assert same_parts(pictures, [documented(wire, PNG), documented(wire, JPEG)])
    assert text["text"] == "What is it?"


async def test_a_pdf_is_sent_as_itself_or_refused_and_never_dropped(wire, server):
    async with seeing(wire, reads_pdfs=False) as model:
        with pytest.raises(ProviderError, match=r"cannot be sent invoice\.pdf as a PDF"):
            await model.complete(question("q", PDF))
    assert not server.requests
    if type(wire) in (Ollama, Bedrock):
        with pytest.raises(UsageError, match="Remove its reads_pdfs"):
            await seeing(wire, reads_pdfs=True).__aenter__()
        return
    async with seeing(wire) as model:
        await model.complete(question("", PDF))
    assert same_parts(last_parts(server.requests[0]), [documented(wire, PDF)])
    native = [{"id": "file-parser", "pdf": {"engine": "native"}}]
    assert server.requests[0].get("plugins") == (native if type(wire) is OpenRouter else None)


async def test_a_picture_stays_in_the_later_turns_of_a_tool_loop(wire, server):
    call = ToolCall("census", {}, "call_1")
    later = Message("assistant", "", (call,)), Message("tool", "7", answers=call)
    async with seeing(wire) as model:
        await model.complete(Request((*question("q", PNG).messages, *later), tools=TOOLS))
        with pytest.raises(RequestError, match="Only a user's message"):
            await model.complete(Request((Message("system", "q", attachments=(PNG,)),)))
    (body,) = server.requests
    assert json.dumps(body).count(PNG.as_base64()[:30]) == 1


async def test_an_error_that_quotes_the_request_shows_no_base64(wire, server):
    noise = picture((40, 40), "noise")
    server.script(
        wire.fails(400, f"bad input {noise.as_url()[:80]}...' in {noise.as_base64()} here")
    )
    async with seeing(wire) as model:
        with pytest.raises(RequestError, match=r"bad input.* in \.\.\. here") as caught:
            await model.complete(question("q", noise))
    assert noise.as_base64()[:10] not in str(caught.value)


@pytest.mark.parametrize("wire", [Chat(), Responses(), Anthropic()], ids=named, indirect=True)
async def test_a_batch_item_is_what_would_be_sent_directly(wire, server):
    request = question("q", picture((9000, 90)), PDF, max_tokens=100)
    async with seeing(wire) as model:
        item = await model._batch_api().item(request)
        await model.complete(request)
    assert len(last_parts(item.body)) == 3
    assert last_parts(item.body) == last_parts(server.requests[0])
    async with seeing(wire, sees_images=False) as model:
        with pytest.raises(ProviderError, match="cannot see pictures"):
            await model._batch_api().item(request)


COUNT = Response({"input_tokens": 900, "inputTokens": 900, "totalTokens": 900, "count": 900})


@pytest.mark.parametrize(
    "wire", [Chat(), Responses(), Anthropic(), Bedrock()], ids=named, indirect=True
)
async def test_a_provider_counts_the_pictures_too(wire, server):
    server.script(COUNT)
    async with seeing(wire) as model:
        assert 900 <= await model._count_input(question("q", PNG)) < 1100
    assert PNG.as_base64() in json.dumps(server.requests[0])


@pytest.mark.parametrize("wire", [Gemini(), Vertex()], ids=named, indirect=True)
async def test_gemini_counts_pdfs_and_pictures_are_bounded(wire, server):
    server.script(COUNT)
    async with opened() as model:
        assert 900 + 2240 < await model._count_input(question("q", PNG, PDF)) < 3500
    assert "application/pdf" in (sent := json.dumps(server.requests[0]))
    assert "image/png" not in sent


async def test_an_open_server_is_not_trusted_to_count_a_picture(server):
    server.script(COUNT)
    async with opened() as model:
        assert 900 + 8192 < await model._count_input(question("q", PNG)) < 9400


def sent_pictures(body):
    sources = [part.get("source") or part["image"]["source"] for part in last_parts(body)[:-1]]
    return [base64.b64decode(each.get("data") or each["bytes"]) for each in sources]


@pytest.mark.parametrize("wire", [Anthropic(), Bedrock()], ids=named, indirect=True)
async def test_a_picture_over_claudes_limits_is_shrunk_and_no_other(wire, server):
    wide, heavy = picture((9000, 900)), picture((1200, 1200), "noise")
    async with opened() as model:
        await model.complete(question("q", wide, heavy, PNG))
    sent = sent_pictures(server.requests[0])
    images = [Image.open(io.BytesIO(each)) for each in sent[:2]]
    assert [(i.format, i.size) for i in images] == [("PNG", (2576, 258)), ("JPEG", (1200, 1200))]
    assert len(sent[1]) < 3_750_000 < len(heavy.data)
    assert "jpeg" in json.dumps(last_parts(server.requests[0])[1])
    assert sent[2] == PNG.data


@pytest.mark.parametrize("wire", [Anthropic()], ids=named, indirect=True)
async def test_many_pictures_are_shrunk_to_fit_one_request(wire, server):
    async with seeing(wire) as model:
        await model.complete(question("q", *[picture((2400, 60))] * 21))
        await model.complete(question("q", *[picture((1000, 1000), "noise")] * 9))
    crowded, heavy = map(sent_pictures, server.requests)
    assert {Image.open(io.BytesIO(each)).size for each in crowded} == {(2000, 50)}
    assert len(heavy) == 9
    assert int(server.headers[1]["Content-Length"]) < 32_000_000


@pytest.mark.parametrize(
    ("wire", "attachments", "said"),
    [
        (Bedrock(), lambda: [PNG] * 21, "21 pictures, and .* takes 20"),
        (Anthropic(), lambda: [pdf(400), pdf(201)], "601 pages of PDF, and .* takes 600"),
        (Anthropic(), lambda: [pdf(size=25_000_000)], "25,000,000 bytes of pictures and PDFs"),
        (Gemini(), lambda: [pdf(1001)], "1,001 pages"),
        (Responses(), lambda: [pdf(size=26_000_000)] * 2, "52,000,000 bytes of PDF"),
    ],
    indirect=["wire"],
)
async def test_what_cannot_fit_fails_before_it_is_sent(wire, server, attachments, said):
    async with seeing(wire) as model:
        with pytest.raises(PromptTooLong, match=said):
            await model.complete(question("q", *attachments()))
    assert not server.requests


def test_a_picture_is_decoded_as_people_see_it():
    def decoded(image, **options):
        image.save(file := io.BytesIO(), "PNG", **options)
        return replace(PNG, data=file.getvalue()).decoded()

    (turned := Image.Exif())[0x0112] = 6
    assert decoded(Image.new("RGB", (4, 2)), exif=turned).size == (2, 4)
    assert decoded(Image.new("RGBA", (2, 2), (0, 0, 0, 0))).getpixel((0, 0)) == (255, 255, 255)
    assert decoded(Image.new("I;16", (2, 2), 257 * 100)).getpixel((0, 0)) == (100, 100, 100)
    with pytest.raises(RequestError, match=r"scan\.png is damaged"):
        replace(PNG, data=PNG.data[:200]).decoded()


@pytest.mark.parametrize("wire", [Anthropic()], ids=named, indirect=True)
async def test_a_shared_heading_is_cached_only_after_the_same_pictures(wire, server, monkeypatch):
    monkeypatch.setenv("ASSAY_CONTEXT_CACHE", "true")
    heading = "The manual says so. " * 300
    async with opened() as model:
        for number, each in enumerate([PNG, JPEG, JPEG, PNG]):
            await model.complete(question(f"{heading}\n\nq{number}", each))
    marks = [["cache_control" in part for part in last_parts(body)] for body in server.requests]
    assert marks == [[False, False], [False, False], [False, True, False], [False, False]]
    assert last_parts(server.requests[2])[0] == documented(wire, JPEG)


@pytest.mark.parametrize("wire", [OpenRouter()], ids=named, indirect=True)
async def test_openrouter_caches_a_tool_loop_with_its_pdf(wire, server, monkeypatch):
    monkeypatch.setenv("ASSAY_CONTEXT_CACHE", "true")
    async with seeing(wire) as model:
        await model.complete(question("q", pdf(3), tools=TOOLS))
    marked = {"type": "text", "text": "q", "cache_control": {"type": "ephemeral"}}
    assert last_parts(server.requests[0]) == [documented(wire, pdf(3)), marked]


@pytest.mark.parametrize("wire", [Gemini()], ids=named, indirect=True)
async def test_requests_that_share_a_gemini_cache_keep_their_pictures(wire, server, monkeypatch):
    monkeypatch.setenv("ASSAY_CONTEXT_CACHE", "true")
    server.script(Response({"name": "cachedContents/abc"}), wire.says("ok"))
    manual = Message("system", "The manual says so. " * 1000)
    async with opened() as model:
        for each in (PNG, JPEG):
            await model.complete(Request((manual, *question("q", each).messages)))
    made, *asked = server.requests
    assert "image/" not in json.dumps(made)
    assert [body["cachedContent"] for body in asked] == ["cachedContents/abc"] * 2
    sent = [last_parts(body)[0] for body in asked]
    assert same_parts(sent, [documented(wire, PNG), documented(wire, JPEG)])


async def test_a_cap_that_was_lowered_for_one_picture_is_not_for_another(server):
    full = (
        "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens "
        "(3000 in the messages, 2000 in the completion)."
    )
    server.script(error(400, full), "ok")
    async with opened(openai=Endpoint(sees_images=True)) as model:
        for each in (PNG, JPEG):
            await model.complete(question("q", each, max_tokens=2000))
    first, lowered, other = (body["max_tokens"] for body in server.requests)
    assert lowered < first == other
