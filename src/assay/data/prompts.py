"""The `prompt` of a job, or its rival prompts, as templates with names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from assay.core.arguments import require_text
from assay.core.errors import UsageError
from assay.core.files import text_or_file
from assay.core.log import logger
from assay.core.task import TaskOptions
from assay.core.template import Template
from assay.data.gold import gold_text
from assay.data.names import LIKE_AN_ANSWER
from assay.data.question import Question
from assay.data.row import structure_in

MAX_PROMPTS = 10
_MAX_DEPTH = 5  # of the nested fields that are searched for the gold
_ROWS_TO_A_CLASS = 5  # with fewer, two columns may go together by chance

Prompts = str | Iterable[str] | Mapping[str, str]


def named_prompts(given: Any) -> dict[str, Template]:
    """From one text, a list of them, or a dict of them by name."""
    if given is None:
        return {}
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    if not isinstance(given, Mapping):
        given = {f"prompt {number}": text for number, text in enumerate(given, 1)}
    if len(given) > MAX_PROMPTS:
        raise UsageError(f"Give at most {MAX_PROMPTS} prompts.")
    found: dict[str, Template] = {}
    for name, text in given.items():
        require_text("The prompt", text)
        template = Template(text.strip())
        for other in (each for each in found if found[each] == template):
            raise UsageError(f"Two prompts are the same: {other} and {name}.")
        found[str(name)] = template
    return found


def question_about_files(options: TaskOptions) -> str:
    """Files need no question if the answer is a label or a record. Otherwise this is empty."""
    if options.labels:
        return "Which label fits this document?"
    return "Extract the record from this document." if options.schema else ""


def read_prompts(given: str | Sequence[str] | None) -> dict[str, Template]:
    """From flags, each of which is a text or `@FILE`. A file gives its prompt its name."""
    flags = [given] if isinstance(given, str) else given or ()
    paths = [it[1:] if it.startswith("@") and it[:2] != "@@" else None for it in flags]
    stems = [each and Path(each).stem for each in paths]
    names = [
        f"prompt {number}" if not stem else stem if stems.count(stem) == 1 else path
        for number, (stem, path) in enumerate(zip(stems, paths, strict=True), 1)
    ]
    texts = [text_or_file(each, "the prompt") for each in flags]
    return named_prompts(
        dict(zip(names, texts, strict=True)) if len({*names}) == len(names) else texts
    )


def require_hidden_gold(questions: Sequence[Question]) -> list[str]:
    """Refuse a prompt that shows a copy of the gold, as `{label_text}` may be.

    A column that is not named like one may be what is asked about, so that only gets a warning.
    The warnings are logged, and returned.
    """
    row, warnings = questions[0]._row, []
    golds = [_as_choice(gold_text(each.answer), each) for each in questions] if row.shown else []
    for name in row.shown if all(golds) else ():
        for path, texts in _with_fields(name, [it._row.shown.get(name, "") for it in questions]):
            pairs = [
                (_as_choice(text, question), gold)
                for text, question, gold in zip(texts, questions, golds, strict=True)
                if text
            ]
            is_named_so = (row.gold_column or "answer") in path or LIKE_AN_ANSWER.search(path)
            is_copy = is_named_so and all(text == gold for text, gold in pairs)
            if 2 * len(pairs) > len(questions) and (is_copy or _gives_away(pairs)):
                rows = "every row" if len(pairs) == len(questions) else f"{len(pairs):,} rows"
                fault = f"The prompt shows {{{path}}}, which gives the gold answer in {rows}."
                if is_named_so:
                    raise UsageError(f"{fault} Take it out.")
                warnings.append(f"{fault} Unless that is the task, the scores mean nothing.")
                logger.warning("%s", warnings[-1])
    return warnings


def _with_fields(path: str, values: list[Any]) -> Iterator[tuple[str, list[str]]]:
    """A column's texts, and those of each field of the objects that it holds."""
    yield path, ["" if each is None else str(each) for each in values]
    objects = [it if isinstance(it := structure_in(each), Mapping) else {} for each in values]
    common = Counter(key for each in objects for key in each)
    for key, rows in common.items() if path.count(".") < _MAX_DEPTH else ():
        if 2 * rows > len(values):
            yield from _with_fields(f"{path}.{key}", [each.get(key) for each in objects])


def _as_choice(text: str, question: Question) -> str:
    """The letter of the choice that it is, if it is one."""
    lines = question._row.shown.get("choices", "").splitlines()
    return next((each[0] for each in lines if each[3:] == text), text).casefold()


def _gives_away(rows: list[tuple[str, str]]) -> bool:
    """Whether each text ends with its gold, or they are other names for the gold's classes."""
    pairs, texts, classes = set(rows), {it for it, _ in rows}, len({it for _, it in rows})
    is_renamed = len(pairs) == len(texts) == classes <= len(rows) / _ROWS_TO_A_CLASS
    ends_so = all(
        re.search(rf"(?:\A|\s){re.escape(gold)}\Z", it[-len(gold) - 1 :]) for it, gold in pairs
    )
    return classes > 1 and (is_renamed or ends_so)
