"""The rows of a Parquet file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from assay.core.errors import UsageError, missing_extra
from assay.core.frames import as_typed
from assay.data.row import Row

ROWS_AT_ONCE = 512


def arrow() -> Any:
    """`pyarrow`, with its module for Parquet."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise UsageError(missing_extra("Parquet", "parquet")) from None
    return pyarrow


def parquet_rows(path: Path) -> Iterator[Row]:
    pyarrow, number = arrow(), 0
    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(ROWS_AT_ONCE, use_threads=False):
                names = batch.schema.names
                for values in zip(*map(_values, batch.columns), strict=True):
                    number += 1
                    yield Row.of(f"{path}, row {number}", zip(names, values, strict=True))
    except (pyarrow.ArrowException, ValueError, OverflowError) as error:
        raise UsageError(f"{path} is not a Parquet file that can be read: {error}") from None


def _values(column: Any) -> list[Any]:
    values: list[Any] = column.to_pylist()
    return list(map(as_typed, values)) if column.type == arrow().float32() else values
