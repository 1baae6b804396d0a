"""A gold answer: a text, a record, or a list of accepted answers."""

import enum
import json
from dataclasses import is_dataclass
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from assay.core.errors import UsageError
from assay.core.labels import label_text
from assay.core.loose_json import as_json, dumped

Gold = str | list[Any] | dict[str, Any]


def is_structured(value: Any) -> bool:
    return isinstance(value, list | tuple | dict | BaseModel | enum.Enum) or is_dataclass(value)


def structured_gold(value: Any) -> Gold:
    """As JSON data. The member of an Enum is its label."""
    if isinstance(value, enum.Enum):
        return label_text(value)
    if isinstance(value, list | tuple):
        value = [label_text(each) if isinstance(each, enum.Enum) else each for each in value]
    try:
        data: Gold = to_jsonable_python(value, inf_nan_mode="null")
        json.dumps(data, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The answer cannot be written as JSON: {error}.") from None
    return data


def gold_text(gold: Any) -> str:
    """Empty if there is none."""
    if gold is None or isinstance(gold, str):
        return gold or ""
    return dumped(gold)


def listed_in(gold: Gold | None, records: bool) -> list[str] | None:
    """The items of a gold that is a list.

    A cell of a table holds a list as text. That counts if it lists texts, or else `records`:
    [1, 2] could be an interval.
    """
    if isinstance(gold, str) and gold.lstrip().startswith("["):
        found = json.loads(as_json(gold) or "null")
        sort = dict if records else str
        gold = found if isinstance(found, list) and all(type(it) is sort for it in found) else None
        gold = gold or None
    if not isinstance(gold, list):
        return None
    return [text for each in gold if (text := gold_text(each).strip())]


def is_record(gold: Gold | None) -> bool:
    """Whether it is a JSON object, or a list of them. A set such as {1, 2} is not."""
    if isinstance(gold, str) and gold.lstrip().startswith(("{", "[{")):
        gold = json.loads(as_json(gold) or "null")
    items = gold if isinstance(gold, list) else [gold]
    return all(isinstance(each, dict) for each in items) and any(items)
