"""Keep a person's verdict on an answer, with all that follows from it, or take it back."""

import asyncio
import time
from dataclasses import dataclass, replace

from assay.answers.label import LabelAnswer
from assay.core.errors import UsageError
from assay.core.keys import masked
from assay.learning.given_answers import GivenAnswer
from assay.learning.labels import add_label, drop_label
from assay.learning.memory import Memory
from assay.learning.remembering import memory_of
from assay.memory.case import Label
from assay.memory.lessons import lesson_from
from assay.policy.drift import Drift
from assay.runtime.settings import Settings
from assay.store.database import open_database
from assay.store.labels import (
    KeptLabel,
    LabelData,
    LabelSource,
    labels_of_run,
    put_label,
    remove_label,
)

_IN_TURN = ("audit", "unsure")
_CHOSEN_BLINDLY = ("audit", "feedback")  # whoever calls `feedback` is asked to choose so


@dataclass(frozen=True)
class Recorded:
    """A verdict as it was kept. `withdrawn` is a lesson that an earlier one had taught."""

    label: KeptLabel
    drift: Drift | None
    example: str | None
    withdrawn: str | None


async def record_verdict(
    settings: Settings,
    given: GivenAnswer,
    correct: bool,
    answer: str | None,
    source: LabelSource,
    memory: Memory | None = None,
) -> Recorded:
    """It teaches the `memory`, or else any that the verdict which it replaces had taught.

    Saying again that an answer is wrong keeps the right one that was given before.
    """
    before = await asyncio.to_thread(_kept, settings, given)
    same = before if before and before.answer_digest == given.digest else None
    if answer is None and same and same.correct == correct:
        right = same.data.right
    elif answer is None:
        right = given.as_gold if correct else None
    else:
        answers = given.case.answer_type
        named = answers.named(answer) if isinstance(answers, LabelAnswer) else None
        right = named or masked(answer.strip())
    keeps_its_turn = same and same.source in _IN_TURN and source not in _IN_TURN
    label = KeptLabel(
        run_id=given.run_id,
        key=given.key,
        job=given.job,
        answer_digest=given.digest,
        source=same.source if same and keeps_its_turn else source,
        correct=correct,
        labelled_at=time.time(),
        data=LabelData(
            asked=given.asked,
            task=given.task,
            given=given.as_gold or given.case.answer,
            right=right,
            is_record="schema" in given.case.typed,
            draw=given.draw,
            tests_drift=source in _CHOSEN_BLINDLY or bool(same and same.data.tests_drift),
            before=_with_data(before, before=None).as_columns() if before else None,
        ),
    )
    taught = Label(correct, right if answer or not correct else None)
    return await _apply(settings, given, label, before, taught, memory)


async def undo_verdict(settings: Settings, given: GivenAnswer, labelled_at: float | None) -> None:
    """Go back from the verdict of that time to the one before it, or to none."""
    if not (latest := await asyncio.to_thread(_kept, settings, given)):
        raise UsageError("This answer has no verdict to undo.")
    if latest.labelled_at != labelled_at:
        raise UsageError(f"That answer has since been marked {latest.in_words}. This stands.")
    if latest.data.before:
        earlier = KeptLabel.of(latest.data.before)
        if earlier.answer_digest == given.digest:
            taught = Label(earlier.correct, None if earlier.correct else earlier.data.right)
            await _apply(settings, given, earlier, latest, taught, None)
            return
    if latest.data.namespace:
        raise UsageError(
            f"This verdict has taught the memory {latest.data.namespace}, so it can be changed, "
            "and not undone."
        )

    def remove() -> None:
        if latest.data.tests_drift:
            drop_label(settings, given.case)
        with open_database(settings.store) as database:
            if latest.data.before:  # on an answer that has since changed
                put_label(database, KeptLabel.of(latest.data.before))
            else:
                remove_label(database, given.run_id, given.key)

    await asyncio.to_thread(remove)


async def _apply(
    settings: Settings,
    given: GivenAnswer,
    label: KeptLabel,
    before: KeptLabel | None,
    taught: Label,
    memory: Memory | None,
) -> Recorded:
    case, example, lesson, drift = given.case, None, None, None
    had = before.data if before else None
    if memory is None and had and had.namespace:
        memory = memory_of(settings, had.namespace)
    if memory is not None:
        mistake = case.mistake(taught) if case.answer else None
        example = await memory._keep_verdict(case, taught)
        lesson = await memory._learn(case, taught, mistake and lesson_from(case, *mistake, None))
        label = _with_data(label, namespace=memory.namespace, lesson=lesson)
    if label.data.tests_drift:
        drift = await asyncio.to_thread(add_label, settings, case, label.correct)
    elif had and had.tests_drift and before and before.answer_digest == given.digest:
        await asyncio.to_thread(drop_label, settings, case)
    with open_database(settings.store) as database:
        await asyncio.to_thread(put_label, database, label)
    is_lost = had and not lesson and had.namespace == label.data.namespace
    return Recorded(label, drift, example, had.lesson if had and is_lost else None)


def _kept(settings: Settings, given: GivenAnswer) -> KeptLabel | None:
    with open_database(settings.store) as database:
        return labels_of_run(database, given.run_id).get(given.key)


def _with_data(label: KeptLabel, **changes: object) -> KeptLabel:
    return replace(label, data=label.data.model_copy(update=changes))
