"""A row of the data, with its cells by column name, and the text of a cell."""

import datetime
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from typing import Any

from pydantic_core import to_jsonable_python

from assay.core.arguments import require_text
from assay.core.errors import UsageError
from assay.core.template import column_name

Pairs = Sequence[tuple[object, Any]]

_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|DIV/0!|SPILL!)")
_INDEX = re.compile(r"\[(_?\d+)\]")  # in a column's name, a minus sign has become _
_name_of = lru_cache(4096, typed=True)(column_name)


class _Marker:
    """Stands in for a value."""


TWICE = _Marker()  # for the values of a name that a row has twice
ABSENT = _Marker()


@dataclass(frozen=True)
class Row:
    """A row, named by `where`. A text table's has a `delimiter`, and only text in its cells.

    `original` has its headings and values as they were written. In a `spreadsheet`, a comma may be
    a decimal mark.
    """

    where: str
    cells: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None
    delimiter: str | None = None
    original: Pairs = ()
    spreadsheet: bool = False

    @classmethod
    def of(cls, where: str, pairs: Iterable[tuple[object, Any]]) -> "Row":
        original = list(pairs)
        return cls(where, cells_of(original), original=original)


def cells_of(pairs: Iterable[tuple[object, Any]]) -> dict[str, Any]:
    """Those with no heading are left out."""
    cells: dict[str, Any] = {}
    for key, value in pairs:
        if name := _name_of(key):
            cells[name] = TWICE if name in cells else value
    return cells


def steps_of(path: str) -> list[str]:
    """`a[0].b` and `a.0.b` are both the field b of the first item of the column a."""
    return _INDEX.sub(r".\1", path).split(".")


def column_of(cells: Mapping[str, Any], path: str) -> str:
    return path if path in cells else path.partition(".")[0].partition("[")[0]


def look_up(cells: Mapping[str, Any], path: str) -> Any:
    """A column, or a field that is nested in one, or else `ABSENT`. A cell may hold JSON."""
    if path in cells or not ("." in path or "[" in path):
        value = cells.get(path, ABSENT)
    else:
        first, *rest = steps_of(path)
        value = cells.get(first, ABSENT)
        for step in rest:
            value = value if value is TWICE else _inside(structure_in(value), step)
    if value is TWICE:
        raise UsageError(f"There are two columns named {path}.")
    return value


def _inside(value: Any, step: str) -> Any:
    if isinstance(value, Mapping):
        return cells_of(value.items()).get(step, ABSENT)
    if not isinstance(value, list | tuple):
        return ABSENT
    if re.fullmatch(r"_?\d{1,9}", step):
        at = int(step.replace("_", "-"))
        return value[at] if -len(value) <= at < len(value) else ABSENT
    found = [_inside(each, step) for each in value if isinstance(each, Mapping)]
    return found if found and not any(isinstance(each, _Marker) for each in found) else ABSENT


def fields_beside(cells: Mapping[str, Any], steps: Sequence[str]) -> Iterator[str]:
    """The paths of the fields of each object that the `steps` lead through."""
    value = cells[steps[0]]
    for depth, step in enumerate(steps[1:], 1):
        if isinstance(value := structure_in(value), Mapping):
            yield from (".".join([*steps[:depth], name]) for name in cells_of(value.items()))
        value = _inside(value, step)


def structure_in(value: Any) -> Any:
    """The list or object that a cell holds as JSON. Any other value stays as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return json.loads(value, parse_float=Decimal)
        except (ValueError, RecursionError):
            return value
    return value


def text_of(column: str, value: Any) -> str:
    """Of a cell that should hold what a person typed: one text or number."""
    match value:
        case None | _Marker():
            return ""
        case bool():
            return str(value).lower()
        case float() | Decimal() if not math.isfinite(value):
            return ""  # how pandas writes an empty cell
        case float() if value.is_integer() and abs(value) <= 2**53:
            return str(int(value))
        case float():
            return text_of(column, Decimal(f"{value:.15g}"))  # a spreadsheet's precision
        case Decimal() if abs(value.adjusted()) < 100:
            return re.sub(r"\.0*\Z|(\.\d*?[1-9])0+\Z", r"\1", f"{value:f}")
        case datetime.date() | datetime.time() | datetime.timedelta():
            raise UsageError(
                f"The {column} is stored as a date or time ({value}), so what was typed is "
                "unknown. Format the column as text, and type it again."
            )
        case list() | dict():
            raise UsageError(f"The {column} should be one text or number, not a list or an object.")
        case bytes():
            raise UsageError(f"The {column} holds bytes, and not text.")
    require_text(f"The {column}", text := str(value), empty=True)
    if _SPREADSHEET_ERROR.fullmatch(text.strip()):
        raise UsageError(f"The {column} is a spreadsheet's error, {text.strip()}.")
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def shown_as(column: str, value: Any) -> str:
    """A cell as a model is shown it: a date in ISO form, and a list or an object as JSON."""
    match value:
        case datetime.datetime() if value.timetz() == datetime.time():
            return value.date().isoformat()
        case datetime.date() | datetime.time() | datetime.timedelta():
            return str(value)
        case float() | Decimal() if math.isinf(value):
            return str(float(value))
        case list() | tuple() | Mapping():
            try:
                return text_of(column, as_json_text(value, binary=False))
            except RecursionError:
                raise UsageError(f"The {column} is nested too deeply.") from None
    return text_of(column, value)


def as_json_text(value: Any, binary: bool = True) -> str:
    """JSON in which a number keeps the digits that it was written with. Bytes are in base64."""
    match value:
        case float() | Decimal() if not Decimal(value).is_finite():
            return "null"
        case Decimal():
            return str(value)
        case Mapping():
            pairs = (f"{as_json_text(str(k))}: {as_json_text(v, binary)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        case list() | tuple():
            return f"[{', '.join(as_json_text(each, binary) for each in value)}]"
        case bytes() if not binary:
            raise UsageError("A cell holds bytes, such as a picture's. Save those as files.")
    data = to_jsonable_python(value, fallback=str, bytes_mode="base64")
    return json.dumps(data, ensure_ascii=False)
