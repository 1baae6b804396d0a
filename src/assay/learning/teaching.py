"""Read labelled rows as verified examples."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from assay.core.attached import contents_of
from assay.core.describe import count, one_line
from assay.core.errors import UsageError
from assay.core.log import logger
from assay.core.task import TaskOptions
from assay.data.gold import gold_text
from assay.data.prompts import named_prompts, require_hidden_gold
from assay.data.question import own_text
from assay.data.sources import READ_KEYWORDS, Data, Source
from assay.memory.entries import VerifiedExample
from assay.memory.examples import asks, example_from


def source_for(rows: Data, prompt: str | None, reading: Mapping[str, Any]) -> Source:
    for name in reading.keys() - READ_KEYWORDS:
        raise TypeError(f"teach() got an unexpected keyword argument {name!r}")
    if len(templates := named_prompts(prompt)) > 1:
        raise UsageError("Give one prompt.")
    rows = [rows] if isinstance(rows, Mapping) else rows
    return Source.of(rows, reading).asking(templates.values(), TaskOptions())


def examples_in(source: Source) -> list[VerifiedExample]:
    """If any row cannot be read, none is taught."""
    questions = list(source.questions().values())
    if not (labelled := [each for each in questions if gold_text(each.answer)]):
        raise UsageError(
            f"No row of {source.title} has an answer. Name its column with --column answer=NAME "
            '(in Python, columns={"answer": NAME}).'
        )
    require_hidden_gold(labelled)
    if unlabelled := len(questions) - len(labelled):
        logger.warning("Rows that have no answer (%s) are left out.", f"{unlabelled:,}")
    if any(each.files for each in labelled):
        logger.warning(
            "An example does not hold its row's files, so it is shown only with those same files. "
            "To compare documents with one another, put their text in a column."
        )
    examples = (
        example_from(
            (own := own_text(each)).text,
            gold_text(each.answer),
            own.template,
            contents_of(each.files),
            column=each._row.gold_column or "answer",
        )
        for each in labelled
    )
    return list({each.id: each for each in examples}.values())


def classes_of(examples: Sequence[VerifiedExample]) -> set[str]:
    """The answers, if they repeat so much that they are classes."""
    answers = {each.answer for each in examples}
    return answers if 2 * len(answers) <= len(examples) else set()


def is_outdated(classes: Collection[str], old: VerifiedExample, new: VerifiedExample) -> bool:
    """The same text may also have an answer for another task, from another column."""
    if old.column:
        return old.column == new.column
    return not classes or old.answer in classes


def warn_of_changes(taught: Sequence[VerifiedExample], changed: Sequence[VerifiedExample]) -> None:
    answers = defaultdict(set)
    for each in taught:
        answers[asks(each)].add(each.answer)
    if mixed := [each for each in taught if len(answers[asks(each)]) > 1]:
        logger.warning(
            "%s ask the same and have different answers, as %r does. All are kept.",
            count(len(mixed), "row"),
            one_line(mixed[0].question, 60),
        )
    if changed:
        logger.warning(
            "The answer to %s has changed. For %r it was %r.",
            count(len(changed), "example"),
            one_line(changed[0].question, 60),
            one_line(changed[0].answer, 60),
        )
