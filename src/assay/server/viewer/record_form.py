"""A record as fields that a person can correct, and those fields as a record again."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from assay.answers.record.record import RecordAnswer
from assay.answers.record.shape import Shape, path_to
from assay.core.describe import printable
from assay.core.errors import UsageError
from assay.core.loose_json import dumped
from assay.core.schema import Mismatch

_DEEPEST = 4  # of objects that get a box for each field; a schema can refer to itself


@dataclass(frozen=True)
class RecordField:
    """The place that the `names` lead to. A list is one field, written as JSON."""

    names: tuple[str, ...]
    shape: Shape
    value: Any

    @property
    def path(self) -> str:
        path = ""
        for name in self.names:
            path = path_to(path, name)
        return path

    @property
    def text(self) -> str:
        return _written(self.value)

    @property
    def options(self) -> list[str]:
        """All that it can be, if that is a closed list."""
        shape = self.shape
        is_flag = shape.takes(True) and not any(map(shape.takes, ("", 0, [], {})))
        listed = shape.choices or ([True, False] if is_flag else [])
        empty = [None] * (shape.takes(None) or self.value is None)
        return [*dict.fromkeys(map(_written, [*empty, *listed]))] if listed else []

    def read(self, typed: str) -> Any:
        """What was not changed stays exactly as it was."""
        if typed.splitlines() == printable(self.text).splitlines():
            return self.value
        text, shape = typed.strip(), self.shape
        if not text:
            return None if shape.takes(None) or not shape.takes("") else ""
        if listed := [each for each in shape.choices or () if _written(each) == text]:
            return listed[0]
        if shape.takes("") and not isinstance(self.value, int | float | list | dict):
            return text
        try:
            return json.loads(text, parse_constant=int)  # which refuses NaN
        except (ValueError, RecursionError):
            if shape.takes(""):
                return text
            wanted = "a number, as in 1234.5" if shape.takes(0) else "JSON"
            raise UsageError(f"{self.path or 'The answer'} should be {wanted}.") from None


def fields_of(answers: RecordAnswer, record: str | None) -> list[RecordField]:
    return list(_fields(answers.shape, answers.gold_in(record) if record else None, ()))


def corrected(answers: RecordAnswer, record: str | None, typed: Mapping[str, str]) -> str:
    """`typed` has the text of each of `fields_of`, by its place among them."""
    root: dict[str, Any] = {}
    for number, each in enumerate(fields_of(answers, record)):
        value = each.read(typed.get(str(number), each.text))
        if value is not None or each.shape.takes(None):
            place, (*parents, name) = root, ("record", *each.names)
            for parent in parents:
                place = place.setdefault(parent, {})
            place[name] = value
    try:
        answers.schema.parse(text := dumped(root.get("record", {})))
    except Mismatch as error:
        raise UsageError(f"That does not fit the schema: {error}") from None
    return text


def _fields(shape: Shape, value: Any, names: tuple[str, ...]) -> Iterator[RecordField]:
    """An object that may be null is one field, so that it can be made so."""
    is_whole = (names and shape.takes(None)) or len(names) >= _DEEPEST
    if is_whole or not shape.declared or not isinstance(value, dict | None):
        yield RecordField(names, shape, value)
        return
    for name in dict.fromkeys([*shape.declared, *(value or ())]):
        yield from _fields(shape.child(name), (value or {}).get(name), (*names, name))


def _written(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, indent=1)
