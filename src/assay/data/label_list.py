"""The labels that `--labels` or a setting gives: a,b,c or @FILE."""

import csv
import json
import re
from pathlib import Path
from typing import Any

from assay.core.errors import UsageError
from assay.core.files import read_text, text_or_file
from assay.core.labels import MAX_LABELS, Labels, labels_of
from assay.data.tables import read_rows

_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".jsonl")
_FENCE = re.compile(r"(?m)^```\w*\s*$")


def read_labels(given: Any) -> Labels | None:
    """A file has a label on each line, or is JSON, or is a table with a `label` column."""
    if not isinstance(given, str):
        return labels_of(given)
    if not given.startswith("@") or given.startswith("@@"):
        return labels_of(_in_text(text_or_file(given, "the labels")))
    path = Path(given[1:]).expanduser()
    suffix = path.suffix.lower()
    text = "" if suffix in _TABLES else _FENCE.sub("", read_text(path, "the labels"))
    try:
        if suffix in _TABLES:
            return labels_of(_in_table(path))
        return labels_of(_in_json(text) if suffix == ".json" else _in_text(text))
    except UsageError as error:
        raise UsageError(str(error) if path.name in str(error) else f"{path}: {error}") from None


def _in_json(text: str) -> Any:
    """An object is read as its pairs, so that a label that is given twice is noticed."""
    try:
        return (
            json.loads(text, object_pairs_hook=lambda pairs: [list(each) for each in pairs]) or []
        )
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The labels are not valid JSON: {error}.") from None


def _in_text(text: str) -> Any:
    lines = [line for each in text.splitlines() if (line := each.strip())]
    if re.match(r'\s*[\[{]\s*["\d\[{]', text):
        return _in_json(text)
    if len(lines) == 1:
        return [each for each in next(csv.reader(lines, skipinitialspace=True)) if each.strip()]
    described = [line.replace("\t", ": ", 1).split(": ", 1) for line in lines]
    names = {each[0] for each in described if len(each) == 2}
    return described if len(names) == len(lines) else lines


def _in_table(path: Path) -> list[Any]:
    found = []
    for row in read_rows(path, "label", None, None):
        if row.problem or "label" not in row.cells:
            raise UsageError(f"{row.where} {row.problem or 'has no label column'}.")
        if not _FENCE.match(str(row.cells["label"])):
            found.append([row.cells["label"], row.cells.get("description")])
        if len(found) > MAX_LABELS:
            break
    return found
