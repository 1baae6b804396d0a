"""Stream the rows of a JSON Lines, JSON, CSV, TSV, xlsx or Parquet file.

A fault in one row is given in its place. A fault in the whole file raises `UsageError`.
"""

from collections.abc import Iterator
from pathlib import Path

from assay.core.errors import UsageError
from assay.data.formats.json_rows import json_rows
from assay.data.formats.parquet import parquet_rows
from assay.data.formats.reading import TableOptions
from assay.data.formats.text_table import text_table_rows
from assay.data.formats.workbook import workbook_rows
from assay.data.row import Row

_WORKBOOKS = (".xlsx", ".xlsm")
_TEXT_TABLES = (".csv", ".tsv")
_JSON = (".jsonl", ".ndjson", ".json")


def read_rows(path: Path, options: TableOptions) -> Iterator[Row]:
    suffix, encoding = path.suffix.lower(), options.encoding
    if (options.header or options.skip_rows) and suffix not in (*_WORKBOOKS, *_TEXT_TABLES):
        raise UsageError(f"--header and --skip-rows are for CSV, TSV and xlsx, and not for {path}.")
    try:
        if suffix in _WORKBOOKS:
            yield from workbook_rows(path, options)
        elif suffix == ".parquet":
            yield from parquet_rows(path)
        elif suffix in (*_JSON, *_TEXT_TABLES):
            with path.open(encoding=encoding or "utf-8-sig", newline="") as file:
                yield from (json_rows if suffix in _JSON else text_table_rows)(path, file, options)
        else:
            raise UsageError(
                f"{path} should be a .jsonl, .json, .csv, .tsv, .xlsx or .parquet file, or a "
                "folder. To ask about one document, give it with --file."
            )
    except UnicodeError:
        raise UsageError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, "
            "as in --encoding cp1252, gbk or utf-16."
        ) from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror or error}.") from None
