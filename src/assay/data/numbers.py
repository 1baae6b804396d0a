"""A gold answer that is a number, with either decimal mark. An ambiguous one is refused."""

import re
from typing import Literal

from assay.core.errors import UsageError
from assay.data.row import Row

DecimalMark = Literal["point", "comma"]

_SPACED = re.compile(r"[-+]?\d{1,3}(?:[ \u00a0\u202f'’]\d{3})+(?:[.,]\d+)?")
_WITH_POINT = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?")
_WITH_COMMA = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?")
_DRESSED = re.compile(r"([$€£¥]?\s?)(.*?)(\s?[$€£¥%]?)")


def with_a_point(text: str, row: Row, mark: DecimalMark | None) -> str:
    """A number, with a decimal point and no grouping. Other text stays as it is."""
    if len(text) >= 100 or not (dressed := _DRESSED.fullmatch(text)):
        return text
    before, digits, after = dressed.groups()
    return f"{before}{_number(digits, row, mark)}{after}"


def _number(text: str, row: Row, mark: DecimalMark | None) -> str:
    digits = re.sub(r"[^-+\d.,]", "", text) if _SPACED.fullmatch(text) else text
    point = _WITH_POINT.fullmatch(digits) and digits.replace(",", "")
    comma = _WITH_COMMA.fullmatch(digits) and digits.replace(".", "").replace(",", ".")
    if mark == "comma":
        return comma or point or text
    if mark or not comma or comma == point:
        return point or text
    # Spreadsheets write semicolons where the comma is the decimal mark.
    if bool(point) != (row.delimiter == ";"):
        return point or comma
    if not row.spreadsheet:  # it may be a list, and the grader allows for both
        return text
    raise UsageError(
        f"The answer {text} could be {comma} or {point or 'a list'}. "
        "Say which mark is the decimal one, with --decimal comma or --decimal point."
    )
