"""What `learn` adds to a tuning: a classifier, and a rival that is shown verified examples."""

import asyncio
import io
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np

from assay.answers.label import LabelAnswer, folded
from assay.core.errors import UsageError, missing_extra
from assay.core.labels import MAX_LABEL_CHARS, MAX_LABELS, Labels, labels_of
from assay.core.task import Task
from assay.data.gold import Gold, gold_text, is_record, listed_in
from assay.data.question import Question, own_text
from assay.jobs.job import Job
from assay.learning.memory import Memory
from assay.learning.snapshots import restored
from assay.memory import archive
from assay.memory.embedder import Embedder, choose_embedder, unit_vector
from assay.memory.examples import example_from
from assay.memory.index import Embedded
from assay.parts.attempts import has_own_check
from assay.policy.classifier import Matrix
from assay.tuning.collect import WITH_EXAMPLES, Collector, in_order
from assay.tuning.goal import Goal
from assay.tuning.training import MAX_ROWS, train

LEAST_TO_TRAIN = 20
_SHARE_TO_TEST = 0.3
_MOST_TO_TEST, _MOST_TO_CHOOSE = 2000, 400


@dataclass(frozen=True)
class Parts:
    """The keys of the questions, by what they are for. Those that choose also train."""

    to_train: list[str]
    to_choose: list[str]
    to_test: list[str]

    @classmethod
    def for_learning(cls, keys: list[str], goal: Goal, picked: Set[str] = frozenset()) -> "Parts":
        """Those that were `picked`, and not drawn by chance, can only train."""
        least = max(goal.least_to_certify, min(3 * goal.least_to_certify, len(keys) // 2))
        tested = max(min(round(len(keys) * _SHARE_TO_TEST), _MOST_TO_TEST), least)
        fair, hard = [it for it in keys if it not in picked], [it for it in keys if it in picked]
        spared = min(max(len(fair) - tested, LEAST_TO_TRAIN - len(hard), 0), MAX_ROWS)
        taught = [*fair[:spared], *hard][:MAX_ROWS]
        return cls(taught, taught[:_MOST_TO_CHOOSE], fair[spared:][: max(tested, MAX_ROWS)])


def labels_among(questions: Sequence[Question]) -> Labels:
    """The gold answers, each in its commonest spelling, if they repeat as labels do."""
    golds = [it.answer for it in questions if gold_text(it.answer) and not is_record(it.answer)]
    spellings = Counter(" ".join(_first_of(each).split()) for each in golds).most_common()
    names = sorted({folded(name): name for name, _ in reversed(spellings)}.values())
    fits = all(len(each) <= MAX_LABEL_CHARS for each in names)
    if not (fits and 2 <= len(names) <= min(len(questions) / 2, MAX_LABELS)):
        raise UsageError(
            "learn trains a classifier, so it needs the labels to choose from (--labels)."
        )
    found = labels_of(names)
    assert found
    return found


def embedder_for(collector: Collector, tasks: Sequence[Task]) -> Embedder:
    """Refuses what a classifier cannot answer."""
    for what, is_there in {
        "files": any(each.files for each in tasks),
        "a check": has_own_check(tasks[0]),
        "grounded answers": tasks[0].grounded,
    }.items():
        if is_there:
            raise UsageError(f"learn does not go with {what}: a classifier sees only a row's text.")
    memory, choice = collector.options.memory, collector.settings.embedder
    if found := memory._embedder if isinstance(memory, Memory) else choose_embedder(choice):
        return choose_embedder(found.name) or found  # a policy finds it again by its name
    if choice == "auto" and not isinstance(memory, Memory):
        raise UsageError(missing_extra("learn", "embed"))
    raise UsageError("learn needs an embedder, and it is set to none. See ASSAY_EMBEDDER.")


async def taught(
    job: Job, collector: Collector, parts: Parts, embedder: Embedder
) -> tuple[list[Collector], list[str]]:
    """The collector with its classifier, and any rival. Then what a user should know of them.

    There are no collectors if the job was halted before the matched model had labelled the rows.
    """
    if (answers := await _answers(job, collector, parts.to_train)) is None:
        return [], []
    texts = {key: own_text(each).text for key, each in collector.questions.items()}
    vectors: dict[str, Matrix] = {}
    for done, key in enumerate(answers, 1):
        if (vector := await asyncio.to_thread(unit_vector, embedder, texts[key])) is not None:
            vectors[key] = vector
        job.report_progress("Learning", done, len(answers))
    notes = [
        f"The embedder could not read {len(answers) - len(vectors):,} of {len(answers):,} training "
        "rows, and the classifier passes such rows on. For text that is not English, set "
        "ASSAY_EMBEDDER=multilingual."
    ] * (len(vectors) < 0.95 * len(answers))
    if len(vectors) < LEAST_TO_TRAIN / 2:
        raise UsageError(" ".join(["Too few rows have a label and a text to learn from.", *notes]))
    assert collector.options.labels
    known = np.stack([*vectors.values()]), [answers[key] for key in vectors]
    classifier, unseen = await asyncio.to_thread(
        train, *known, [*collector.options.labels], embedder.name
    )
    predictions = dict.fromkeys(parts.to_train) | dict(zip(vectors, unseen, strict=True))
    for done, key in enumerate(parts.to_test, 1):
        predictions[key] = await asyncio.to_thread(classifier.predict, texts[key])
        job.report_progress("Classifying", done, len(parts.to_test))
    collector = replace(collector, classifier=classifier, predictions=predictions)
    if not has_examples_rival(collector):
        return [collector], notes
    return [collector, await asyncio.to_thread(_with_examples, collector, answers, vectors)], notes


def has_examples_rival(collector: Collector) -> bool:
    """A matched model's answers are not verified, and it must be asked as it is."""
    return bool(collector.models) and not collector.matched and collector.options.examples != 0


async def _answers(job: Job, collector: Collector, keys: list[str]) -> dict[str, str] | None:
    """The label of each row that has one."""
    assert collector.options.labels
    labels, model = LabelAnswer(collector.options.labels), collector.matched

    async def ask(key: str) -> str | None:
        if model is None:
            return _first_of(collector.questions[key].answer)
        if (trials := await collector.draw(job, key, {model.name: 1})) is None:
            return None
        return next((it.text for it in trials[model.name].outcome.history if not it.error), "")

    if len(texts := await in_order(job, "Labelling", ask, keys)) < len(keys):
        return None
    return {key: name for key, it in zip(keys, texts, strict=True) if (name := labels.named(it))}


def _first_of(gold: Gold | None) -> str:
    """Of several accepted answers."""
    return (listed_in(gold, records=False) or [gold_text(gold)])[0]


def _with_examples(
    collector: Collector, answers: Mapping[str, str], vectors: Mapping[str, Matrix]
) -> Collector:
    """Its memory also has the training rows. They have no date, so a resume makes the same one."""
    assert collector.classifier
    held = archive.Archive([], {})
    if collector.export:
        held = archive.read(io.StringIO(collector.export), "The policy's memory")
    for key, answer in answers.items():
        own = own_text(question := collector.questions[key])
        column = question._row.gold_column or "answer"
        entry = example_from(own.text, answer, own.template, (), column=column)
        entry = entry.model_copy(update={"updated_at": 0.0})
        if key in vectors:
            vector = vectors[key].astype("<f2").tobytes()
            held.entries.append(Embedded(entry, collector.classifier.embedder_name, vector))
        else:
            held.entries.append(Embedded(entry))
    export, given = archive.text_of(held), collector.options.memory
    memory = restored(export, collector.settings, given if isinstance(given, Memory) else None)
    options = replace(collector.options, memory=memory)
    return replace(
        collector, options=options, export=export, wording=WITH_EXAMPLES, has_examples=True
    )
