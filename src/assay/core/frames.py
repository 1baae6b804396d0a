"""Data frames and series, of pandas, Polars and the like, as rows of plain Python values."""

import math
import sys
from collections.abc import Iterator
from typing import Any

from assay.core.errors import UsageError

_LIBRARIES = {"pandas", "polars", "pyarrow", "modin", "cudf", "dask", "duckdb"}


def is_frame(data: object) -> bool:
    """Whether it has columns and rows. Iterating over one gives its columns, and not its rows."""
    if not _LIBRARIES & sys.modules.keys() or isinstance(data, list | tuple | str):
        return False
    import narwhals as nw  # slow to import

    if is_pandas(data):
        return getattr(data, "ndim", 0) == 2
    return isinstance(nw.from_native(data, pass_through=True), nw.DataFrame | nw.LazyFrame)


def is_pandas(data: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def frame_rows(data: Any) -> Iterator[dict[Any, Any]]:
    """A missing value is None. The named levels of a pandas index are columns too."""
    import narwhals as nw

    if is_pandas(data):
        for name in data.columns[data.columns.duplicated()]:
            raise UsageError(f"The data frame has two columns named {name}.")
        named = [it for it in data.index.names if it is not None and it not in data.columns]
        data = data.reset_index(named) if named else data
    frame = nw.from_native(data)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    short = [name for name, kind in frame.schema.items() if kind == nw.Float32]
    for row in frame.iter_rows(named=True):
        row |= {name: as_typed(plain_value(row[name])) for name in short}
        yield {name: plain_value(value) for name, value in row.items()}


def as_typed(number: float | None) -> float | None:
    """A 32-bit float as the shortest decimal that gives it: 0.1, and not 0.10000000149."""
    import numpy as np

    return None if number is None else float(str(np.float32(number)))


def plain_value(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's, and every kind of missing value as None."""
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value).__module__ == "numpy":
        is_float = value.ndim == 0 and value.dtype.kind == "f"
        value = float(str(value)) if is_float else value.tolist()
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, list):
        return list(map(plain_value, value))
    if isinstance(value, dict):
        return {key: plain_value(each) for key, each in value.items()}
    return None if type(value).__name__ in ("NAType", "NaTType") else value
