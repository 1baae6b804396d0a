"""Cells of a CSV file, in which text stays text in a spreadsheet."""

import json
import re
from typing import Any

FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff1d\uff0b\uff0d\uff20]")
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")


def as_cell(value: Any) -> Any:
    """A list or an object as JSON, and an apostrophe before what would be taken for a formula."""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and FORMULA.match(value) and not _NEGATIVE.fullmatch(value):
        return f"'{value}"
    return value
