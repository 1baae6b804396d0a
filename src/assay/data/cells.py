"""Make a `Question` of a row's cells. What could mean two things is refused, not guessed."""

import datetime
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import takewhile
from string import ascii_lowercase, ascii_uppercase
from typing import Any, Literal

from assay.core.arguments import require_text
from assay.core.errors import UsageError
from assay.core.task import KINDS
from assay.data.gold import Gold, is_structured, structured_gold
from assay.data.question import BadRow, Question
from assay.data.tables import TWICE, Row, column_name
from assay.verifiers import Sandbox, Verifier, asserts

COLUMNS = ("question", "answer", "id", "type", "criteria", "choices", "tests", "hidden_tests")
MAX_CHOICES = len(ascii_uppercase)

DecimalMark = Literal["point", "comma"]

_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|DIV/0!|SPILL!)")
_LIKE_AN_ANSWER = re.compile(
    r"(?:\w+_)?(?:answers?|solution|gold|ground_truth)|(?:expected|correct|target|reference)"
    r"(?:_output|_option|_result)?|answer_key|label|答案"
)
_SPACED = re.compile(r"[-+]?\d{1,3}(?:[ \u00a0\u202f'’]\d{3})+(?:[.,]\d+)?")
_WITH_POINT = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?")
_WITH_COMMA = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?")
_DRESSED = re.compile(r"([$€£¥]?\s?)(.*?)(\s?[$€£¥%]?)")


