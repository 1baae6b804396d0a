import asyncio

import pytest
from pydantic import BaseModel

import assay
from assay import Reply, Workflow, agent, parallel
from assay.testing import ScriptedModel


class City(BaseModel):
    name: str
    people: int


def echo():
    return ScriptedModel(lambda request: request.prompt)


def run(script, model, **options):
    return Workflow(script, model=model, **options).run()


async def test_the_prompt_is_sent_as_written():
    model = echo()
    assert await run(lambda: agent("{a} {0} %s {{"), model) == "{a} {0} %s {{"
    assert model.requests == [assay.Request((assay.Message("user", "{a} {0} %s {{"),))]


async def test_instructions_are_the_system_message():
    model = echo()
    await run(lambda: agent("q", instructions="Be {brief}."), model)
    assert model.requests[0].messages[0] == assay.Message("system", "Be {brief}.")


@pytest.mark.parametrize(
    ("schema", "reply", "value"),
    [
        (City, '{"name": "Oslo", "people": 7}', City(name="Oslo", people=7)),
        (list[int], "Sure:\n```json\n[1, 2,]\n```", [1, 2]),
        ({"type": "object", "required": ["a"]}, 'It is {"a": null}.', {"a": None}),
        (bool, "false", False),
    ],
)
async def test_a_schema_gives_the_validated_value_live_and_replayed(schema, reply, value):
    workflow = Workflow(lambda: agent("q", schema=schema), model=ScriptedModel([reply]))
    assert await workflow.run() == await workflow.run() == value


async def test_a_re_ask_quotes_the_error():
    model = ScriptedModel(['{"name": "Oslo", "people": "many"}', '{"name": "Oslo", "people": 7}'])
    assert (await run(lambda: agent("q", schema=City), model)).people == 7
    assert "people: Input should be a valid integer" in model.requests[1].prompt


@pytest.mark.parametrize(
    ("reply", "error", "calls"),
    [
        ("no JSON", assay.InvalidOutput, 3),
        (Reply('{"name": "Oslo", "people": 7', finish="length"), assay.CutOff, 1),
        (" \n", assay.EmptyReply, 1),
        (Reply("", finish="refused"), assay.Refused, 1),
    ],
)
async def test_an_unusable_reply_is_a_typed_error_and_is_charged(reply, error, calls):
    workflow = Workflow(lambda: agent("q", schema=City), model=ScriptedModel(lambda _: reply))
    with pytest.raises(error) as caught:
        await workflow.run()
    assert isinstance(caught.value, assay.ModelError)
    assert (workflow.usage.calls, caught.value.run_id) == (calls, workflow.run_id)


async def test_the_timeout_is_a_deadline_and_the_request_counts_as_lost():
    workflow = Workflow(lambda: agent("q", timeout=0.05), model=ScriptedModel("a", latency=60))
    with pytest.raises(assay.RequestTimeout):
        await workflow.run()
    assert (workflow.usage.calls, workflow.usage.lost_calls) == (0, 1)


@pytest.mark.parametrize(
    "options",
    [
        {"prompt": None},
        {"prompt": " "},
        {"prompt": "\ud800"},
        {"max_attempts": 0},
        {"max_tokens": 1.5},
        {"temperature": float("nan")},
        {"top_p": 2},
        {"timeout": 0},
        {"label": 3},
        {"schema": "json"},
        {"schema": {"type": "text"}},
        {"model": "gpt-4o"},
    ],
    ids=ascii,
)
async def test_a_bad_argument_is_refused_before_any_request(options):
    model = echo()
    with pytest.raises(assay.UsageError):
        await run(lambda: parallel([lambda: agent(**{"prompt": "q", **options})]), model)
    assert model.requests == []


async def test_an_agent_sees_only_the_labels_it_names(caplog):
    async def script():
        await agent("alpha", label="a")
        await agent("beta", label="b")
        return await agent("alone"), await agent("last", sees=["a", "missing"])

    alone, last = await run(script, echo())
    assert alone == "alone"
    assert last == '<output label="a">\nalpha\n</output>\n\nlast'
    assert "'missing' is skipped" in caplog.text


@pytest.mark.parametrize("fork", [parallel, lambda fs: asyncio.gather(*(f() for f in fs))])
async def test_siblings_are_hidden_until_they_join_in_index_order(fork):
    async def late():
        await asyncio.sleep(0.05)
        assert "quick" not in await agent("peek", sees=["note"])
        await agent("late", label="note")

    async def script():
        await agent("before", label="note")
        await fork([late, lambda: agent("quick", label="note")])
        return await agent("report", sees=["note"])

    report = await run(script, echo())
    assert [line for line in report.split() if line.isalpha()] == [
        "before",
        "late",
        "quick",
        "report",
    ]


async def test_a_task_is_seen_once_awaited_however_early_it_finished():
    async def script():
        task = asyncio.create_task(agent("secret", label="a"))
        while not task.done():
            await asyncio.sleep(0.001)
        before = await agent("q", sees=["a"])
        await task
        return before, await agent("q", sees=["a"])

    before, after = await run(script, echo())
    assert ("secret" in before, "secret" in after) == (False, True)


async def test_task_groups_and_wait_for_publish_their_labels():
    async def script():
        async with asyncio.TaskGroup() as group:
            group.create_task(agent("one", label="a"))
        await asyncio.wait_for(agent("two", label="a"), 30)
        return await agent("q", sees="a")

    assert {"one", "two"} <= set((await run(script, echo())).split())
    assert asyncio.get_running_loop().get_task_factory() is None


async def test_the_agent_guard_can_be_raised():
    def script():
        return parallel(lambda: agent("q") for _ in range(1001))

    with pytest.raises(assay.UsageError, match="max_agents"):
        await run(script, echo())
    assert len(await run(script, echo(), max_agents=1001)) == 1001


async def test_outside_a_workflow_it_says_what_to_do():
    with pytest.raises(assay.UsageError, match="inside a running workflow"):
        await agent("q")
