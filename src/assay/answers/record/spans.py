"""Where each field of a record stands in the text of a reply."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from assay.answers.record.shape import WHOLE, Shape, path_to

_DECODER = json.JSONDecoder(strict=False)
_GAP = re.compile(r"[\s,:]*")
_STARTS_TRIED = 20


@dataclass(frozen=True)
class FieldSpan:
    """A value's characters, without quotation marks. `choices` are all that it could have been."""

    path: str
    start: int
    end: int
    choices: list[str] | None
    is_text: bool


@dataclass(frozen=True)
class ListSpan:
    """A list, with the `places` at which it either went on or ended."""

    path: str
    places: list[int]


@dataclass(frozen=True)
class Omission:
    """A field that was left out. It could have stood at one of the `keys`, or else at the `end`."""

    path: str
    name: str
    keys: list[int]
    end: int | None


Span = FieldSpan | ListSpan | Omission


def spans_in(reply: str, record: str, shape: Shape) -> list[Span]:
    """Of the fields that count. It is empty unless the reply has the `record` as strict JSON."""
    wanted = json.loads(record)
    for found in islice(re.finditer(r"\A\s*(\S)|([\[{])", reply), _STARTS_TRIED):
        start = found.start(found.lastindex or 0)
        try:
            if _DECODER.raw_decode(reply, start)[0] == wanted:
                return list(_spans(reply, start, shape, ""))
        except (ValueError, RecursionError):
            continue
    return []


def _spans(reply: str, start: int, shape: Shape, path: str) -> Iterator[Span]:
    value, end = _DECODER.raw_decode(reply, start)
    at = _after_gap(reply, start + 1)
    if isinstance(value, list):
        places = [at]
        for index in range(len(value)):
            yield from _spans(reply, at, shape.item(), path_to(path, index))
            after = _DECODER.raw_decode(reply, at)[1]
            at = _after_gap(reply, after)
            places.append(after + len(reply[after:at].partition(",")[0]))
        yield ListSpan(path or WHOLE, places)
    elif isinstance(value, dict) and (value or shape.declared):
        keys = []
        while at < end - 1:
            keys.append(at + 1)
            name, after = _DECODER.raw_decode(reply, at)
            at = _after_gap(reply, after)
            is_asked_for = name in shape.declared or not shape.has_fixed_fields
            if is_asked_for and not shape.child(name).is_free_text:
                yield from _spans(reply, at, shape.child(name), path_to(path, name))
            at = _after_gap(reply, _DECODER.raw_decode(reply, at)[1])
        last = max((n for n, name in enumerate(shape.declared) if name in value), default=-1)
        for number, name in enumerate(shape.declared):
            if name not in value and not shape.child(name).is_free_text:
                closer = len(reply[: end - 1].rstrip())
                yield Omission(path_to(path, name), name, keys, closer if number > last else None)
    else:
        quoted = isinstance(value, str) and value != ""
        choices = [True, False, None] if isinstance(value, bool) else shape.choices
        spelled = [_spelled(each) for each in choices or ()]
        yield FieldSpan(path or WHOLE, start + quoted, end - quoted, spelled or None, quoted)


def _after_gap(reply: str, at: int) -> int:
    gap = _GAP.match(reply, at)
    assert gap
    return gap.end()


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
