"""The questions that a policy is tuned on, and the memory that it may use."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

from assay.answers.short import ShortAnswer
from assay.core.attached import AttachedFile, contents_of, files_of
from assay.core.digest import digest_of
from assay.core.task import Kind
from assay.data.prompts import require_hidden_gold
from assay.data.question import Question, content_of, own_text
from assay.data.random_sample import COLUMN, was_picked
from assay.data.sources import Source, refuse
from assay.learning.memory import Memory
from assay.learning.snapshots import exported, restored
from assay.memory.case import kept
from assay.memory.sameness import values_in
from assay.runtime.settings import Settings


@dataclass(frozen=True)
class TuningQuestions:
    """The questions that a policy is tuned on. `memory` is a snapshot, restored from `export`."""

    questions: dict[str, Question]
    memory: Memory | None
    export: str
    warnings: list[str]


async def take_in(
    source: Source,
    kind: Kind,
    memory: Memory | None,
    settings: Settings,
    shared: tuple[AttachedFile, ...] = (),
) -> TuningQuestions:
    """Each question once, in an order that looks random, and none that memory has the answer to."""
    rows = source.questions().values()
    warnings = require_hidden_gold(list(rows))
    preferred = sorted(rows, key=was_picked)  # of rows that repeat one another, the first stays
    unique = {_key(content_of(each)): each for each in reversed(preferred)}
    refuse(
        [
            f"{each.where} repeats the question of {first.where}, with another answer."
            for each in rows
            if each.answer != (first := unique[_key(content_of(each))]).answer
            and _label(each) != _label(first)
        ]
    )
    if repeated := len(rows) - len(unique):
        warnings.append(f"Rows that repeat a question ({repeated:,}) are left out.")

    export = await exported(memory) if memory else ""
    if memory and not export:
        warnings.append(f"The memory {memory.namespace} is empty, so none is used.")
    snapshot = await asyncio.to_thread(restored, export, settings, memory) if export else None
    lessons = await snapshot.entries("lesson") if snapshot else []
    taught = {
        _key(it.question, it.files)
        for each in lessons
        if each.kind == "lesson"
        for it in each.examples
    }
    questions = {
        key: replace(each, kind=each.kind or kind)
        for key, each in sorted(unique.items())
        if not taught
        or taught.isdisjoint(
            _key(kept(it), contents_of([*shared, *files_of(each.files)]))
            for it in each._row.wordings or [each.question]
        )
    }
    if known := len(unique) - len(questions):
        warnings.append(f"Questions that memory has lessons from ({known:,}) are left out.")
    # Each would be an example for the others, and a promise needs questions that are independent.
    examples = await snapshot.entries("example") if snapshot else []
    is_taught = _among(each.cues[0] for each in examples)
    new = {key: it for key, it in questions.items() if not is_taught(kept(own_text(it).text))}
    if known := len(questions) - len(new):
        warnings.append(
            f"Questions that memory has as examples ({known:,}) are left out. Teach it one part of "
            "your labelled rows, and tune on another."
        )
    return TuningQuestions(new, snapshot, export, warnings)


def fit_to_test(found: TuningQuestions, learns: bool, least: int) -> TuningQuestions:
    """Without the rows that a review picked, unless they can train and `least` others can test."""
    fair = {key: each for key, each in found.questions.items() if not was_picked(each)}
    if not (picked := len(found.questions) - len(fair)):
        return found
    rows = f"Rows that are not a random sample ({picked:,}, by the column {COLUMN})"
    if learns and len(fair) >= least:
        note = f"{rows} only train the classifier. The promise is tested on the others."
        return replace(found, warnings=[*found.warnings, note])
    note = (
        f"{rows} are left out, since a promise tested on them would not hold for new rows. Review "
        f"further in both queues, or add rows that were labelled at random."
    )
    note += "" if learns else " With --learn, they train a classifier."
    return replace(found, questions=fair, warnings=[*found.warnings, note])


def _among(texts: Iterable[str]) -> Callable[[str], bool]:
    """Whether a row has all the values of one of these texts, or one of them has all of its."""
    rows, having = set(map(values_in, texts)), defaultdict(list)
    for row in rows:
        for value in row:
            having[value].append(row)
    by_rarest = defaultdict(list)
    for row in filter(None, rows):
        by_rarest[min(row, key=lambda it: len(having[it]))].append(row)

    def is_among(text: str) -> bool:
        own = values_in(text)
        larger = min((having[each] for each in own), key=len, default=[])
        smaller = (row for each in own for row in by_rarest[each])
        return any(own <= row for row in larger) or any(row <= own for row in smaller)

    return is_among


def _label(question: Question) -> Hashable:
    if not isinstance(question.answer, str):
        return digest_of(question.answer)
    return ShortAnswer("", "general").read(f"Answer: {question.answer.casefold()}").identity


def _key(question: str, files: tuple[str, ...] = ()) -> str:
    return digest_of(question.split(), *files)
