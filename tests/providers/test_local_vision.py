"""Embedded vision models against transformers' own decoding, and SmolVLM on an invoice."""

import asyncio
import io
import json
import shutil
import threading
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from native_formats import pdf, picture, question
from PIL import Image, ImageDraw, ImageFont
from tiny_models import VISION_SOURCE, tiny_model, tiny_vision_model

from assay import Message, PromptTooLong, ProviderError, Request, RequestError
from assay.core.stream import ReplyStream
from assay.providers.local.model import LocalModel

pytestmark = pytest.mark.embedded

RED, BLUE, TALL = (
    picture((60, 40), "red"),
    picture((60, 40), "blue"),
    picture((30, 90), "noise", "JPEG"),
)


@pytest.fixture(autouse=True)
def plain_processor(monkeypatch, torch, transformers):
    """It gets float32, as transformers' own loading does."""
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    @cache
    def made(kind="Idefics3"):
        name = tiny_vision_model(tmp_path_factory.mktemp(kind), kind)
        return LocalModel(name.removeprefix("local:"))

    return made


@cache
def reference(name):
    from transformers import AutoModelForImageTextToText, AutoProcessor

    folder = name.removeprefix("local:")
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype="float32")
    return AutoProcessor.from_pretrained(folder), model


def generate(name, text, pictures, cap):
    """The length of the prompt, and what transformers writes after it."""
    processor, model = reference(name)
    parts = [{"type": "image", "image": Image.open(io.BytesIO(each.data))} for each in pictures]
    chat = [{"role": "user", "content": [*parts, {"type": "text", "text": text}]}]
    inputs = processor.apply_chat_template(
        chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
    )
    length = inputs["input_ids"].shape[1]
    written = model.generate(**inputs, max_new_tokens=cap)[0, length:]
    return length, processor.tokenizer.decode(written, True, clean_up_tokenization_spaces=False)


@contextmanager
def watching(on_call):
    """Calls `on_call` with the name of each module's class as it is about to run."""
    import torch

    def hook(module, inputs):
        on_call(type(module).__name__)

    with torch.nn.modules.module.register_module_forward_pre_hook(hook):
        yield


@pytest.mark.parametrize("kind", ["Idefics3", "Llava", "Gemma3"])
async def test_greedy_replies_are_transformers_own_whatever_came_before(tiny, kind):
    model, texts = tiny(kind), []
    assert await model._sees_images()
    asked = [("q", [RED]), ("q", [BLUE]), ("q", [BLUE]), ("Why?", [RED]), ("q", [TALL, RED])]
    for text, pictures in asked + [("q", [])] * (kind != "Gemma3"):
        request = question(text, *pictures, max_tokens=10)
        reply = await model.complete(request)
        length, written = generate(model.name, text, pictures, 10)
        assert reply.text.strip() == written.strip()
        assert reply.tokens.input == length == await model.input_bound(request)
        texts.append(reply.text)
    assert texts[0] != texts[1]  # though their prompts have the same tokens


async def test_a_vote_encodes_its_picture_and_reads_its_prompt_once(tiny):
    model, green, calls = tiny(), picture((60, 40), "green"), []
    samples = [question("q", green, max_tokens=5, temperature=2, seed=n) for n in range(4)]
    with watching(calls.append):
        replies = await asyncio.gather(*map(model.complete, samples))
        assert calls.count("Idefics3Model") == 1 + 4 * 4
        await model.complete(question("Another question.", green, max_tokens=1))
        again = [await model.complete(each) for each in reversed(samples)]
    assert calls.count("Idefics3VisionTransformer") == 1
    assert len({each.text for each in replies}) == 4
    assert again == replies[::-1]


async def test_instructions_that_a_template_would_drop_go_before_the_question(tiny):
    model = tiny("Llava")
    messages = Message("system", "Be brief."), *question("q", RED).messages
    reply = await model.complete(Request(messages, max_tokens=5))
    assert reply == await model.complete(question("Be brief.\n\nq", RED, max_tokens=5))


@pytest.mark.parametrize("pictures", [[], [RED]])
async def test_a_placeholder_in_the_text_is_only_text(tiny, pictures):
    plain = await tiny().input_bound(question("a", *pictures))
    reply = await tiny().complete(question("a <image>", *pictures, max_tokens=1))
    assert plain + 3 <= reply.tokens.input < plain + 10


