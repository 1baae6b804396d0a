"""Which models see pictures and read PDFs, and what a budget reserves for those."""

import asyncio
from dataclasses import replace

import pytest
from formats import Ollama, OpenRouter
from loopback import Response, completion, error
from native_formats import Anthropic, Bedrock, Gemini, opened, pdf, picture, question

from assay import Endpoint, Model, ProviderError, RequestError, UsageError
from assay.core.errors import TransientError
from assay.runtime.connections import addresses
from assay.runtime.settings import Settings

PNG = picture()


@pytest.fixture
def keys(server, monkeypatch):
    """Every provider at the loopback server."""
    for wire in (OpenRouter(), Ollama(), Anthropic(), Gemini(), Bedrock()):
        wire.configure(server, monkeypatch)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "key")
    server.script(error(404))


async def takes(name, **endpoints):
    async with opened(name, **endpoints) as model:
        return await model._sees_images(), await model._reads_pdfs()


@pytest.mark.parametrize(
    ("name", "images", "pdfs"),
    [
        ("openai:gpt-4o-mini", True, False),  # behind a proxy
        ("openai:gpt-3.5-turbo", False, False),
        ("openai:o3-mini", False, False),
        ("openai:openai/gpt-oss-120b", False, False),
        ("openai:deepseek-chat", False, False),
        ("openai:meta-llama/Llama-3.2-11B-Vision-Instruct", True, False),
        ("azure:gpt-4o", True, False),
        ("anthropic:claude-haiku-4-5", True, True),
        ("anthropic:glm-5", True, False),
        ("google:", True, True),
        (Bedrock.model, True, False),
        ("bedrock:us.amazon.nova-micro-v1:0", False, False),
        ("bedrock:us.meta.llama3-3-70b-instruct-v1:0", False, False),
        ("bedrock:us.meta.llama3-2-11b-instruct-v1:0", True, False),
    ],
)
async def test_a_name_tells_if_the_server_does_not(keys, name, images, pdfs):
    assert await takes(name) == (images, pdfs)


async def test_openai_itself_reads_pdfs(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    assert await takes("openai:gpt-6-luna") == await takes("openai-responses:o3") == (True, True)
    assert await takes("openai:gpt-4-turbo") == (True, False)


def openrouter(*inputs):
    return {"data": {"architecture": {"input_modalities": ["text", *inputs]}}}


@pytest.mark.parametrize(
    ("name", "path", "said", "expected"),
    [
        ("ollama:m", "/api/show", {"capabilities": ["completion"]}, (False, False)),
        ("ollama:gpt-4o", "/api/show", {"capabilities": ["completion"]}, (False, False)),
        ("ollama:gpt-oss", "/api/show", {"capabilities": ["vision"]}, (True, False)),
        ("ollama:m", "/api/show", {"model_info": {"llama.block_count": 3}}, (False, False)),
        ("openai:m", "/api/show", {"capabilities": ["completion"]}, (False, False)),
        ("openai:m", "/props", {"modalities": {"vision": False}}, (False, False)),
        ("openai:m", "/props", {"modalities": {"vision": True}}, (True, False)),
        ("openai:m", "/model_info", {"has_image_understanding": False}, (False, False)),
        ("openrouter:a/b:free", "/v1/models/a/b/endpoints", openrouter(), (False, False)),
        ("openrouter:a/b", "/a/b/endpoints", openrouter("image"), (True, False)),
        ("openrouter:openai/gpt-5", "/endpoints", openrouter("image", "file"), (True, True)),
    ],
)
async def test_a_server_that_can_tell_is_asked_once(keys, server, name, path, said, expected):
    server.pages[path] = Response(said)
    server.respond = lambda body: Response(said) if server.paths[-1].endswith(path) else error(404)
    async with opened(name) as model:
        answers = await asyncio.gather(model._sees_images(), model._reads_pdfs())
        assert tuple(answers) == expected
        if not expected[0]:
            with pytest.raises(ProviderError, match=r"cannot see pictures, such as scan\.png"):
                await model.complete(question("q", PNG))
    assert sum(each.endswith(path) for each in server.paths + server.fetched) == 1
    assert not any("messages" in body for body in server.requests)


async def test_no_picture_is_sent_until_a_busy_ollama_has_said(keys, server):
    server.script(error(503), error(503), Response({"capabilities": ["completion"]}))
    async with opened("ollama:m") as model:
        assert await model._sees_images()
        with pytest.raises(TransientError):
            await model.complete(question("q", PNG))
        with pytest.raises(ProviderError, match="cannot see"):
            await model.complete(question("q", PNG))
    assert server.requests == [{"model": "m"}] * 3


async def test_text_alone_asks_the_server_nothing_more(server):
    async with opened() as model:
        await model.complete(question())
    assert (len(server.requests), server.fetched) == (1, [])


async def test_an_endpoints_settings_have_the_last_word(server):
    lab = Endpoint(url=server.url, sees_images=True, reads_pdfs=True)
    assert await takes("lab:gpt-oss", lab=lab) == (True, True)
    blind = Endpoint(url=server.url, sees_images=False)
    assert await takes("lab:gpt-4o", lab=blind) == (False, False)
    assert not server.requests + server.fetched
    assert addresses(Settings(endpoints={"lab": lab})) != addresses(
        Settings(endpoints={"lab": blind})
    )
    with pytest.raises(UsageError, match="reads_pdfs is true or false"):
        Endpoint(reads_pdfs="no")


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
        (500, "this model is missing data required for image input"),
        (400, "Multimodal data provided, but model does not support multimodal requests."),
        (404, "No endpoints found that support image input"),
        (400, "Invalid content type. image_url is only supported by certain models."),
        (400, "Qwen/Qwen3-8B is not a multimodal model"),
        (400, "messages[0]: unknown variant `image_url`, expected `text`"),
        (400, "Model does not support images. Please use a model that does."),
    ],
)
async def test_a_refusal_of_pictures_is_final_and_says_so(server, status, said):
    server.script(error(status, said))
    async with opened("openai:gpt-4o") as model:
        with pytest.raises(ProviderError, match="gpt-4o cannot see pictures"):
            await model.complete(question("q", PNG, schema={"type": "object"}))
    assert len(server.requests) == 1


