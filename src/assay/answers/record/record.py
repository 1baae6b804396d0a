"""An answer that is a JSON record."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from assay.answers.base import AnswerType, Graded, Reading, Same
from assay.answers.record.align import essence
from assay.answers.record.grading import fields_in, graded_fields, impossible_values, unknown_fields
from assay.answers.record.shape import Names, Shape
from assay.answers.record.validated import as_data
from assay.core.loose_json import as_json
from assay.core.prompt import Prompt
from assay.core.schema import Mismatch, Schema

RECORD = Prompt(
    "format.record",
    """Reply to what follows with JSON only. It must match this JSON Schema:
{schema}""",
)

MAX_DEPTH = 100


class RecordAnswer(AnswerType):
    """A record that fits a schema. Its `shape` says which fields are not compared or graded.

    `labelled` are the fields that some gold record has. With none, only a gold's own are graded.
    """

    def __init__(self, schema: Schema, shape: Shape) -> None:
        self.schema, self.shape = schema, shape
        self.labelled: set[Names] = set()
        self._parsed = lru_cache(256)(self._parse)

    def heading(self, prompts: Mapping[str, str]) -> str:
        schema = json.dumps(self.schema.json_schema, ensure_ascii=False)
        return RECORD.render(prompts, schema=schema)

    def read(self, reply: str) -> Reading:
        """A reply that does not fit the schema gives a caller nothing."""
        return self._parsed(reply)[0]

    def data_in(self, reply: str) -> Any:
        """The validated record of a reply that has one, as JSON data."""
        return self._parsed(reply)[1]

    def reading_of(self, data: Any, text: str) -> Reading:
        return Reading("value", text, value=essence(data, self.shape))

    def value_of(self, reply: str) -> Any:
        try:
            return self.schema.parse(reply)[0]
        except Mismatch:
            return None

    async def same(self, first: Reading, second: Reading) -> Same:
        return bool(first.value == second.value)

    def expect(self, golds: Iterable[str]) -> None:
        """Take note of the fields that these gold records have."""
        for each in map(self.gold_in, golds):
            self.labelled.update(() if _is_too_deep(each) else fields_in(each, self.shape))

    def gold_in(self, text: str) -> Any:
        """It need not fit the schema, since it may leave fields out. Bare text is a string."""
        data = json.loads(as_json(text) or json.dumps(text))
        return text if self.shape.takes(text) and not self.shape.takes(data) else data

    def problem_with(self, gold: str) -> str | None:
        data = self.gold_in(gold)
        if _is_too_deep(data):
            return f"The answer is nested more than {MAX_DEPTH} deep."
        if not self.shape.takes(data):
            return f"The answer {gold[:40]!r} should be JSON, as the schema describes."
        for names in unknown_fields(data, self.shape):
            return f"The answer has a field {'.'.join(names)!r}, which the schema lacks."
        if self.read(gold).found != "value" and not self.schema.rules:
            for names, value in impossible_values(data, self.shape):
                field = ".".join(names) or "value"
                return f"The answer's {field} is {value!r:.40}, which the schema rules out."
        if not graded_fields(data, data, self.shape, self.labelled):
            return "The answer has only fields of free text, so there is nothing to grade."
        return None

    async def grade(self, reply: str, gold: str) -> Graded:
        reading, wanted = self.read(reply), self.gold_in(gold)
        if reading.found != "value":
            paths = graded_fields(wanted, wanted, self.shape, self.labelled)
            return Graded(False, reading, dict.fromkeys(paths, False))
        fields = graded_fields(record := self.data_in(reply), wanted, self.shape, self.labelled)
        if self.read(gold).found == "value":  # it may be written as a reply would be
            again = graded_fields(record, self.data_in(gold), self.shape, self.labelled)
            fields |= {path: True for path in fields if again.get(path)}
        results = set(fields.values())
        return Graded(
            False if False in results else None if None in results else True, reading, fields
        )

    def _parse(self, reply: str) -> tuple[Reading, Any]:
        try:
            value, text = self.schema.parse(reply)
        except Mismatch:
            return Reading("nothing", reply.strip()), None
        if _is_too_deep(json.loads(text)):
            return Reading("nothing", text), None
        return self.reading_of(data := as_data(value), text), data


def _is_too_deep(data: Any) -> bool:
    level = [data]
    for _ in range(MAX_DEPTH):
        holders = (each for each in level if isinstance(each, dict | list))
        level = [
            it for each in holders for it in (each.values() if isinstance(each, dict) else each)
        ]
        if not level:
            return False
    return True
