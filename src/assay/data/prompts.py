"""The `prompt` of a job, or its rival prompts, as templates with names."""

import re
from collections.abc import Iterable, Mapping, Sequence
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

MAX_PROMPTS = 10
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


def require_hidden_gold(questions: Sequence[Question]) -> None:
    """Refuse a prompt that shows a copy of the gold, as `{label_text}` may be.

    A column that is not named like one may be what is asked about, so that only gets a warning.
    """
    row = questions[0]._row
    golds = [_as_choice(gold_text(each.answer), each) for each in questions] if row.shown else []
    for name in row.shown if all(golds) else ():
        shown = [_as_choice(each._row.shown.get(name, ""), each) for each in questions]
        is_named_so = (row.gold_column or "answer") in name or LIKE_AN_ANSWER.search(name)
        if _gives_away(shown, golds) or (is_named_so and shown == golds):
            fault = f"The prompt shows {{{name}}}, which gives the gold answer in every row."
            if is_named_so:
                raise UsageError(f"{fault} Take it out.")
            logger.warning("%s Unless that is the task, the scores mean nothing.", fault)


def _as_choice(text: str, question: Question) -> str:
    """The letter of the choice that it is, if it is one."""
    lines = question._row.shown.get("choices", "").splitlines()
    return next((each[0] for each in lines if each[3:] == text), text).casefold()


def _gives_away(shown: list[str], golds: list[str]) -> bool:
    """Whether each ends with its gold, or they are another set of names for the gold's classes."""
    classes, pairs = len(set(golds)), set(zip(shown, golds, strict=True))
    is_renamed = len(pairs) == len(set(shown)) == classes <= len(golds) / _ROWS_TO_A_CLASS
    ends_so = all(
        re.search(rf"(?:\A|\s){re.escape(gold)}\Z", it[-len(gold) - 1 :]) for it, gold in pairs
    )
    return classes > 1 and (is_renamed or ends_so)