@dataclass(frozen=True)
class Layout:
    """How to read a file's rows as questions.

    `columns` maps our names to the file's; an empty one is ignored. If `graded`, the gold is read.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    decimal: DecimalMark | None = None
    graded: bool = True
    sandbox: Sandbox | None = None

    def __post_init__(self) -> None:
        for name in self.columns:
            if name not in COLUMNS:
                raise UsageError(f"There is no column {name!r} to map. Use {', '.join(COLUMNS)}.")
        if self.decimal not in (None, "point", "comma"):
            raise UsageError(f"decimal is point or comma, not {self.decimal!r}.")

    def name_of(self, column: str) -> str:
        return column_name(self.columns.get(column, column))


def question_of(row: Row, layout: Layout) -> Question | BadRow:
    if row.problem:
        return BadRow(f"{row.where} {row.problem}.")
    given, text = None, ""

    def cell(column: str) -> Any:
        value = row.cells.get(name := layout.name_of(column))
        if value is TWICE:
            raise UsageError(f"There are two columns named {name}.")
        return value

    def read(column: str) -> str:
        return _text(column, cell(column))

    def tests(column: str) -> Verifier | None:
        value = cell(column)
        lines = [_text(column, each) for each in (value if isinstance(value, list) else [value])]
        return asserts("\n".join(lines), sandbox=layout.sandbox) if any(lines) else None

    try:
        given = _id(cell("id"))
        if not (text := read("question")):
            has = layout.name_of("question") in row.cells
            listed = f" Its columns are {', '.join(row.cells)}; try --column question=NAME."
            raise UsageError(f"There is no question.{'' if has else listed}")
        if (kind := read("type").casefold() or None) not in (*KINDS, None):
            raise UsageError(
                f"The type {kind!r} is not one of {', '.join(KINDS)}. "
                "To ignore that column, pass --column type=."
            )
        choices = cell("choices") if _has("choices", row, layout) else _lettered(row)
        if layout.graded and not (_has("answer", row, layout) or _has("hidden_tests", row, layout)):
            for name in filter(_LIKE_AN_ANSWER.fullmatch, row.cells):
                raise UsageError(
                    f"There is no answer column, but there is {name}. Grade against it with "
                    f"--column answer={name}, or ignore it with --column answer=."
                )
        return Question(
            text + _choices(choices),
            _answer(cell("answer"), row, layout, choices) if layout.graded else None,
            id=given,
            kind=kind,
            criteria=read("criteria") or None,
            verifier=tests("tests"),
            hidden_check=tests("hidden_tests") if layout.graded else None,
            where=row.where,
        )
    except UsageError as error:
        return BadRow(f"{row.where}: {error}", given, text)


def _has(column: str, row: Row, layout: Layout) -> bool:
    return column in layout.columns or column in row.cells


def _lettered(row: Row) -> list[Any] | None:
    """Choices in columns of their own: A, B, C or option_a, choice_b."""
    for prefix in ("option_", "choice_", ""):
        names = takewhile(row.cells.__contains__, (prefix + each for each in ascii_lowercase))
        cells = [row.cells[name] for name in names]
        if TWICE in cells:
            raise UsageError("Two columns of choices have the same name.")
        if len(cells) > 1:
            while cells and not _text("choice", cells[-1]):
                cells.pop()
            return cells or None
    return None


def _text(column: str, value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() | Decimal() if not math.isfinite(value):
            return ""  # how pandas writes an empty cell
        case float():
            return _text(column, Decimal(f"{value:.15g}"))  # a spreadsheet's precision
        case Decimal() if abs(value.adjusted()) < 100:
            return re.sub(r"\.0*\Z|(\.\d*?[1-9])0+\Z", r"\1", f"{value:f}")
        case datetime.date() | datetime.time() | datetime.timedelta():
            raise UsageError(
                f"The {column} is stored as a date or time ({value}), so what was typed is "
                "unknown. Format the column as text, and type it again."
            )
        case list() | dict():
            raise UsageError(f"The {column} should be one text or number, not a list or an object.")
    require_text(f"The {column}", text := str(value), empty=True)
    if _SPREADSHEET_ERROR.fullmatch(text.strip()):
        raise UsageError(f"The {column} is a spreadsheet's error, {text.strip()}.")
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def _id(value: Any) -> str | int | None:
    text = _text("id", value)
    is_whole = not isinstance(value, str) and re.fullmatch(r"-?\d{1,30}", text)
    return int(text) if is_whole else text or None


def _listed_choices(value: Any) -> list[str]:
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = [None]
    elif isinstance(value, str) or value is None:
        value = value.split("|") if value and value.strip() else []
    if not isinstance(value, list) or len(value) == 1 or len(value) > MAX_CHOICES:
        raise UsageError(
            f"The choices should be a JSON list, or a|b|c, of 2 to {MAX_CHOICES}. "
            "For more, use --labels."
        )
    return [" ".join(_text("choice", each).split()) for each in value]


def _choices(value: Any) -> str:
    pairs = zip(ascii_uppercase, _listed_choices(value), strict=False)
    return "".join(f"\n{letter}. {choice}" for letter, choice in pairs)


def _answer(value: Any, row: Row, layout: Layout, choices: Any) -> Gold | None:
    if is_structured(value):
        gold = structured_gold(value)
        has_choices = isinstance(gold, list) and _listed_choices(choices)
        return [_answer(each, row, layout, choices) for each in gold] if has_choices else gold
    text = _text("answer", value)
    if listed := _listed_choices(choices):
        if text.isdigit() and (text not in listed or int(text) <= len(listed)):
            raise UsageError(
                f"The answer {text} could count the choices from 0 or from 1. Give its letter."
            )
        return text or None
    dressed = _DRESSED.fullmatch(text) if isinstance(value, str) and len(text) < 100 else None
    if not dressed:
        return text or None
    before, digits, after = dressed.groups()
    return f"{before}{_number(digits, row.delimiter, layout.decimal)}{after}" or None


def _number(text: str, delimiter: str | None, mark: DecimalMark | None) -> str:
    """Text that is a number, with a decimal point and no grouping. Other text stays as it is."""
    digits = re.sub(r"[^-+\d.,]", "", text) if _SPACED.fullmatch(text) else text
    point = _WITH_POINT.fullmatch(digits) and digits.replace(",", "")
    comma = _WITH_COMMA.fullmatch(digits) and digits.replace(".", "").replace(",", ".")
    if mark == "comma":
        return comma or point or text
    if mark or not comma or comma == point:
        return point or text
    # Spreadsheets write semicolons where the comma is the decimal mark.
    if bool(point) != (delimiter == ";"):
        return point or comma
    raise UsageError(
        f"The answer {text} could be {comma} or {point or 'a list'}. "
        "Say which mark is the decimal one, with --decimal comma or --decimal point."
    )
