import asyncio
import json

import openai
import pydantic
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from served import ASK, Writer

from assay import ProviderError

EVENT = pydantic.TypeAdapter(ResponseStreamEvent)


class Sum(pydantic.BaseModel):
    total: int


async def events_of(client, on_start=lambda: None):
    """The events as they are on the wire, each checked against the client's own types."""
    create = client.responses.with_streaming_response.create
    async with create(model="single", input=ASK, stream=True) as response:
        on_start()
        lines = [each async for each in response.iter_lines()]
    events = [json.loads(each[6:]) for each in lines if each.startswith("data: ")]
    assert [it["type"] for it in events] == [it[7:] for it in lines if it.startswith("event: ")]
    assert [it["sequence_number"] for it in events] == list(range(len(events)))
    return list(map(EVENT.validate_python, events))


async def test_a_response_has_the_answer_its_usage_and_an_id_for_feedback(client_of):
    client = await client_of(model := Writer(["Answer: 42"]))
    got = await client.responses.create(
        model="vote",
        input="6 x 7?",
        instructions="Be brief.",
        max_output_tokens=50,
        extra_body={"assay": {"type": "math"}},
    )
    assert Response.model_validate(got.to_dict()).status == "completed"
    assert (got.output_text, got.usage.total_tokens) == ("Answer: 42", 45)
    assert (got.assay["short_answer"], got.assay["calls"]) == ("42", 3)
    assert (model.requests[0].messages[0].content, model.requests[0].max_tokens) == (
        "Be brief.",
        50,
    )
    for name in (got.id, got.output[0].id):
        said = await client.post("/feedback", body={"run_id": name, "answer": "41"}, cast_to=object)
        assert said["correct"] is False


@pytest.mark.parametrize("finish", ["stop", "length"])
async def test_earlier_output_can_be_sent_back_whole_or_by_reference(client_of, finish):
    client = await client_of(model := Writer(["42\n"], finish=finish))
    (item,) = (await client.responses.create(model="single", input=ASK)).output
    thought = {"type": "reasoning", "id": "rs_1", "summary": []}
    then = {"role": "user", "content": [{"type": "input_text", "text": "Twice that?"}]}
    for earlier in (item, {"type": "item_reference", "id": item.id}, {"id": item.id}):
        await client.responses.create(model="single", input=[*ASK, thought, earlier, then])
        assert [(each.role, each.content) for each in model.requests[-1].messages] == [
            ("user", "What is 6 x 7?"),
            ("assistant", "42"),
            ("user", "Twice that?"),
        ]
    with pytest.raises(openai.BadRequestError, match="twice"):
        await client.responses.create(model="single", input=[{"id": item.id}] * 2 + ASK)


async def test_a_typed_response_is_repaired_or_is_an_error(client_of):
    client = await client_of(Writer(["no"], ['{"total": "many"}'], ['{"total": 42}']))
    with pytest.raises(openai.InternalServerError, match="met the response_format"):
        await client.responses.parse(model="single", input=ASK, text_format=Sum)
    typed = await client.responses.parse(model="auto", input=ASK, text_format=Sum)
    assert (typed.output_parsed.total, typed.assay["status"]) == (42, "verified")
    again = [*ASK, *(each.model_dump(warnings=False) for each in typed.output), *ASK]
    async with client.responses.stream(model="auto", input=again, text_format=Sum) as stream:
        assert (await stream.get_final_response()).output_parsed.total == 42


async def test_a_stream_has_the_events_of_one_message(client_of):
    events = await events_of(await client_of(Writer(["42"])))
    assert [each.type.removeprefix("response.") for each in events] == [
        *("created", "in_progress", "output_item.added", "content_part.added"),
        *("output_text.delta", "output_text.done", "content_part.done", "output_item.done"),
        "completed",
    ]
    assert (events[-1].response.id, events[-1].response.output_text) == (
        events[0].response.id,
        "42",
    )


@pytest.mark.parametrize(
    ("finish", "reason"), [("length", "max_output_tokens"), ("refused", "content_filter")]
)
async def test_an_unfinished_reply_is_an_incomplete_response(client_of, finish, reason):
    client = await client_of(Writer(["It is"], finish=finish))
    last = (await events_of(client))[-1]
    assert last.type == "response.incomplete"
    for got in (last.response, await client.responses.create(model="single", input=ASK)):
        assert (got.status, got.incomplete_details.reason) == ("incomplete", reason)
        assert (got.output_text, got.assay["status"]) == ("It is", "failed")


async def test_a_failure_in_a_stream_is_an_error_and_a_failed_response(client_of):
    model = Writer(["It is", fail := asyncio.Event(), ProviderError("No credit.")])
    *_, error, last = await events_of(await client_of(model), on_start=fail.set)
    assert (error.type, error.code, error.message) == ("error", "upstream_error", "No credit.")
    assert (last.response.status, last.response.error.message) == ("failed", "No credit.")


async def test_what_needs_a_conversation_or_tools_or_lacks_its_picture_is_refused(client_of):
    client = await client_of(model := Writer(["42"]))
    for fields, reason in [
        ({"previous_response_id": "resp_1"}, "send the earlier messages"),
        ({"conversation": "conv_1"}, "send the earlier messages"),
        ({"prompt": {"id": "p"}}, "no templates"),
        ({"background": True}, "fetched later"),
        ({"tool_choice": {"type": "web_search_preview"}}, "caller's tools"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}, *ASK]}, "no item 'msg_1'"),
        ({"input": [*ASK, {"type": "function_call_output"}]}, "only messages"),
        ({"input": [{"role": "user", "content": [{"type": "input_image"}]}]}, "image_url"),
        ({"input": []}, "last message"),
    ]:
        with pytest.raises(openai.BadRequestError, match=reason):
            await client.responses.create(**{"model": "single", "input": ASK} | fields)
    assert not model.requests
