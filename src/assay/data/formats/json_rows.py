"""The rows of a JSON or JSON Lines file."""

import json
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

from assay.core.errors import UsageError
from assay.core.template import column_name
from assay.data.formats.reading import TableOptions, lines_of, require_small
from assay.data.names import CONTEXTS
from assay.data.row import Row, steps_of


class _Object(dict[str, Any]):
    """A JSON object that remembers all its pairs, so that a repeated key is seen."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _parsed(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_Object, parse_float=Decimal)


def _json_row(where: str, value: Any) -> Row:
    if isinstance(value, _Object):
        return Row.of(where, value.pairs)
    return Row(where, problem='should be an object, such as {"question": "..."}')


def json_rows(path: Path, file: TextIO, options: TableOptions) -> Iterator[Row]:
    """People give either suffix to either layout."""
    is_list = file.read(4096).lstrip().startswith("[")
    if is_list or path.suffix.lower() == ".json":
        require_small(path, path.stat().st_size, "Save it as JSON Lines (.jsonl)")
        file.seek(0)
        text = file.read()
        try:
            document = _parsed(text)
        except (ValueError, RecursionError) as error:
            if is_list or getattr(error, "msg", "") != "Extra data":
                raise UsageError(f"{path} is not valid JSON: {_cause(error)}.") from None
        else:
            for number, value in enumerate(_listed(path, document, options), 1):
                yield _json_row(f"{path}, item {number}", value)
            return
    for number, line in enumerate(lines_of(path, file), 1):
        if line.strip():
            where = f"{path}, line {number}"
            try:
                yield _json_row(where, _parsed(line.lstrip("\ufeff")))
            except (ValueError, RecursionError) as error:
                yield Row(
                    where, problem=f"is not valid JSON ({getattr(error, 'msg', _cause(error))})"
                )


def _cause(error: Exception) -> str:
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _listed(path: Path, document: Any, options: TableOptions) -> list[Any]:
    """The list of rows, which may be wrapped in an object. A passage there goes with each row."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        return [document]
    lists = [k for k, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    keys = {steps_of(each)[0] for each in options.keys}
    outside = keys & set(map(column_name, document))
    inside = any(keys & set(map(column_name, document[each][0])) for each in lists)
    if not lists or "question" in outside or (outside and not inside):
        return [document]
    if len(lists) > 1:
        raise UsageError(f"{path} holds several lists ({', '.join(lists)}). Save one by itself.")
    if all(isinstance(each, dict) and "paragraphs" in each for each in document[lists[0]]):
        return _questions_on_paragraphs(path, document[lists[0]])
    shared = {
        name: value
        for name, value in document.items()
        if column_name(name) in {*CONTEXTS, *keys} and isinstance(value, str)
    }
    return [
        _Object([*(it for it in shared.items() if it[0] not in row), *row.pairs])
        if shared and isinstance(row, _Object)
        else row
        for row in document[lists[0]]
    ]


def _questions_on_paragraphs(path: Path, articles: list[Any]) -> list[Any]:
    """SQuAD's layout."""
    try:
        return [
            _Object([("context", paragraph["context"]), *row.pairs])
            for article in articles
            for paragraph in article["paragraphs"]
            for row in paragraph["qas"]
        ]
    except (KeyError, TypeError, AttributeError):
        raise UsageError(
            f"Each of the paragraphs in {path} should have a context and qas."
        ) from None
