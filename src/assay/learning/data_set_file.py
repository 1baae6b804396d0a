"""Write an export's rows as JSON Lines or CSV, so that they read back exactly and none is lost."""

import csv
import json
from pathlib import Path
from typing import Any

from assay.core.describe import one_line
from assay.core.errors import UsageError
from assay.core.files import replacing
from assay.core.spreadsheet import as_cell
from assay.data import random_sample
from assay.data.question import BadRow
from assay.data.sources import Source


def write_data_set(path: Path, rows: list[dict[str, Any]]) -> None:
    """It replaces only an earlier export, all of whose questions are among the rows."""
    is_csv = path.suffix.lower() == ".csv"
    names = [*{name: None for each in rows for name in each}]
    lines: list[list[Any]] = [names, *([each.get(name) for name in names] for each in rows)]
    for text in (it for line in lines for it in line if is_csv and isinstance(it, str)):
        if as_cell(text) != text:
            raise UsageError(
                f"A spreadsheet would take {one_line(text, 40)!r} for a formula, and to guard it "
                "would change the data. Export to a .jsonl file."
            )
    if path.is_file() and path.stat().st_size:
        _require_nothing_lost(path, rows)
    encoding = "utf-8-sig" if is_csv else "utf-8"  # Excel needs the mark
    with (
        replacing(path) as draft,
        draft.open("w", encoding=encoding, errors="replace", newline="") as file,
    ):
        if is_csv:
            csv.writer(file).writerows([*map(as_cell, line)] for line in lines)
        else:
            file.writelines(json.dumps(each, ensure_ascii=False) + "\n" for each in rows)


def _require_nothing_lost(path: Path, rows: list[dict[str, Any]]) -> None:
    questions = {tuple(each["question"].split()) for each in rows}
    try:
        old = [row for _, row in Source.of(path, {}, graded=False).rows()]
    except UsageError:
        old = []
    cells = [dict(it.original if isinstance(it, BadRow) else it._row.original) for it in old]
    if not old or not all(
        random_sample.COLUMN in each and tuple(str(each.get("question")).split()) in questions
        for each in cells
    ):
        raise UsageError(f"{path} has rows that this export lacks. Choose another name.")