async def test_bedrocks_refusal_of_pictures_is_final_too(keys, server):
    server.script(Bedrock().fails(400, "This model doesn't support the image content block."))
    async with opened("bedrock:mistral.mistral-large-2407-v1:0") as model:
        with pytest.raises(ProviderError, match="cannot see pictures"):
            await model.complete(question("q", PNG))


async def test_one_bad_picture_fails_only_its_request(server):
    server.script(error(400, "We do not support image/bmp. You uploaded an unsupported image."))
    async with opened("openai:gpt-4o") as model:
        with pytest.raises(RequestError, match="rejected the request"):
            await model.complete(question("q", PNG))


def reading(server, tokens):
    reply = completion("It is a cat.", usage=(tokens, 5))
    server.respond = lambda body: reply if "messages" in body else error(404)


@pytest.mark.parametrize("name", ["openai:test", "openai:gpt-4o"], ids=["unknown", "an alias"])
async def test_a_reply_that_cannot_have_read_the_picture_is_charged_and_not_used(server, name):
    reading(server, 30)
    async with opened(name) as model:
        with pytest.raises(TransientError, match="read only 30 tokens") as caught:
            await model.complete(question("What is it?", PNG))
        assert caught.value.lost
        assert not await model._sees_images()
        with pytest.raises(ProviderError, match=r"cannot see pictures.*sees_images = true"):
            await model.complete(question("What is it?", PNG))
        assert (await model.complete(question())).text == "It is a cat."
    assert sum("messages" in body for body in server.requests) == 2


async def test_a_server_that_says_that_its_model_sees_need_not_count_pictures(server):
    reading(server, 30)
    server.pages["/props"] = Response({"modalities": {"vision": True}})
    async with opened() as model:
        assert (await model.complete(question("What is it?", PNG))).text == "It is a cat."


async def test_a_server_in_anthropics_format_is_checked_in_the_same_way(keys, server):
    reply = Anthropic().says("It is a cat.")
    reply.body["usage"] = {"input_tokens": 30, "output_tokens": 5}
    server.script(reply)
    async with opened("anthropic:glm-5") as model:
        with pytest.raises(TransientError, match="cannot see pictures"):
            await model.complete(question("What is it?", PNG))


@pytest.mark.parametrize(("tokens", "warnings"), [(520, 1), (1200, 0)])
async def test_a_count_that_text_could_explain_brings_one_warning(server, caplog, tokens, warnings):
    reading(server, tokens)
    async with opened() as model:
        for _ in range(2):
            await model.complete(question("word " * 500, PNG))
    assert caplog.text.count("may be ignoring pictures") == warnings


async def reserved(name, attachment):
    async with opened(name) as model:
        plain = await model.input_bound(question())
        return await model.input_bound(question("q", attachment)) - plain


@pytest.mark.parametrize(
    ("name", "size", "published"),
    [
        ("openai:gpt-4o", (1024, 1024), 765),
        ("openai:gpt-4o", (2048, 4096), 1105),
        ("openai:gpt-4o-mini", (1024, 1024), 2833 + 4 * 5667),
        ("openrouter:openai/gpt-4o-mini", (2048, 768), 2833 + 8 * 5667),
        ("azure:invoices", (1024, 1024), 2833 + 4 * 5667),
        ("openai:gpt-5", (512, 512), 210),
        ("openai:gpt-4.1-mini", (1024, 1024), 1659),
        ("openai:gpt-4.1-nano", (1024, 1024), 2520),
        ("openai:o4-mini", (1024, 1024), 1762),
        ("openai-responses:gpt-6-astra", (4000, 3000), 14_100),
        ("anthropic:claude-haiku-4-5", (1000, 1000), 1334),
        (Bedrock.model, (4000, 3000), 1600),
        ("anthropic:claude-sonnet-4-20250514", (4000, 3000), 1600),
        ("anthropic:claude-opus-4-7", (4000, 3000), 4784),
        ("openrouter:anthropic/claude-sonnet-5.5", (2356, 1530), 4678),
        ("google:gemini-3.5-flash", (4000, 3000), 2240),
        ("google:gemini-2.5-flash", (4000, 3000), 24 * 258),
        ("ollama:llama3.2-vision", (1120, 1120), 6404),
        ("openai:Qwen/Qwen2.5-VL-7B-Instruct", (4000, 3000), 143 * 107),
    ],
)
async def test_a_picture_reserves_a_little_over_its_published_cost(keys, name, size, published):
    bound = await reserved(name, replace(PNG, sizes=(size,), data=bytes(500_000)))
    assert published <= bound <= published * 1.4 + 40


async def test_a_pdf_reserves_its_text_and_a_picture_of_each_page(keys):
    assert 3000 + 1568 <= await reserved("anthropic:claude-haiku-4-5", pdf(size=10**6)) < 5000
    dense = await reserved("openai:gpt-4o-mini", pdf(2, text_bytes=20_000))
    assert 0 <= dense - 20_000 - 2 * (2833 + 6 * 5667) < 100


async def test_a_model_of_ones_own_reserves_for_pictures_too():
    class Own(Model):
        async def complete(self, request): ...

    assert 8192 < await Own().input_bound(question("q", PNG)) < 8400
