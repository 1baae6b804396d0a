"""The tool loop."""

import asyncio
import json
import sqlite3
import threading
from contextlib import closing
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Annotated

import numpy
import pytest
from pydantic import BaseModel, Field

import assay
from assay import ToolCall, Workflow, agent, parallel, tool
from assay.testing import ScriptedModel
from assay.tools import edit_file


def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


def results(model):
    return [each.content for each in model.requests[-1].messages if each.role == "tool"]


async def use(tools, *calls, **options):
    """The results of one turn of calls, and the model that asked for them."""
    model = ScriptedModel([list(calls), "done"])
    assert await Workflow(lambda: agent("q", tools=tools, **options), model=model).run() == "done"
    return results(model), model


async def test_the_model_is_told_of_a_tool_and_gets_its_results_in_order():
    found, model = await use([add], ToolCall("add", {"a": 2, "b": 3}), ToolCall("add", {"a": "7"}))
    assert found == ["5", "8"]
    (spec,) = model.requests[0].tools
    assert (spec.name, spec.description) == ("add", "Add two numbers.")
    assert spec.parameters["required"] == ["a"]
    assert len({call.id for call in model.requests[1].messages[1].tool_calls}) == 2


async def test_every_kind_of_bad_call_goes_back_to_the_model():
    def fail(how: str):
        raise {"value": ValueError("no stock"), "exit": SystemExit(3), "stop": StopIteration()}[how]

    found, model = await use(
        [add, fail],
        ToolCall("add", {"a": "two"}),
        ToolCall("add", {}),
        ToolCall("add", {"a": 1, "c": 1}),
        ToolCall("add", None),
        ToolCall("sub", {}),
        *(ToolCall("fail", {"how": how}) for how in ("value", "exit", "stop")),
    )
    expected = [
        "a: Input should be a valid integer",
        "a: Field required",
        "c: Extra inputs",
        "not a valid JSON object",
        "no tool 'sub'. Choose from add, fail",
        "ValueError: no stock",
        "SystemExit: 3",
        "StopIteration",
    ]
    for result, words in zip(found, expected, strict=True):
        assert result.startswith("Error: ")
        assert words in result
    assert len(model.requests) == 2


class Unit(Enum):
    KG = "kg"


class Item(BaseModel):
    name: str


@dataclass
class Shop:
    owner: str

    async def order(
        self, item: Item, /, unit: Unit, *, json: Annotated[int, Field(gt=0)] = 1
    ) -> dict:
        return {"for": self.owner, "what": item, "unit": unit, "count": json}


async def test_methods_partials_and_rich_types_are_tools():
    order = ToolCall("order", {"item": {"name": "蛋"}, "unit": "kg"})
    found, model = await use(
        [Shop("Ada").order, partial(add, b=10), tool(name="twice")(lambda text: text * 2)],
        order,
        ToolCall("add", {"a": 1}),
        ToolCall("add", {"a": 1, "b": 0}),
        ToolCall("twice", {"text": "ab"}),
    )
    assert json.loads(found[0]) == {"for": "Ada", "what": {"name": "蛋"}, "unit": "kg", "count": 1}
    assert (found[1], found[3]) == ("11", "abab")
    assert found[2].startswith("Error: Wrong arguments")  # what a partial bound is out of reach
    assert list(model.requests[0].tools[1].parameters["properties"]) == ["a"]


async def test_rows_arrays_and_async_generators_arrive_as_data():
    def rows(limit: "int") -> "NotImported":  # noqa: F821
        with closing(sqlite3.connect(":memory:")) as database:
            database.row_factory = sqlite3.Row
            return database.execute("select ? as a", [limit]).fetchall(), numpy.arange(2000)

    async def stream():
        yield numpy.int64(3)

    found, _ = await use([rows, stream], ToolCall("rows", {"limit": "1"}), ToolCall("stream"))
    assert list(map(json.loads, found)) == [[[{"a": 1}], list(range(2000))], [3]]


async def test_a_task_that_a_tool_cancels_fails_only_that_call():
    async def give_up():
        (task := asyncio.create_task(asyncio.sleep(60))).cancel()
        await task

    assert (await use([give_up], ToolCall("give_up")))[0] == ["Error: CancelledError"]


def takes_a_lock(lock: threading.Event): ...


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        (["add"], "A tool is a function"),
        ([lambda x: x], "cannot be called '<lambda>'"),
        ([add, tool(name="add")(takes_a_lock.__call__)], "Two tools are called add"),
        ([takes_a_lock], "cannot be described"),
    ],
)
async def test_a_tool_that_cannot_work_is_refused_before_any_request(tools, message):
    model = ScriptedModel("done")
    with pytest.raises(assay.UsageError, match=message):
        await Workflow(lambda: agent("q", tools=tools), model=model).run()
    assert not model.requests


