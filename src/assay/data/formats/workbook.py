"""The rows of an Excel workbook."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from assay.core.errors import UsageError
from assay.core.template import column_name
from assay.data.formats.header import HEADER_WITHIN, Numbered, as_line, find_header, no_header
from assay.data.formats.reading import TableOptions, require_small
from assay.data.row import Row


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
    tables, tops = [], []
    for each in sheets:
        rows = _filled_rows(each, options.skip_rows)
        top = list(islice(rows, HEADER_WITHIN))
        tops += [as_line(cells) for _, cells in top[:1]]
        if header := find_header(top, options):
            tables.append((each.title, header, chain(top, rows)))
    if not tables:
        raise no_header(path, options, tops)
    # A sheet of notes may start with a word such as "Input".
    tables = [it for it in tables if options.keys[0] in map(column_name, it[1].names)] or tables
    if len(tables) > 1:
        titles = ", ".join(title for title, _, _ in tables)
        raise UsageError(f"{path} has questions on several sheets ({titles}). Choose with --sheet.")
    title, header, below = tables[0]
    options.titles[:] = [as_line(cells) for _, cells in header.above]
    place = f"{path}, sheet {title}" if len(book.worksheets) > 1 else str(path)
    for number, cells in below:
        if number > header.number and (row := header.over(cells, f"{place}, row {number}")):
            yield row


def _filled_rows(sheet: Any, skip: int | None) -> Iterator[Numbered]:
    sheet.reset_dimensions()  # some programs record a wrong size
    for number, cells in islice(enumerate(sheet.iter_rows(), 1), skip, None):
        if any(each.value is not None for each in cells):
            yield number, [*map(_value, cells)]


def _value(cell: Any) -> Any:
    """A code that is shown with leading zeros keeps them."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
        return f"{cell.value:0{len(cell.number_format)}}"
    return cell.value


def _is_shown(sheet: Any) -> bool:
    return bool(sheet.sheet_state == "visible")
