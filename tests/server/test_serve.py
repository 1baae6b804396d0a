import json
import sys
from pathlib import Path

import openai
import pydantic
import pytest
from loopback import completion, error, wait_until
from quiz import number_in
from served import ASK, JSON

import assay
from assay import Memory, agent
from assay.testing import ScriptedModel


def test_the_official_client_gets_answers_plain_streamed_and_typed(serve, server):
    served = serve(fork=False)
    assert {"auto", "vote"} <= {each.id for each in served.client.models.list()}
    assert served.client.models.retrieve("vote").id == "vote"
    voted = served.chat(
        model="vote", store=False, messages=ASK, extra_body={"assay": {"type": "math"}}
    )
    assert (voted.choices[0].message.content, voted.choices[0].finish_reason) == (
        "Answer: 42",
        "stop",
    )
    assert (voted.assay["status"], voted.assay["confidence"], voted.assay["calls"]) == (
        "answered",
        1,
        3,
    )
    one = served.chat(model="single", messages=ASK, temperature=0, top_p=0.5, n=1)
    assert voted.usage.total_tokens == 3 * one.usage.total_tokens > 0
    assert (server.requests[-1]["temperature"], server.requests[-1]["top_p"]) == (0, 0.5)

    turns = [{"role": "system", "content": "Be brief."}, *ASK, one.choices[0].message]
    turns.append({"role": "user", "content": [{"type": "text", "text": "And twice that?"}]})
    *chunks, last = served.chat(
        model="single", messages=turns, stream=True, stream_options={"include_usage": True}
    )
    assert "".join(each.choices[0].delta.content or "" for each in chunks) == "Answer: 42"
    assert (chunks[-1].assay["status"], last.usage) == ("answered", one.usage)
    assert [(each["role"], each["content"]) for each in server.requests[-1]["messages"]] == [
        ("system", "Be brief."),
        ("user", "What is 6 x 7?"),
        ("assistant", "Answer: 42"),
        ("user", "And twice that?"),
    ]

    class Sum(pydantic.BaseModel):
        total: int

    with pytest.raises(openai.InternalServerError, match="met the response_format"):
        served.client.chat.completions.parse(model="single", messages=ASK, response_format=Sum)
    replies = iter(['{"total": "many"}', '{"total": 42}'])
    server.respond = lambda body: next(replies)
    typed = served.client.chat.completions.parse(model="auto", messages=ASK, response_format=Sum)
    assert (typed.choices[0].message.parsed.total, typed.assay["status"]) == (42, "verified")

    said = json.dumps({"run_id": voted.id, "answer": "41"})
    learned = json.load(served.send(said, path="/v1/feedback").getresponse())
    assert (learned["correct"], bool(learned["lesson"])) == (False, True)


def test_what_is_unsupported_or_not_configured_is_refused_before_a_call(serve, server):
    served, image = serve(), [{"role": "user", "content": [{"type": "image_url"}]}]
    for body, expected in [
        ({"model": "gpt-4o"}, (404, "model_not_found")),
        ({"model": "policy.toml"}, (404, "model_not_found")),
        ({"model": "single@openai:other"}, (404, "model_not_found")),
        ({"model": "reflection:frame_model=openai:other"}, (400, "invalid_request")),
        ({"model": "tree:synthesizer_model=local:./folder"}, (400, "invalid_request")),
        ({"model": "agentic"}, (400, "invalid_request")),
        ({"model": "vote:n=0", "stream": True}, (400, "invalid_request")),
        ({"n": 2}, (400, "unsupported_parameter")),
        ({"tool_choice": "required"}, (400, "unsupported_parameter")),
        ({"assay": {"check": "true"}}, (400, "unsupported_parameter")),
        ({"messages": image}, (400, "invalid_request")),
        ({"messages": [{"role": "assistant", "content": "x"}]}, (400, "invalid_request")),
        ("{", (400, "invalid_request")),
        ("[" * 100_000, (400, "invalid_request")),
    ]:
        assert served.refusal(body) == expected, body
    assert served.refusal("", JSON | {"content-length": "40000000"}) == (413, "body_too_large")
    assert served.refusal(path="/v1/embeddings") == (404, "unknown_route")
    assert served.refusal({}, {"content-type": "text/plain"}) == (415, "not_json")
    assert served.refusal({}, JSON | {"origin": "http://elsewhere.test"}) == (403, "cross_origin")
    assert served.refusal({}, JSON | {"host": "elsewhere.test"}) == (403, "unknown_host")
    assert not server.requests


