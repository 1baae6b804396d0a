"""How to read a file, and the limits on it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from assay.core.errors import UsageError

MAX_LINE_CHARS = 10_000_000
# JSON and a workbook's strings are read whole. The other formats have no limit on size.
MAX_WHOLE_BYTES = 256 * 2**20


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to find a table in its file.

    Its header has one of the `keys`, the first of which an error names. Other `known` names make a
    header likelier. `header` has the names for a table that has none, and `skip_rows` is the
    number of rows above it. `notes` receives a sentence on each part of the file that is left out.
    """

    keys: tuple[str, ...] = ()
    known: frozenset[str] = frozenset()
    advice: str = ""
    encoding: str | None = None
    sheet: str | None = None
    header: tuple[str, ...] = ()
    skip_rows: int | None = None
    notes: list[str] = field(default_factory=list)


def lines_of(path: Path, file: TextIO) -> Iterator[str]:
    file.seek(0)
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARS:
            raise UsageError(f"{path}, line {number} is longer than {MAX_LINE_CHARS:,} characters.")
        yield line.removeprefix("\ufeff")  # files that were joined each bring a byte-order mark


def require_small(path: Path, size: int, advice: str) -> None:
    if size > MAX_WHOLE_BYTES:
        raise UsageError(f"{path} holds more than {MAX_WHOLE_BYTES // 2**20} MB. {advice}.")
