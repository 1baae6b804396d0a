"""A batch's output: JSON Lines, Parquet, or CSV in which text stays text in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from decimal import Decimal
from pathlib import Path
from typing import Any, Protocol, Self

from assay.batch.draft import OutputDraft
from assay.core.keys import masked, masked_data
from assay.core.spreadsheet import FORMULA, as_cell
from assay.core.task import Outcome
from assay.data.row import as_json_text

SUFFIXES = (".jsonl", ".ndjson", ".csv", ".parquet")
_LAST = ["value", "fields", "sources", "answered_by"]  # so that earlier columns keep their places
_KEYS = ["id", "question", *(it.name for it in fields(Outcome) if it.name not in _LAST), "error"]
_COSTS = ["calls", "input_tokens", "output_tokens", "cost_usd"]
COLUMNS = [*_KEYS, *_COSTS, *_LAST]

# An amount, a telephone number or a dash can call nothing.
_INERT = re.compile(r"[-+][-\d .,()/%$€£¥]*(?:[eE][-+]?\d+)?")


@dataclass(frozen=True)
class AnsweredRow:
    """A row of the output. `kept` has the input's columns, and `number` is its place there."""

    id: str | int | None
    number: int
    question: str
    kept: Mapping[str, Any]
    outcome: Outcome
    error: str | None

    def as_data(self) -> dict[str, Any]:
        """All but `kept`."""
        own = {"id": self.id, "question": self.question, **self.outcome.to_dict()}
        return masked_data(own | {"error": self.error})

    def as_columns(self) -> dict[str, Any]:
        """The same by the `COLUMNS` of a table."""
        data = self.as_data()
        return {name: data["usage"][name] if name in _COSTS else data[name] for name in COLUMNS}


class Sink(Protocol):
    """What takes a batch's rows, in order. If it is `whole` at the end, no row is missing."""

    whole: bool

    def __enter__(self) -> Self: ...

    def __exit__(self, failure: object, *_: object) -> None: ...

    def write(self, row: AnsweredRow) -> None: ...

    @property
    def kept_the_old(self) -> bool: ...


class Output:
    """A batch's output as a text file, with the `kept` columns first.

    Each row is in the file once it is written. `guarded` counts the kept cells that had to change.

    A resume writes the file again from the store. It does that beside the old one, which it
    replaces only when it is as long, or `whole`.
    """

    def __init__(self, path: Path, kept: list[str]) -> None:
        self._is_csv = path.suffix.lower() == ".csv"
        self._draft = OutputDraft(path)
        self.whole, self.guarded = True, 0
        encoding = "utf-8-sig" if self._is_csv else "utf-8"  # Excel needs the mark
        self._file = io.TextIOWrapper(self._draft.file, encoding, errors="replace", newline="")
        self._table = csv.writer(self._file, quoting=csv.QUOTE_NONNUMERIC)
        if self._is_csv:
            self._table.writerow(map(as_cell, dict.fromkeys([*kept, *COLUMNS])))

    def __enter__(self) -> Self:
        with self._writing():
            self._draft.show_if_as_long()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._writing(), closing(self._draft):
            if failure is None:
                self._file.flush()
                self._draft.show() if self.whole else self._draft.show_if_as_long()

    @property
    def kept_the_old(self) -> bool:
        return not self._draft.is_shown

    def write(self, row: AnsweredRow) -> None:
        with self._writing():
            if self._is_csv:
                own = (as_cell(it) for name, it in row.as_columns().items() if name not in row.kept)
                self._table.writerow([*map(self._kept_cell, row.kept.values()), *own])
            else:
                own_data = {name: it for name, it in row.as_data().items() if name not in row.kept}
                text = json.dumps(own_data, ensure_ascii=False)
                text = f"{masked(as_json_text(row.kept))[:-1]}, {text[1:]}" if row.kept else text
                # Some readers take these for the end of a line.
                self._file.write(re.sub("[\x85\u2028\u2029]", _escaped, text) + "\n")
            self._file.flush()
            self._draft.show_if_as_long()

    def _kept_cell(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float | Decimal):
            return value
        text = masked(as_text(value))
        if FORMULA.match(bare := text.strip()) and not _INERT.fullmatch(bare):
            self.guarded += 1
            return f"'{text}"
        return text

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._draft.unwritable(error) from None


def rows_in_text(path: Path) -> int:
    """How many rows a CSV or JSON Lines output holds."""
    is_csv, rows, is_quoted = path.suffix.lower() == ".csv", 0, False
    with path.open("rb") as file:
        for line in file:
            is_quoted ^= is_csv and line.count(b'"') % 2 == 1
            rows += not is_quoted and bool(line.strip())
    return max(rows - is_csv, 0)


def as_text(value: Any) -> str:
    """A list or an object as JSON, and bytes in base64."""
    if isinstance(value, bytes):
        return as_json_text(value).strip('"')
    return as_json_text(value) if isinstance(value, Mapping | list | tuple) else str(value)


def _escaped(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"
