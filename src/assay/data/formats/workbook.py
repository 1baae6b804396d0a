"""The rows of an Excel workbook."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from assay.core.errors import UsageError
from assay.core.template import column_name
from assay.data.formats.header import HEADER_WITHIN, Numbered, as_line, find_header, no_header
from assay.data.formats.reading import TableOptions, require_small
from assay.data.row import Row

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)""")
_ESCAPED = re.compile("_x(00[01][0-9A-F])_")  # a control character, such as a carriage return
_CODE_PART = re.compile(r'"[^"]*"|\\.|[0# ()/:+-]')  # of a format: text, or the place of a digit


def workbook_rows(path: Path, options: TableOptions) -> Iterator[Row]:
    import openpyxl  # slow to import

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(each.file_size for each in archive.infolist())
        require_small(path, size, "Save it as CSV")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        try:
            yield from _sheet_rows(path, book, options)
        finally:
            book.close()
    except (UsageError, OSError):
        raise
    except Exception as error:  # zipfile, the XML parser and openpyxl each have their own
        raise UsageError(f"{path} is not a workbook that can be read: {error}.") from None


def _sheet_rows(path: Path, book: Any, options: TableOptions) -> Iterator[Row]:
    sheet = options.sheet
    sheets = [s for s in book.worksheets if sheet == s.title or (not sheet and _is_shown(s))]
    if not sheets:
        raise UsageError(f"{path} has no sheet {sheet!r}. It has {', '.join(book.sheetnames)}.")
    tables, tops, filled = [], [], []
    for each in sheets:
        rows = _filled_rows(each, options.skip_rows)
        top = list(islice(rows, HEADER_WITHIN))
        tops += [as_line(cells) for _, cells in top[:1]]
        filled += [each.title] if top else []
        if header := find_header(top, options):
            tables.append((each, header, chain(top, rows)))
    if not tables:
        raise no_header(path, options, tops)
    # A sheet of notes may start with a word such as "Input".
    tables = [it for it in tables if options.keys[0] in map(column_name, it[1].names)] or tables
    if len(tables) > 1:
        titles = ", ".join(each.title for each, _, _ in tables)
        raise UsageError(f"{path} has questions on several sheets ({titles}). Choose with --sheet.")
    table, header, below = tables[0]
    options.notes[:] = header.notes()
    if others := [each for each in filled if each != table.title]:
        options.notes.append(f"Only the sheet {table.title} is read, and not {', '.join(others)}.")
    place = f"{path}, sheet {table.title}" if len(book.worksheets) > 1 else str(path)
    for number, cells in _with_merged_cells(table, (it for it in below if it[0] > header.number)):
        if row := header.over(cells, f"{place}, row {number}"):
            yield row


def _with_merged_cells(sheet: Any, rows: Iterable[Numbered]) -> Iterator[Numbered]:
    """A cell that is merged over several rows belongs to each, but is stored only in the first."""
    from openpyxl.utils import column_index_from_string

    starts: dict[int, list[tuple[int, int]]] = {}
    # openpyxl finds merged cells only if it holds the whole workbook in memory.
    with sheet._get_source() as source:
        for found in _MERGED.finditer(source.read()):
            column = column_index_from_string(found[1].decode()) - 1
            starts.setdefault(int(found[2]), []).append((column, int(found[3])))
    spans: dict[int, tuple[int, Any]] = {}  # by column: the last row, and the value
    for number, stored in rows:
        cells = dict(enumerate(stored))
        spans = {column: span for column, span in spans.items() if span[0] >= number}
        spans |= {column: (last, cells.get(column)) for column, last in starts.get(number, ())}
        cells |= {column: value for column, (_, value) in spans.items()}
        yield number, [cells.get(each) for each in range(max(cells) + 1)]


def _filled_rows(sheet: Any, skip: int | None) -> Iterator[Numbered]:
    sheet.reset_dimensions()  # some programs record a wrong size
    for number, cells in islice(enumerate(sheet.iter_rows(), 1), skip, None):
        if any(each.value is not None for each in cells):
            yield number, [*map(_value, cells)]


def _value(cell: Any) -> Any:
    if isinstance(cell.value, str):
        return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), cell.value)
    if type(cell.value) is int and cell.value >= 0:
        return _as_code(cell.value, cell.number_format or "") or cell.value
    return cell.value


def _as_code(number: int, number_format: str) -> str | None:
    """The number as it is shown, if its format pads it with zeros, as 000-00-0000 does."""
    if "00" not in number_format:
        return None
    plain = re.sub(r"\[(?:\$-[^]]*|[A-Za-z]+\d*)\]|;.*", "", number_format)  # locale, colour, sign
    parts = _CODE_PART.findall(plain)
    places = [at for at, each in enumerate(parts) if each in ("0", "#")]
    if "".join(parts) != plain or parts.count("0") < 2:
        return None
    digits = [*f"{number:0{parts.count('0')}}"]
    shown = [each[1:-1] if each[0] == '"' else each[-1] for each in parts]
    for at in reversed(places):
        shown[at] = digits.pop() if digits else ""
    shown[places[0]] = "".join(digits) + shown[places[0]]
    return "".join(shown)


def _is_shown(sheet: Any) -> bool:
    return bool(sheet.sheet_state == "visible")