async def test_what_cannot_be_read_fails_alone_and_clearly(tiny):
    model = tiny()
    with pytest.raises(PromptTooLong, match=r"The prompt has 5\d\d tokens, and .* reads 512"):
        await model.complete(question("a " * 480, RED))
    with pytest.raises(PromptTooLong, match=r"The first \d+ of the prompt's 500 pictures"):
        await model.input_bound(question("q", *[RED] * 500))
    with pytest.raises(RequestError, match=r"scan\.png is damaged"):
        await model.complete(question("q", replace(RED, data=b"not a picture")))
    with pytest.raises(ProviderError, match=r"invoice\.pdf as a PDF"):
        await model.complete(question("q", pdf()))
    assert not await model._reads_pdfs()
    assert (await model.complete(question("q", RED, max_tokens=1))).tokens.output == 1


async def test_cancelling_stops_in_the_middle_of_a_picture(tiny):
    model, calls = tiny(), []
    request = question("q", picture((60, 40), "yellow"), max_tokens=3)
    encoding, cancelled = threading.Event(), threading.Event()

    def pause(name):
        calls.append(name)
        if name == "Idefics3EncoderLayer":
            encoding.set()
            cancelled.wait(60)

    with watching(pause):
        task = asyncio.create_task(model.complete(request))
        await asyncio.to_thread(encoding.wait, 60)
        task.cancel()
        await asyncio.wait([task])
        cancelled.set()
        await model.complete(question("q", max_tokens=1))
    assert calls.count("Idefics3EncoderLayer") == 1
    written = generate(model.name, "q", request.attachments, 3)[1]
    assert (await model.complete(request)).text.strip() == written.strip()


async def test_a_text_model_says_that_it_cannot_see_without_its_weights(tmp_path):
    model = LocalModel(tiny_model(tmp_path / "text").removeprefix("local:"))
    (tmp_path / "text" / "model.safetensors").unlink()
    assert not await model._sees_images()
    with pytest.raises(ProviderError, match=r"cannot see pictures, such as scan\.png"):
        await model.input_bound(question("q", RED))
    with pytest.raises(ProviderError, match="cannot be loaded: there is no folder"):
        await LocalModel(str(tmp_path / "absent"))._sees_images()


def invoice(total):
    image = Image.new("RGB", (512, 512), "white")
    text = f"INVOICE\n\nFrom: Acme Tools\n\nTotal due: ${total}"
    ImageDraw.Draw(image).text((30, 30), text, "black", ImageFont.load_default(40))
    image.save(file := io.BytesIO(), "PNG")
    return replace(RED, data=file.getvalue(), sizes=(image.size,))


class Collected(ReplyStream):
    watched, text = True, ""

    def write(self, text):
        self.text += text


async def test_smolvlm_reads_an_invoice(tmp_path):
    """It is told to look at the picture whole, and not in 16 more tiles."""
    from huggingface_hub import snapshot_download

    files = snapshot_download(VISION_SOURCE, allow_patterns=["*.json", "*.safetensors"])
    folder = shutil.copytree(
        files, tmp_path / "m", copy_function=lambda a, b: Path(b).symlink_to(a)
    )
    settings = json.loads((path := folder / "preprocessor_config.json").read_text())
    path.unlink()
    path.write_text(json.dumps(settings | {"do_image_splitting": False}))
    model, shown = LocalModel(str(folder)), Collected()

    asked = question("What is the total due?", invoice(665), max_tokens=12, logprobs=True)
    reply = await model._stream(asked, shown)
    assert "665" in reply.text
    assert reply.text == reply.text.strip() == shown.text
    assert "".join(each.token for each in reply.logprobs) == reply.text
    kinds = {"enum": ["letter", "invoice", "photo"]}
    label = await model.complete(
        question("What kind of document is it?", invoice(665), schema=kinds)
    )
    assert label.text == '"invoice"'
    shape = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}
    asked = question("Give the total as JSON.", invoice(912), max_tokens=20)
    record = await model.complete(replace(asked, schema=shape | {"additionalProperties": False}))
    assert json.loads(record.text) == {"total": 912}
