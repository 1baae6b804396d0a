"""A batch's output: JSON Lines, or CSV in which text stays text in a spreadsheet."""

import csv
import json
import os
import re
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

from assay.core.errors import UsageError
from assay.core.keys import masked_data
from assay.core.task import Outcome

SUFFIXES = (".jsonl", ".ndjson", ".csv")
_LAST = ["value", "fields"]  # so that the columns before them keep their places
_KEYS = ["id", "question", *(it.name for it in fields(Outcome) if it.name not in _LAST), "error"]
_COSTS = ["calls", "input_tokens", "output_tokens", "cost_usd"]
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff1d\uff0b\uff0d\uff20]")
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")


class Output:
    """A batch's output file.

    Each row is in the file once it is written.

    A resume writes the file again from the store. It does that beside the old one, which it
    replaces only when it is as long, or `whole`.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._is_csv = path, path.suffix.lower() == ".csv"
        self._old = path.stat().st_size if path.is_file() else 0
        self._place = path.with_name(f".{path.name}.partial") if self._old else path
        self.whole = True
        encoding = "utf-8-sig" if self._is_csv else "utf-8"  # Excel needs the mark
        try:
            self._file = self._place.open("w", encoding=encoding, errors="replace", newline="")
        except OSError as error:
            raise self._unwritable(error) from None
        self._table = csv.writer(self._file, quoting=csv.QUOTE_NONNUMERIC)
        if self._is_csv:
            self._table.writerow([*_KEYS, *_COSTS, *_LAST])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None and self.whole:
            self._take_its_place()
        elif self._place != self._path:
            self._place.unlink(missing_ok=True)
        try:
            self._file.close()
        except OSError as error:
            raise self._unwritable(error) from None

    @property
    def kept_the_old(self) -> bool:
        return self._place != self._path

    def write(self, row: dict[str, Any]) -> None:
        row = masked_data(row)
        try:
            if self._is_csv:
                values = [*(row[key] for key in _KEYS), *(row["usage"][key] for key in _COSTS)]
                self._table.writerow(map(_cell, [*values, *(row[key] for key in _LAST)]))
            else:
                # Some readers take these for the end of a line.
                text = json.dumps(row, ensure_ascii=False)
                self._file.write(re.sub("[\x85\u2028\u2029]", _escaped, text) + "\n")
            self._file.flush()
            if self._place != self._path and self._file.tell() >= self._old:
                self._take_its_place()
        except OSError as error:
            raise self._unwritable(error) from None

    def _take_its_place(self) -> None:
        if self._place != self._path:
            os.chmod(self._place, self._path.stat().st_mode if self._path.exists() else 0o600)
            self._place = self._place.replace(self._path)

    def _unwritable(self, error: OSError) -> UsageError:
        return UsageError(f"{self._path} cannot be written: {error.strerror}.")


def _escaped(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE.fullmatch(value):
        return f"'{value}"
    return value
