"""The labels that `--labels` or a setting gives: a,b,c or @FILE or @FILE:COLUMN."""

import csv
import json
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from assay.answers.label import folded
from assay.core.errors import UsageError
from assay.core.files import read_text, text_or_file
from assay.core.labels import MAX_LABELS, Labels, labels_of
from assay.core.log import logger
from assay.core.template import column_name
from assay.data.formats.reading import TableOptions
from assay.data.row import look_up, text_of
from assay.data.tables import read_rows

_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".jsonl", ".parquet")
_IN_A_COLUMN = re.compile(r"(?i)(.+\.(?:[ct]sv|xls[xm]|jsonl?|ndjson|parquet)):(.+)")
_HEADING = re.compile(r"""(?im)(?:^|[,;\t|])[" ]*label[" ]*(?:[,;\t|\r]|$)""")
_BULLET = re.compile(r"\A[-*•] +")
_DESCRIPTION = re.compile(r": |:\Z|：|\t")
_FENCE = re.compile(r"(?m)^```\w*\s*$")


def read_labels(given: Any, table: TableOptions | None = None) -> Labels | None:
    """A file has a label on each line, or is JSON, or is a table with a `label` column.

    `@FILE:COLUMN` is the different values in that column, read as `table` says.
    """
    if not isinstance(given, str):
        return labels_of(given)
    if not given.startswith("@") or given.startswith("@@"):
        return labels_of(_in_text(text_or_file(given, "the labels")))
    path = Path(given[1:]).expanduser()
    if (found := _IN_A_COLUMN.fullmatch(given[1:])) and not path.exists():
        return labels_of(_in_column(Path(found[1]).expanduser(), found[2], table or TableOptions()))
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

    def entries(pairs: list[tuple[str, Any]]) -> list[Any]:
        named = dict(pairs)
        is_one = "label" in named and named.keys() <= {"label", "description"}
        return [named["label"], named.get("description")] if is_one else [*map(list, pairs)]

    try:
        return json.loads(text, object_pairs_hook=entries) or []
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The labels are not valid JSON: {error}.") from None


def _in_text(text: str) -> Any:
    if re.match(r'\s*[\[{]\s*["\d\[{]', text):
        return _in_json(text)
    lines = [line for each in text.splitlines() if (line := each.strip()) and line[:2] != "# "]
    if len(lines) == 1:
        line = lines[0] if "," in lines[0] else lines[0].replace("，", ",")
        return [each for each in next(csv.reader([line], skipinitialspace=True)) if each.strip()]
    lines = [_BULLET.sub("", each).removesuffix(",") for each in lines]
    parts = [_DESCRIPTION.split(each, maxsplit=1) for each in lines]
    names = [each[0] for each in parts if len(each) == 2]
    if not names or len(set(names)) < len(names):  # as in "Card: lost" and "Card: stolen"
        return lines
    if len(names) < len(lines):
        raise UsageError(
            f"What follows {names[0]!r} could be its description or part of the label. Describe "
            "every label, or write them as JSON."
        )
    return parts


def _in_table(path: Path) -> list[Any]:
    if path.suffix.lower() in (".csv", ".tsv") and not _HEADING.search(
        read_text(path, "the labels")
    ):
        raise UsageError(f"Its column of labels needs the heading label. Or write @{path}:COLUMN.")
    found = []
    for row in read_rows(path, TableOptions(keys=("label",), known=frozenset(["description"]))):
        if row.problem or "label" not in row.cells:
            raise UsageError(f"{row.where} {row.problem or 'has no label column'}.")
        if not _FENCE.match(str(row.cells["label"])):
            found.append([row.cells["label"], row.cells.get("description")])
        if len(found) > MAX_LABELS:
            break
    return found


def _in_column(path: Path, heading: str, table: TableOptions) -> list[str]:
    """Each in its commonest spelling, and in alphabetical order, whatever that of the rows."""
    found, name = defaultdict[str, Counter[str]](Counter), column_name(heading)
    for row in read_rows(path, replace(table, keys=(name,), notes=[])):
        if row.problem:
            raise UsageError(f"{row.where} {row.problem}.")
        if text := text_of("label", look_up(row.cells, name)):
            found[folded(unicodedata.normalize("NFKC", text).removesuffix("."))][text] += 1
        if len(found) > MAX_LABELS:
            break
    if not found:
        raise UsageError(f"{path} has no labels in a column {heading!r}.")
    labels = []
    for spellings in found.values():
        label, *others = sorted(spellings, key=lambda it: (-spellings[it], len(it), it.swapcase()))
        labels.append(label)
        if others:
            logger.warning("In %s, %r is taken for the label %r.", path, others[0], label)
    return sorted(labels, key=str.casefold)
