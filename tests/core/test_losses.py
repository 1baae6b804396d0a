"""A value that validates is still refused if a part of it would be lost."""

import json
from decimal import Decimal

import pytest
from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field, model_validator

from assay.core.schema import Mismatch, Schema


class Address(BaseModel):
    city: str = ""


class Invoice(BaseModel):
    vendor: str | None = None
    total: float | None = None
    address: Address | None = None
    stops: list[Address] = []
    by_name: dict[str, Address] = {}
    notes: dict = {}


class Aliased(BaseModel):
    model_config = ConfigDict(populate_by_name=True)
    first: str = Field("", alias="firstName")
    last: str = Field("", validation_alias=AliasChoices("surname", "family"))
    city: str = Field("", validation_alias=AliasPath("home", "city"))


class Lowered(BaseModel):
    city: str = ""

    @model_validator(mode="before")
    @classmethod
    def lower(cls, data):
        return {key.lower(): value for key, value in data.items()}


ECHO = json.dumps(Invoice.model_json_schema())
each_form = pytest.mark.parametrize("shape", [Invoice, json.loads(ECHO)], ids=["model", "dict"])


@each_form
@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ('{"Invoice": {"vendor": "A"}}', 'inside "Invoice"'),
        ('{"type": "object", "properties": {"vendor": "A"}}', 'inside "properties"'),
        ('{"vendor": "A", "data": {"result": [{"total": 1}]}}', 'inside "data"'),
        ('[{"vendor": "A"}]', "object"),
        ('{"address": {"Address": {"city": "X"}}}', r"\$.address: "),
        ('{"stops": [{"city": "X"}, {"town": "Y"}]}', r"\$.stops\[1\]: None of"),
        ('{"by_name": {"a": {"City": "X"}}}', 'mean "city"'),
        ('{"error": "no page", "vendor": null}', "an error"),
        ('{"name": "Ann"}', "None of the keys"),
        ('{"vendor": "A", "TOTAL": 1}', 'mean "total"'),
        ('{"vendro": "A", "total": 1}', 'mean "vendor"'),
        ('{"vendor": "A", "byName": {}}', 'mean "by_name"'),
        (ECHO, "That is the schema"),
        ('{"total": 1234567890123456.78}', "lose digits"),
        ('{"total": 1e-400}', "lose digits"),
        ('{"total": "NaN"}', "number|valid"),
        ('{"total": true}', "number|valid"),
        ('{"total": NaN}', "finite"),
        ('{"total": 1, "total": 2}', "two different values"),
        ('Like:\n```json\n{"vendor": "X"}\n```\nSo: {"vendor": "A"}', "several"),
        ('Like {"vendor": "X"}. Mine is {"vendor": "A", "total": "many"}', "several"),
        ('Like {"vendor": "X"}. Mine is {"vendor": "A", "tot', "cut short"),
        ('Like {"vendor": "X"}. Mine is {vendor: "A"}', "not valid JSON"),
        ('{"total": "many"} follows the example {"total": 1}', "several"),
        (r'Like {"vendor": "X"}. Mine is {"vendor": "C:\new"}', "backslash"),
        ('{"note": "see\n```json\n{"vendor": "X"}\n```\n', "cut short"),
        ('{"vendor": "A"}, "total": 1}', "no valid JSON"),
        ('"first": {"vendor": "A"}}', "no valid JSON"),
    ],
    ids=lambda each: each[:40],
)
def test_the_model_is_told_what_would_be_lost(shape, reply, complaint):
    with pytest.raises(Mismatch, match=complaint):
        Schema(shape).parse(reply)


@each_form
@pytest.mark.parametrize(
    "answer",
    [
        "{}",
        '{"address": {}, "stops": [{}]}',
        '{"vendor": "A", "subtotal": 1, "error": null}',
        '{"vendor": null, "comment": "none is named"}',
        '{"notes": {"error": {"vendor": "A"}}}',
        '{"total": 0.33333333333333333333}',
    ],
)
@pytest.mark.parametrize(
    "form",
    ["@", f"The schema is {ECHO}, so:\n@", 'In the form {"total": <n>}: @', "@, I say: @"],
    ids=["bare", "echo", "template", "twice"],
)
def test_a_record_that_loses_nothing_is_accepted(shape, answer, form):
    assert Schema(shape).parse(form.replace("@", answer))[1] == answer


@pytest.mark.parametrize(
    ("shape", "reply"),
    [
        (dict[str, str], '{"error": "x"}'),
        ({"type": "object"}, '{"Invoice": {"vendor": "A"}}'),
        ({"properties": {"a": {}}, "additionalProperties": {"type": "integer"}}, '{"b": 1}'),
        ({"properties": {"a": {}}, "patternProperties": {"^x-": {}}}, '{"x-b": 1}'),
        ({"allOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}, '{"b": 1}'),
        (Address | dict[str, int], '{"b": 1}'),
        (Address | Invoice, '{"vendor": "A"}'),
        (Aliased, '{"firstName": "A"}'),
        (Aliased, '{"first": "A"}'),
        (Aliased, '{"family": "A"}'),
        (Aliased, '{"home": {"city": "A"}}'),
        (Lowered, '{"CITY": "A"}'),
        (list[int], "[123456789012345678901234567890]"),
    ],
)
def test_keys_that_the_schema_takes_are_no_loss(shape, reply):
    assert Schema(shape).parse(reply)[1] == reply


@pytest.mark.parametrize(
    ("shape", "reply"),
    [
        (Aliased, '{"Aliased": {"firstName": "A"}}'),
        (Lowered, '{"Lowered": {"city": "A"}}'),
        ({"properties": {"a": {}}}, '[{"a": 1}]'),
        (tuple[int, Address], '[1, {"town": "X"}]'),
        (list[float], "[9007199254740993]"),
        (list[Decimal], "[0.12345678901234567890123]"),
        ({"type": "integer"}, "12345678901234567890.0"),
        (list[int], "For example:\n```json\n[1, 2]\n```\nThe answer is [3, 5]."),
    ],
)
def test_other_shapes_lose_nothing_either(shape, reply):
    with pytest.raises(Mismatch):
        Schema(shape).parse(reply)
