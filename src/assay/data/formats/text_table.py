"""The rows of a CSV or TSV file."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TextIO

from assay.core.describe import count
from assay.core.errors import UsageError
from assay.data.formats import reading
from assay.data.formats.header import HEADER_WITHIN, Header, as_line, find_header, no_header
from assay.data.formats.reading import TableOptions, lines_of
from assay.data.row import Row

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"


def text_table_rows(path: Path, file: TextIO, options: TableOptions) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), reading.MAX_LINE_CHARS))
    header, delimiter, is_padded = _header(path, file, options)
    record: list[str] = []

    def remembered() -> Iterator[str]:
        for line in islice(lines_of(path, file), header.number, None):
            record.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=delimiter, skipinitialspace=True, strict=True)
    named = max(index for index, name in enumerate(header.names) if name.strip()) + 1
    is_fenced = any(as_line(cells).startswith("```") for _, cells in header.above)
    while True:
        first, cells, problem = header.number + reader.line_num + 1, [], None
        record.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            problem = 'has a stray quotation mark. Inside a quoted cell, write one as ""'
        last = header.number + reader.line_num
        where = f"{path}, line {first}" if first == last else f"{path}, lines {first} to {last}"
        if any(cell.strip() for cell in cells[len(header.names) :]):
            problem = (
                f"has {len(cells)} cells, and the header has {named}. "
                f"Put quotation marks around a cell that holds {delimiter!r}"
            )
        if is_fenced and record[0].strip() == "```":  # the end of a table copied from Markdown
            is_fenced = False
        elif problem:
            yield Row(where, problem=problem)
        elif cells == [""] and len(header.names) == 1 and '"' in record[0]:  # an empty cell, quoted
            yield Row.of(where, [(header.names[0], "")])
        elif row := header.over(cells, where, delimiter=delimiter):
            yield row if is_padded else _with_its_spaces(row, cells, record, delimiter)


def _with_its_spaces(row: Row, cells: list[str], record: list[str], delimiter: str) -> Row:
    """A row's original cells keep the spaces that they start with."""
    if not any(line.startswith(" ") or f"{delimiter} " in line for line in record):
        return row
    exact = next(csv.reader(record, delimiter=delimiter))
    if len(exact) != len(cells) or any(
        a.lstrip(" ") != b.lstrip(" ") for a, b in zip(exact, cells, strict=True)
    ):
        return row
    names = (name for name, _ in row.original)
    return replace(row, original=[*zip(names, exact, strict=False), *row.original[len(exact) :]])


def _header(path: Path, file: TextIO, options: TableOptions) -> tuple[Header, str, bool]:
    """With the delimiter that makes it, and whether spaces follow that.

    Under a lone heading, a line is one cell.
    """
    numbered = islice(enumerate(lines_of(path, file), 1), options.skip_rows, None)
    top = dict(islice((it for it in numbered if it[1].strip(" \r\n" + _DELIMITERS)), HEADER_WITHIN))
    if options.header and top:
        return Header(min(top) - 1, options.header), _fitting(path, top, options), False
    found = []
    for delimiter in _DELIMITERS:
        rows = [(number, _cells(line, delimiter)) for number, line in top.items()]
        header = find_header(rows, options)
        # A word that is alone on its line may be a row of a table that has another delimiter.
        if header and (len(header.names) > 1 or not _is_a_table(list(top.values()), header)):
            found.append((header, delimiter))
    if not found:
        raise no_header(path, options, list(top.values())[:1])
    header, delimiter = max(found, key=lambda each: each[0].merit)
    options.notes[:] = header.notes()
    delimiter = delimiter if len(header.names) > 1 else _NO_DELIMITER
    return header, delimiter, f"{delimiter} " in top[header.number]


def _is_a_table(lines: list[str], header: Header) -> bool:
    return bool(header.above) and any(
        2 * sum(len(_cells(line, each)) == width for line in lines) > len(lines)
        for each in _DELIMITERS
        if (width := len(_cells(lines[0], each))) > 1
    )


def _fitting(path: Path, top: dict[int, str], options: TableOptions) -> str:
    """The delimiter that gives the first row of a table with no header a cell for each name."""
    if len(options.header) == 1:
        return _NO_DELIMITER
    rows = {
        each: next(csv.reader(top.values(), delimiter=each, skipinitialspace=True))
        for each in ("\t" if path.suffix.lower() == ".tsv" else "") + _DELIMITERS
    }
    width = len(options.header)
    for delimiter, cells in rows.items():
        if len(cells) >= width and not any(cells[width:]):
            return delimiter
    raise UsageError(
        f"--header has {width} names, and the first row of {path} has "
        f"{count(max(map(len, rows.values())), 'cell')}. To pass over a title, add --skip-rows N."
    )


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
