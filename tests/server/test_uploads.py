"""Pictures and files in requests to the server."""

import base64
import urllib.request
from asyncio import to_thread
from pathlib import Path

import openai
import pytest
from PIL import Image
from sample_files import pdf, picture, text_file, words

from assay.testing import ScriptedModel


def url_of(name, media="image/png"):
    return f"data:{media};base64,{base64.b64encode(Path(name).read_bytes()).decode()}"


def image(url):
    return {"type": "image_url", "image_url": {"url": url, "detail": "high"}}


def user(*parts):
    return {"role": "user", "content": list(parts)}


async def test_each_turn_keeps_its_files_after_the_operators(client_of):
    model = ScriptedModel("ok")
    client = await client_of(model, files=[text_file("rules", "Be brief.")])
    Path("rules").unlink()
    Image.effect_noise((1200, 1200), 90).save("large.png")
    document = {
        "filename": "x/a.pdf",
        "file_data": url_of(pdf("a", words("Hi")), "application/pdf"),
    }
    messages = [
        user(image(url_of("large.png"))),
        {"role": "assistant", "content": "Noise."},
        user({"type": "text", "text": "And this?"}, {"type": "file", "file": document}),
    ]
    await client.chat.completions.create(model="single", messages=messages)
    first, _, last = model.requests[0].messages
    assert [each.data for each in first.attachments] == [Path("large.png").read_bytes()]
    assert (first.content, last.attachments) == ("See the attached.", ())
    assert last.content == (
        "The file rules:\nBe brief.\n[End of rules]\n\n"
        "The file a.pdf:\n[Page 1]\nHi\n[End of a.pdf]\n\nAnd this?"
    )


async def test_responses_takes_them_too_and_the_viewer_names_them_as_text(client_of):
    model = ScriptedModel("ok")
    client = await client_of(model)
    parts = (
        {"type": "input_image", "image_url": url_of(picture("a.png")), "detail": "auto"},
        {"type": "input_file", "filename": "<i>.txt", "file_data": "dG90YWw9Nw=="},
        {"type": "input_text", "text": "Total?"},
    )
    reply = await client.responses.create(model="single", input=[user(*parts)])
    (message,) = model.requests[0].messages
    assert ("total=7" in message.content, len(message.attachments)) == (True, 1)
    run = f"{str(client.base_url).removesuffix('/v1/')}/runs/{reply.id.removeprefix('resp_')}"
    for address in (run, f"{run}/steps/0"):
        with await to_thread(urllib.request.urlopen, address) as page:
            assert "&lt;i&gt;.txt" in page.read().decode()


async def test_what_cannot_be_sent_is_refused_and_nothing_is_fetched(client_of, server):
    model = ScriptedModel("ok", sees_images=False)
    client = await client_of(model)
    red = image(url_of(picture("a.png")))
    for message, cause in [
        (user(image(server.url)), "fetches no URL"),
        (user(image("a.png")), "fetches no URL"),
        (user({"type": "input_file", "file_url": server.url}), "fetches no URL"),
        (user({"type": "file", "file": {"file_id": "file-1"}}), "keeps no uploads"),
        (user(image("data:image/png;base64,*")), "not valid base64"),
        (user(image("data:image/png;base64,AAAA")), "not UTF-8 text, a PDF or a picture"),
        (user(red | {"type": "text", "text": "Hi"}), "no other content"),
        ({"role": "system", "content": [red]}, "Only a user"),
        (user(red), "cannot see"),
        ({"role": "user", "content": "x " * 2**20}, "at most 1,048,576 bytes"),
    ]:
        messages = [message, {"role": "user", "content": "Well?"}]
        with pytest.raises(openai.APIStatusError, match=cause) as refused:
            await client.chat.completions.create(model="single", messages=messages)
        assert refused.value.status_code in (400, 413)
    assert not model.requests + server.requests
