"""Replies to a request for a record or for code, from the model's text to the caller's value."""

import dataclasses
import json
from decimal import Decimal
from pathlib import Path

import pydantic
import pytest

from assay import Workflow, agent, solve, verifiers
from assay.core.errors import InvalidOutput
from assay.core.model import ToolSpec
from assay.providers.local.tool_text import read_calls, with_tags
from assay.providers.replies import tool_call
from assay.testing import ScriptedModel

LINES = Path(__file__).with_name("structured.jsonl").read_text().splitlines()
CASES = [json.loads(line) for line in LINES]
RECORDS = [case for case in CASES if case["acceptable"] != ["right"]]
CODE = [case for case in CASES if case["acceptable"] == ["right"]]


class Opt(pydantic.BaseModel):
    text: str | None = None
    vendor: str | None = None
    total: float | None = None
    items: list[str] = []


@dataclasses.dataclass
class Plain:
    text: str | None = None
    vendor: str | None = None
    total: float | None = None
    items: list[str] = dataclasses.field(default_factory=list)


TYPES = {"text": "string", "vendor": "string", "total": "number", "items": "array"}
WRITTEN = {"type": "object", "properties": {name: {"type": kind} for name, kind in TYPES.items()}}
SECOND = {"text": "\\times in C:\\new", "vendor": "Second"}

each_record = pytest.mark.parametrize("case", RECORDS, ids=lambda case: case["kind"])
each_shape = pytest.mark.parametrize("shape", [Opt, Plain, WRITTEN], ids=["model", "class", "dict"])


async def asked(model, shape):
    async def script():
        value = await agent("Read the page.", schema=shape, model=model)
        found.append(value if isinstance(value, dict) else vars(value))

    found = []
    await Workflow(script).run()
    return {name: value for name, value in found[0].items() if value}


@each_record
@each_shape
async def test_an_agent_asks_again_and_says_what_to_fix(case, shape):
    model = ScriptedModel([case["reply"], json.dumps(SECOND)])
    assert await asked(model, shape) == SECOND
    complaint = model.requests[1].messages[-1].content
    assert "twice" in complaint or '"vendor", "total"' in complaint


@each_record
@each_shape
async def test_a_repeated_fault_never_passes(case, shape):
    with pytest.raises(InvalidOutput):
        await asked(ScriptedModel(case["reply"]), shape)
    check = verifiers.schema(shape)
    for each in (check, verifiers.all_of(check, bool), verifiers.any_of(check, check)):
        for reply in (case["reply"], f"Here:\n```json\n{case['reply']}\n```"):
            assert not await each(reply)


@each_record
@each_shape
async def test_solving_repairs_a_record(case, shape):
    model = ScriptedModel([case["reply"], json.dumps(SECOND)])
    check = verifiers.schema(shape)
    outcome = await solve("Read the page.", models=model, verifier=check, strategy="repair")
    assert (outcome.status, json.loads(outcome.answer)) == ("verified", SECOND)


async def test_solving_keeps_every_digit_of_a_decimal():
    digits = "0.12345678901234567890123"
    model = ScriptedModel([f'{{"a": {digits}}}', f'{{"a": "{digits}"}}'])
    check = verifiers.schema(dict[str, Decimal])
    outcome = await solve("Read the page.", models=model, verifier=check, strategy="repair")
    assert json.loads(outcome.answer) == {"a": digits}


@pytest.mark.parametrize("case", CODE, ids=lambda case: case["kind"])
async def test_code_passes_its_tests_at_once(case, tmp_path):
    path = tmp_path / "test_triple.py"
    path.write_text("from solution import triple\n\ndef test_it():\n    assert triple(2) == 6\n")
    model = ScriptedModel([case["reply"]])
    outcome = await solve("Write triple.", models=model, verifier=verifiers.pytest_file(path))
    assert (outcome.status, outcome.answer) == ("verified", "def triple(n):\n    return 3 * n")


async def test_any_of_does_not_pick_one_of_two_records():
    check = verifiers.any_of(verifiers.schema(Opt), verifiers.schema(list[int]))
    assert await check('It is {"vendor": "A"}.')
    assert not await check('```json\n{"vendor": "Example"}\n```\n```json\n{"vendor": "A"}\n```')


@pytest.mark.parametrize("written", [r'{"a": "C:\new"}', r'{"a": "\d\t"}', '{"a": 1, "a": 2}'])
def test_a_tool_is_not_run_on_unclear_arguments(written):
    assert tool_call("f", written, "").arguments is None
    bare = f'{{"name": "f", "arguments": {written}}}'
    (call,) = read_calls(with_tags(bare, (ToolSpec("f", "", {}),)))[1]
    assert (call.name, call.arguments) == ("f", None)


def test_a_tool_gets_a_control_character_that_is_written_by_number():
    bare = r'{"name": "f", "arguments": {"a": "C:\u000aew"}}'
    (call,) = read_calls(with_tags(bare, (ToolSpec("f", "", {}),)))[1]
    assert call.arguments == {"a": "C:\new"}