def test_a_key_guards_all_but_health_and_other_addresses_need_one(serve, cli, monkeypatch):
    assert "set ASSAY_SERVER_KEY" in cli("serve", "--host", "0.0.0.0").stderr
    monkeypatch.setenv("ASSAY_SERVER_KEY", "sesame-1234")
    served = serve()
    assert served.refusal({}, JSON | {"authorization": "Bearer no"}) == (401, "invalid_api_key")
    assert served.refusal(path="/v1/models") == (401, "invalid_api_key")
    assert served.send(path="/health").getresponse().status == 200
    assert served.chat(model="single", messages=ASK).assay["status"] == "answered"
    assert "Cannot listen" in cli("serve", "--port", str(served.port)).stderr


def test_a_request_stays_within_the_operators_limits(serve, server):
    served = serve("--budget-calls", "4", "--max-tokens", "50")
    found = served.chat(model="vote:n=100,stop=fixed", messages=ASK, max_tokens=9000)
    assert (found.assay["stop_reason"], len(server.requests)) == ("budget", 4)
    assert {
        each.get("max_tokens") or each["max_completion_tokens"] for each in server.requests
    } == {50}


def test_a_cut_off_reply_is_a_reply_and_a_providers_failure_is_not_retried(serve, server):
    served = serve()
    server.respond = lambda body: completion("The answer", finish="length")
    cut = served.chat(model="single", messages=ASK)
    assert (cut.choices[0].message.content, cut.choices[0].finish_reason) == (
        "The answer",
        "length",
    )
    assert cut.usage.total_tokens > 0
    server.respond = lambda body: error(401)
    with pytest.raises(openai.InternalServerError) as raised:
        served.chat(model="single", messages=ASK)
    assert (raised.value.code, len(server.requests)) == ("upstream_error", 2)


async def test_a_callers_schema_teaches_memory_nothing(serve, server):
    served = serve("--memory", "on")
    server.script("no", "{}")
    found = served.chat(model="auto", messages=ASK, response_format={"type": "json_object"})
    status = await Memory().status()
    assert (found.assay["status"], status["lessons"], status["types"]) == ("verified", 0, {})


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_queue_refuses_and_a_hang_up_cancels_the_run(serve, server, cli, stream):
    served = serve("--max-runs", "1", "--max-queue", "0")
    server.respond = lambda body: server.hang()
    first = served.send({"stream": stream})
    wait_until(lambda: server.requests)
    assert served.refusal({}) == (429, "queue_full")
    if stream:
        assert first.getresponse().readline() == b": working\n"
    first.close()
    wait_until(
        lambda: json.loads(cli("runs", "list", "--json").stdout)[0]["status"] == "interrupted"
    )
    server.respond = lambda body: "ok"
    assert served.chat(model="single", messages=ASK).choices[0].message.content == "ok"


def test_a_policy_is_offered_by_name_and_its_promise_is_guarded(serve, server):
    server.respond = lambda body: f"Answer: {number_in(body['messages'][-1]['content'])}"
    data = [assay.Question(f"Item {n}?", str(n)) for n in range(32)]
    found = assay.tune_sync(data, models="openai:tuned", kind="math", max_error=0.1, samples=1)
    found.policy.save("sums.toml")
    served, ask = serve("--policy", "sums.toml"), [{"role": "user", "content": "Item 99?"}]
    reply = served.chat(model="sums", messages=ask)
    assert (reply.assay["calibrated"], server.requests[-1]["model"]) == (True, "tuned")
    for change in ({"temperature": 0}, {"messages": [{"role": "system", "content": "Hi."}, *ask]}):
        with pytest.raises(openai.BadRequestError, match="void"):
            served.chat(**{"model": "sums", "messages": ask} | change)


