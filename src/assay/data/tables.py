"""Stream the rows of a JSON Lines, JSON, CSV, TSV or xlsx file, with their cells by column name.

A fault in one row is given in its place. A fault in the whole file raises `UsageError`.
"""

import csv
import json
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from assay.core.errors import UsageError

MAX_LINE_CHARS = 10_000_000
# JSON and a workbook's strings are read whole. The other formats have no limit on size.
MAX_WHOLE_BYTES = 256 * 2**20
HEADER_WITHIN = 20  # rows
_NO_DELIMITER = "\x1f"


@dataclass(frozen=True)
class Row:
    """A file's row, named by `where`. A text table's has a `delimiter`, and only text in cells."""

    where: str
    cells: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None
    delimiter: str | None = None


class _Twice:
    """Stands in for the values of a name that a row has twice."""


TWICE = _Twice()


def column_name(text: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(text).strip().casefold())


def cells_of(pairs: Iterable[tuple[object, Any]]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for key, value in pairs:
        name = column_name(key)
        cells[name] = TWICE if name in cells else value
    return cells


def read_rows(path: Path, key: str, encoding: str | None, sheet: str | None) -> Iterator[Row]:
    """`key` is the column that marks a table's header."""
    suffix = path.suffix.lower()
    try:
        if suffix in (".xlsx", ".xlsm"):
            yield from _workbook(path, key, sheet)
        elif suffix in (".jsonl", ".ndjson", ".json", ".csv", ".tsv"):
            with path.open(encoding=encoding or "utf-8-sig", newline="") as file:
                yield from _json(path, file) if "json" in suffix else _text_table(path, file, key)
        else:
            raise UsageError(f"{path} should be a .jsonl, .json, .csv, .tsv or .xlsx file.")
    except UnicodeError:
        raise UsageError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, "
            "as in --encoding cp1252, gbk or utf-16."
        ) from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror or error}.") from None


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    file.seek(0)
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARS:
            raise UsageError(f"{path}, line {number} is longer than {MAX_LINE_CHARS:,} characters.")
        yield line


class _Object(dict[str, Any]):
    """A JSON object that remembers all its pairs, so that a repeated key is seen."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _parsed(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_Object, parse_float=Decimal)


def _json_row(where: str, value: Any) -> Row:
    if isinstance(value, _Object):
        return Row(where, cells_of(value.pairs))
    return Row(where, problem='should be an object, such as {"question": "..."}')


def _json(path: Path, file: TextIO) -> Iterator[Row]:
    """People give either suffix to either layout."""
    is_list = file.read(4096).lstrip().startswith("[")
    if is_list or path.suffix.lower() == ".json":
        _require_small(path, path.stat().st_size, "Save it as JSON Lines (.jsonl)")
        file.seek(0)
        text = file.read()
        try:
            document = _parsed(text)
        except (ValueError, RecursionError) as error:
            if is_list or getattr(error, "msg", "") != "Extra data":
                raise UsageError(f"{path} is not valid JSON: {_cause(error)}.") from None
        else:
            for number, value in enumerate(_listed(path, document), 1):
                yield _json_row(f"{path}, item {number}", value)
            return
    for number, line in enumerate(_lines(path, file), 1):
        if line.strip():
            where = f"{path}, line {number}"
            try:
                yield _json_row(where, _parsed(line.lstrip("\ufeff")))
            except (ValueError, RecursionError) as error:
                yield Row(
                    where, problem=f"is not valid JSON ({getattr(error, 'msg', _cause(error))})"
                )


def _cause(error: Exception) -> str:
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _listed(path: Path, document: Any) -> list[Any]:
    """The list of rows, which may be wrapped in an object."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or "question" in map(column_name, document):
        return [document]
    lists = [k for k, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) > 1:
        raise UsageError(f"{path} holds several lists ({', '.join(lists)}). Save one by itself.")
    return list(document[lists[0]]) if lists else [document]


def _require_small(path: Path, size: int, advice: str) -> None:
    if size > MAX_WHOLE_BYTES:
        raise UsageError(f"{path} holds more than {MAX_WHOLE_BYTES // 2**20} MB. {advice}.")