async def test_sync_tools_that_read_run_together_and_off_the_loop():
    together = threading.Barrier(20, timeout=30)

    @tool(effect="read")
    def meet() -> bool:
        together.wait()
        return threading.current_thread() is threading.main_thread()

    found, _ = await use([meet], *[ToolCall("meet")] * 20)
    assert found == ["false"] * 20


async def test_calls_that_write_run_one_at_a_time_in_their_order():
    order = []

    async def write(number: int):
        await asyncio.sleep(0.02 * (3 - number))
        order.append(number)

    await use([write], *(ToolCall("write", {"number": n}) for n in range(3)))
    assert order == [0, 1, 2]


async def test_a_long_result_is_cut_and_says_so():
    (found,), _ = await use([tool(name="dump")(lambda: "x" * 60_000)], ToolCall("dump"))
    assert found == "x" * 50_000 + "\n[10,000 characters left out]"


@pytest.mark.parametrize(("said", "calls"), [("It is 3.", 3), ('{"name": "3"}', 2)])
async def test_a_schema_applies_only_once_the_tools_are_done(said, calls):
    model = ScriptedModel([ToolCall("add", {"a": 2}), said, '{"name": "3"}'])
    run = Workflow(lambda: agent("q", tools=[add], schema=Item), model=model)
    assert await run.run() == Item(name="3")
    assert run.usage.calls == calls
    assert not any(request.tools and request.schema for request in model.requests)


async def test_the_turn_limit_fails_one_branch_and_runs_no_unread_call():
    ran = []
    model = ScriptedModel(lambda request: ToolCall("note"))
    note = tool(name="note")(lambda: ran.append(1))
    with pytest.raises(assay.TurnLimit, match="3 turns"):
        await Workflow(lambda: agent("q", tools=[note], max_turns=3), model=model).run()
    assert (len(model.requests), len(ran)) == (3, 2)
    branch = partial(agent, "q", tools=[note], max_turns=1)
    assert await Workflow(lambda: parallel([branch]), model=model).run() == [None]


async def test_each_turn_is_budgeted_and_a_larger_budget_goes_on_from_there():
    ran = []
    note = tool(name="note")(lambda: ran.append(1))
    model = ScriptedModel(lambda request: "done" if len(ran) == 4 else ToolCall("note"))
    script = partial(agent, "q", tools=[note])
    with pytest.raises(assay.BudgetExhausted):
        await (first := Workflow(script, model=model, budget_total=2)).run()
    again = Workflow(script, model=model, budget_total=5, resume_run_id=first.run_id)
    assert await again.run() == "done"
    assert (len(model.requests), len(ran), again.usage.calls) == (5, 4, 5)


async def test_a_tool_can_run_agents_of_its_own_within_the_budget():
    async def delegate(job: str) -> str:
        return await agent(job)

    model = ScriptedModel([ToolCall("delegate", {"job": "sub"}), "from sub", "done"])
    run = Workflow(lambda: agent("q", tools=[delegate]), model=model)
    for _ in range(2):
        assert await run.run() == "done"
    assert (results(model), run.usage.calls) == (["from sub"], 3)


@pytest.mark.parametrize("name", ["Explore", "Plan"])
async def test_read_only_types_refuse_marked_tools_and_warn_once_of_unmarked(name, caplog):
    model = ScriptedModel("done")
    with pytest.raises(assay.UsageError, match="only reads, so it cannot have edit_file"):
        await Workflow(lambda: agent("q", agent_type=name, tools=[edit_file]), model=model).run()

    async def script():
        await agent("q", agent_type=name)
        for _ in range(2):
            await agent("q", agent_type=name, tools=[add])

    await Workflow(script, model=model).run()
    offered = [[spec.name for spec in request.tools] for request in model.requests]
    assert offered == [["read_file", "list_files", "search_files"], ["add"], ["add"]]
    assert [record.message.count(": add.") for record in caplog.records] == [1]


async def test_a_registered_type_brings_its_instructions_and_tools():
    assay.register_agent_type("Clerk", instructions="Count.", tools=[add])
    assert {"Clerk", "Explore", "Plan", "Review"} <= set(assay.list_agent_types())
    call = ToolCall("add", {"a": 1})
    found, model = await use(None, call, agent_type="Clerk", instructions="Be brief.")
    assert (found, model.requests[0].messages[0].content) == (["2"], "Count.\n\nBe brief.")
    with pytest.raises(assay.UsageError, match=r"no agent type 'Clark'\. Choose from Explore"):
        await use(None, agent_type="Clark")


async def test_solve_and_the_engine_use_tools():
    def script():
        return ScriptedModel([ToolCall("add", {"a": 41}), "Answer: 42"])

    outcome = await assay.solve("q", tools=[add], models=script())
    assert (outcome.short_answer, outcome.usage.calls) == ("42", 2)
    engine = assay.create_agentic_engine("q", [add], model := script(), instructions="Use tools.")
    assert await engine.run() == {"final_answer": "Answer: 42"}
    assert (model.requests[0].messages[0].content, results(model)) == ("Use tools.", ["42"])