def test_a_policy_asks_with_its_template(serve, server):
    server.respond = lambda body: f"Answer: {number_in(body['messages'][-1]['content'])}"
    rows = [{"what": "Item", "n": n, "answer": n} for n in range(32)]
    how = {"prompt": "{what} {n}?", "models": "openai:tuned", "max_error": 0.1, "samples": 1}
    assay.tune_sync(rows, **how).policy.save("p.toml")
    served, row = serve("--policy", "p.toml"), '{"what": "Item", "n": 99}'
    reply = served.chat(model="p", messages=[{"role": "user", "content": row}])
    assert reply.choices[0].message.content == "Answer: 99"
    with pytest.raises(openai.BadRequestError, match="several columns"):
        served.chat(model="p", messages=[{"role": "user", "content": "Item 99?"}])


async def test_mcp_offers_solve_and_memory(server):
    server.respond = lambda body: "Answer: 42"
    await Memory().add([{"title": "Returns", "text": "Returns are free for 30 days."}])
    Path("assay.toml").write_text(
        f'store = "store.db"\nembedder = "none"\nmodel = "lab:m"\n'
        f'[endpoints.lab]\nurl = "{server.url}"'
    )
    calls = [
        assay.ToolCall("solve", {"question": "6 x 7?", "type": "math"}),
        assay.ToolCall("search_memory", {"query": "free returns"}),
        assay.ToolCall("solve", {"question": "q", "strategy": "nothing"}),
    ]
    model, tools = (
        ScriptedModel([calls, "done"]),
        assay.tools.mcp_server([sys.executable, "-m", "assay", "mcp"]),
    )
    await assay.Workflow(lambda: agent("Go.", model=model, tools=[tools])).run()
    solved, found, refused = (each.content for each in model.requests[1].messages[-3:])
    assert (json.loads(solved)["short_answer"], json.loads(solved)["calls"]) == ("42", 3)
    assert json.loads(found)["hits"][0]["title"] == "Returns"
    assert "Choose from auto" in refused


def test_a_caller_gets_a_label_or_a_record_voted_by_field(serve, server):
    served = serve()
    server.respond = lambda body: '{"label": "b"}'
    labelled = served.chat(model="vote", messages=ASK, extra_body={"assay": {"labels": ["a", "b"]}})
    assert (labelled.choices[0].message.content, labelled.assay["value"]) == ("b", "b")
    server.script('{"a": 1, "b": 0}', '{"a": 0, "b": 2}', '{"a": 1, "b": 3}', '{"a": 3, "b": 2}')
    voted = served.chat(model="vote:n=4", messages=ASK, response_format={"type": "json_object"})
    assert json.loads(voted.choices[0].message.content) == voted.assay["value"] == {"a": 1, "b": 2}
    assert voted.assay["fields"] == {"a": 0.5, "b": 0.5}


@pytest.mark.parametrize("tools", [[], [assay.tools.run_python]])
async def test_a_caller_can_have_code_run_only_if_the_operator_allows_it(client_of, tools):
    model = ScriptedModel(lambda it: "print(6 * 7)" if "Print" in it.prompt else "Answer: 42")
    client = await client_of(model, tools=tools)
    asking = client.chat.completions.create(model="vote:route=program", messages=ASK)
    if tools:
        assert (await asking).assay["calls"] == 2
    else:
        with pytest.raises(openai.BadRequestError, match="run_python"):
            await asking
        assert not model.requests


async def test_a_grounded_answer_is_not_streamed_before_it_is_checked(client_of):
    Path("facts.txt").write_text("Six sevens are 42.")
    client = await client_of(ScriptedModel("It is 41."), grounded=True, files=["facts.txt"])
    chunks = await client.chat.completions.create(model="single", messages=ASK, stream=True)
    text = "".join([it.choices[0].delta.content or "" async for it in chunks if it.choices])
    assert text == "Not stated in the sources."