def _text_table(path: Path, file: TextIO, key: str) -> Iterator[Row]:
    """The delimiter is the one that makes a header. Under a lone heading, a line is one cell."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))
    top = list(islice(filter(str.strip, _lines(path, file)), HEADER_WITHIN))
    headers = [
        (line, cells, delimiter)
        for line in top
        for delimiter in ",;\t|"
        for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        if key in map(column_name, cells)
    ]
    if not headers:
        raise _no_header(path, key, top[:1])
    line, header, delimiter = max(headers[:4], key=lambda found: len(found[1]))
    delimiter = delimiter if len(header) > 1 else _NO_DELIMITER
    lines = _lines(path, file)
    above = next(number for number, each in enumerate(lines, 1) if each == line)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        first, cells, problem = above + reader.line_num + 1, [], None
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            problem = 'has a stray quotation mark. Inside a quoted cell, write one as ""'
        last = above + reader.line_num
        where = f"{path}, line {first}" if first == last else f"{path}, lines {first} to {last}"
        named = max(index for index, name in enumerate(header) if name.strip()) + 1
        if any(cell.strip() for cell in cells[len(header) :]):
            problem = (
                f"has {len(cells)} cells, and the header has {named}. "
                f"Put quotation marks around a cell that holds {delimiter!r}"
            )
        if problem:
            yield Row(where, problem=problem)
        elif row := _under(header, cells, where, delimiter):
            yield row


def _under(header: Sequence[Any], cells: Sequence[Any], where: str, by: str | None) -> Row | None:
    """None for an empty row, or the header again."""
    filled = [column_name(cell) for cell in cells if cell is not None and str(cell).strip()]
    if not filled or filled == [column_name(each) for each in header if str(each or "").strip()]:
        return None
    pairs = ((name, cells[at] if at < len(cells) else None) for at, name in enumerate(header))
    return Row(where, cells_of(pair for pair in pairs if str(pair[0] or "").strip()), delimiter=by)


def _no_header(path: Path, key: str, tops: list[str]) -> UsageError:
    """`tops` are the first rows of its sheets."""
    if not tops:
        return UsageError(f"{path} is empty.")
    starts = " and ".join(repr(each.strip()[:100]) for each in tops[:5])
    return UsageError(
        f"{path} has no column {key!r} in its first {HEADER_WITHIN} rows; it starts with "
        f"{starts}. Add a header, or name the column: --column question=NAME."
    )


def _workbook(path: Path, key: str, sheet: str | None) -> Iterator[Row]:
    import openpyxl  # slow to import

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(each.file_size for each in archive.infolist())
        _require_small(path, size, "Save it as CSV")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        try:
            yield from _sheet_rows(path, book, key, sheet)
        finally:
            book.close()
    except (UsageError, OSError):
        raise
    except Exception as error:  # zipfile, the XML parser and openpyxl each have their own
        raise UsageError(f"{path} is not a workbook that can be read: {error}.") from None


def _sheet_rows(path: Path, book: Any, key: str, sheet: str | None) -> Iterator[Row]:
    sheets = [s for s in book.worksheets if sheet == s.title or (not sheet and _is_shown(s))]
    if not sheets:
        raise UsageError(f"{path} has no sheet {sheet!r}. It has {', '.join(book.sheetnames)}.")
    tables, tops = [], dict[str, str]()
    for each in sheets:
        each.reset_dimensions()  # some programs record a wrong size
        rows = (
            (number, cells)
            for number, cells in enumerate(each.iter_rows(values_only=True), 1)
            if any(cell is not None for cell in cells)
        )
        for _, cells in islice(rows, HEADER_WITHIN):
            tops.setdefault(each.title, ", ".join(str(it) for it in cells if it is not None))
            if key in map(column_name, cells):
                tables.append((each.title, cells, rows))
                break
    if not tables:
        raise _no_header(path, key, list(tops.values()))
    if len(tables) > 1:
        titles = ", ".join(title for title, _, _ in tables)
        raise UsageError(f"{path} has questions on several sheets ({titles}). Choose with --sheet.")
    title, header, rows = tables[0]
    place = f"{path}, sheet {title}" if len(book.worksheets) > 1 else str(path)
    for number, cells in rows:
        if row := _under(header, cells, f"{place}, row {number}", None):
            yield row


def _is_shown(sheet: Any) -> bool:
    return bool(sheet.sheet_state == "visible")
