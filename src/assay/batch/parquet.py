"""A batch's output as a Parquet file."""

import datetime
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from assay.batch.draft import OutputDraft
from assay.batch.kept import KeptColumns
from assay.batch.output import COLUMNS, AnsweredRow, as_text
from assay.core.keys import masked
from assay.data.formats.parquet import ROWS_AT_ONCE, arrow

_OURS: dict[str, type] = {"confidence": float, "cost_usd": float, "calibrated": bool}
_OURS |= dict.fromkeys(("calls", "input_tokens", "output_tokens"), int)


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
        self._schema = self._arrow.schema(types)
        self._texts = {name for name, kind in types.items() if kind == self._arrow.string()}
        self._waiting: list[dict[str, Any]] = []
        self._written = 0

    def __enter__(self) -> Self:
        self._draft = OutputDraft(self._path)
        self._file = self._arrow.parquet.ParquetWriter(self._draft.file, self._schema)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            with closing(self._draft):
                with self._file:
                    self._flush()
                is_part = failure or not self.whole
                self.kept_the_old = bool(is_part) and self._written < rows_in_parquet(self._path)
                if not (self.kept_the_old or (failure and self._draft.was_overtaken)):
                    self._draft.show()
        except OSError as error:
            raise self._draft.unwritable(error) from None

    def write(self, row: AnsweredRow) -> None:
        cells = row.as_columns() | dict(row.kept)
        texts = {it: masked(as_text(cells[it])) for it in self._texts if cells[it] is not None}
        self._waiting.append(cells | texts)
        if len(self._waiting) == ROWS_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        rows, self._waiting = self._waiting, []
        try:
            self._file.write_table(self._arrow.Table.from_pylist(rows, self._schema))
        except OSError as error:
            raise self._draft.unwritable(error) from None
        self._written += len(rows)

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


def rows_in_parquet(path: Path) -> int:
    """0 if it is not there, or is no Parquet file."""
    pyarrow = arrow()
    try:
        return int(pyarrow.parquet.read_metadata(path).num_rows)
    except (OSError, pyarrow.ArrowException):
        return 0
