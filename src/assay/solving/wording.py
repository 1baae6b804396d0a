"""One question, put into the template of the `prompt` option."""

import json
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from assay.core.errors import UsageError
from assay.core.frames import is_pandas, plain_value
from assay.core.own_text import OwnText
from assay.core.template import Template
from assay.data.cells import RowReader
from assay.data.layout import COLUMNS, Layout
from assay.data.question import BadRow, own_text
from assay.data.row import Row

_NO_OTHER_PARTS = dict.fromkeys({*COLUMNS} - {"question", "choices"}, "")


def worded(question: Any, prompt: str | None) -> tuple[Any, OwnText | None]:
    """The whole question, and its own text if it has a template.

    A text fills a template's one column. A row, or its JSON, fills any number.
    """
    if prompt is None:
        return question, None
    template = Template(prompt)
    if not template.columns:
        if question:
            raise UsageError(
                "The prompt shows no column, so the question would be lost. Leave the question "
                "out, or give a prompt with {question} in it."
            )
        return template.filled({}), None
    row = Row.of("The question", _cells(question, template).items())
    layout = Layout(_NO_OTHER_PARTS, graded=False, templates=(template,))
    found = (reader := RowReader(row, layout, Path())).question()
    for name in sorted(reader.absent):
        raise UsageError(f"The prompt shows {{{name}}}, and the question has no such column.")
    if isinstance(found, BadRow):
        raise UsageError(found.problem.removeprefix(f"{row.where}: "))
    return found.question, own_text(found)


def _cells(question: Any, template: Template) -> Mapping[Any, Any]:
    if isinstance(question, Mapping) or (is_pandas(question) and question.ndim == 1):
        return {name: plain_value(value) for name, value in question.items()}
    if len(template.columns) == 1:
        return {template.columns[0]: question}
    try:
        cells = json.loads(question, parse_float=Decimal)
    except (ValueError, TypeError, RecursionError):
        cells = None
    if not isinstance(cells, dict):
        example = json.dumps(dict.fromkeys(template.columns, "..."), ensure_ascii=False)
        raise UsageError(f"The prompt shows several columns, so give the question as {example}.")
    return cells
