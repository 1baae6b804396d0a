"""A batch's output as a Parquet file."""

import datetime
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from assay.batch.kept import KeptColumns
from assay.batch.output import COLUMNS, AnsweredRow, as_text
from assay.core.files import replacing
from assay.core.keys import masked
from assay.data.formats.parquet import ROWS_AT_ONCE, arrow

_OURS: dict[str, type] = {"confidence": float, "cost_usd": float, "calibrated": bool}
_OURS |= dict.fromkeys(("calls", "input_tokens", "output_tokens"), int)


class _Shorter(Exception):
    """The rows so far are fewer than the old file has."""


class ParquetOutput:
    """It takes its place at the end, since a part of a Parquet file cannot be read.

    A kept column has the type that it has in the Parquet `source`, or else that of its values if
    they are all of one plain kind. Anything else is text, with lists and objects as JSON.
    """

    def __init__(self, path: Path, kept: KeptColumns, ids: set[type], source: Path | None) -> None:
        self._path, self._arrow, self.whole, self.kept_the_old = path, arrow(), True, False
        types = {name: self._type_of(kept.kinds[heading]) for heading, name in kept.names.items()}
        for each in self._arrow.parquet.read_schema(source) if source else ():
            types |= {kept.names[each.name]: each.type} if each.name in kept.names else {}
        for name in COLUMNS:
            types.setdefault(name, self._type_of(ids if name == "id" else {_OURS.get(name, str)}))
        self._schema, self._stack = self._arrow.schema(types), ExitStack()
        self._texts = {name for name, kind in types.items() if kind == self._arrow.string()}
        self._waiting: list[dict[str, Any]] = []
        self._written = 0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            draft = stack.enter_context(replacing(self._path))
            self._file = stack.enter_context(self._arrow.parquet.ParquetWriter(draft, self._schema))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with suppress(_Shorter), self._stack:
            self._flush()
            if (failure or not self.whole) and self._written < self._rows_there():
                self.kept_the_old = True
                raise _Shorter

    def write(self, row: AnsweredRow) -> None:
        cells = row.as_columns() | dict(row.kept)
        texts = {it: masked(as_text(cells[it])) for it in self._texts if cells[it] is not None}
        self._waiting.append(cells | texts)
        if len(self._waiting) == ROWS_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        rows, self._waiting = self._waiting, []
        self._file.write_table(self._arrow.Table.from_pylist(rows, self._schema))
        self._written += len(rows)

    def _rows_there(self) -> int:
        try:
            return int(self._arrow.parquet.read_metadata(self._path).num_rows)
        except (OSError, self._arrow.ArrowException):
            return 0

    def _type_of(self, kinds: set[type]) -> Any:
        arrow = self._arrow
        plain = {
            int: arrow.int64(),
            float: arrow.float64(),
            bool: arrow.bool_(),
            datetime.date: arrow.date32(),
            datetime.datetime: arrow.timestamp("us"),
        }
        return plain.get(next(iter(kinds)), arrow.string()) if len(kinds) == 1 else arrow.string()
