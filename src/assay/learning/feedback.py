"""`feedback`: teach memory from a person's verdict on a run, or from a gold answer."""

import asyncio
from dataclasses import dataclass

from assay.core.arguments import require_text
from assay.core.errors import UsageError
from assay.core.keys import masked
from assay.learning.labels import add_label
from assay.learning.memory import Memory
from assay.learning.remembering import memory_of
from assay.memory.case import Case, Label
from assay.memory.lessons import lesson_from
from assay.policy.drift import Drift
from assay.runtime.connections import guard_keys
from assay.runtime.settings import Settings
from assay.store.database import open_database
from assay.store.runs import find_run, run_outputs


@dataclass(frozen=True)
class Learned:
    """Whether the answer counted as `correct`, and the id of the `lesson` that it gave, if any.

    If a policy gave the answer, `drift` sets all its labels against its promise. With memory off,
    there is no `namespace`. `example` is the id of the verified example that it gave, if any.
    """

    correct: bool
    lesson: str | None
    namespace: str | None
    drift: Drift | None = None
    example: str | None = None


async def feedback(
    run_id: str,
    *,
    correct: bool | None = None,
    answer: str | None = None,
    question: str | None = None,
    memory: Memory | None = None,
) -> Learned:
    """Say whether a run's answer was `correct`, or give the right `answer`, or both.

    The right answer becomes a verified example, and a corrected one a lesson too. It replaces what
    that answer taught before, and calls no model. If the run answered several
    questions, `question` picks one. It goes to the namespace that the run used, unless you pass a
    `memory`.
    """
    settings = Settings().with_environment()
    return await give_feedback(settings, run_id, correct, answer, question, memory)


async def give_feedback(
    settings: Settings,
    run_id: str,
    correct: bool | None,
    answer: str | None,
    question: str | None = None,
    memory: Memory | None = None,
) -> Learned:
    guard_keys(settings)
    require_text("The run's id", run_id)
    if answer is not None:
        require_text("The right answer", answer)
    if correct not in (True, False) and (correct is not None or answer is None):
        raise UsageError("Say whether the answer was correct, or give the right answer.")
    case = await asyncio.to_thread(_case, settings.store, run_id, question)
    teaches = memory is not None or settings.memory not in ("off", "frozen") or not case.policy
    if teaches and memory is None and settings.memory == "off":
        raise UsageError("Memory is off, so there is nothing to teach. Turn it on first.")
    if answer is not None:
        agrees = await case.agrees_with(answer)
        if correct is False and case.same(case.answer, answer):
            raise UsageError("That is the answer that the run gave, so it cannot also be wrong.")
        if correct is None and agrees is None:
            raise UsageError(
                "The run's answer is worded differently, and may still be right. Say which it is, "
                "with --correct or --wrong."
            )
        if correct and agrees is False:
            raise UsageError("The run gave another answer, so it cannot also be correct.")
        correct = agrees if correct is None else correct
    drift = await asyncio.to_thread(add_label, settings, case, bool(correct))
    if not teaches:
        return Learned(bool(correct), None, None, drift)
    memory = memory or memory_of(settings, None if case.policy else case.namespace)
    label = Label(bool(correct), answer and masked(answer))
    mistake = case.mistake(label)
    lesson = lesson_from(case, *mistake, None) if mistake else None
    example = await memory._keep_verdict(case, label)
    taught = await memory._learn(case, label, lesson)
    return Learned(label.correct, taught, memory.namespace, drift, example)


def _case(store: str, prefix: str, question: str | None) -> Case:
    with open_database(store) as database:
        record = find_run(database, prefix)
        if record.meta["name"] in ("batch", "compare", "tune") and not record.job:
            raise UsageError(
                f"Run {record.id} holds a run for each answer. Give that run_id, from the output "
                f"or from: assay runs list {record.id}"
            )
        run = record.id
        cases = [Case.model_validate(each) for each in run_outputs(database, run, "case")]
    latest = {each.key: each for each in cases}.values()
    found = [each for each in latest if question is None or question.strip() in each.question]
    if not found:
        what = "answer from solve" if question is None else "answer to that question"
        raise UsageError(f"Run {run} has no {what}, so there is nothing to give feedback on.")
    exact = [each for each in found if question and question.strip() == each.question.strip()]
    if len(exact or found) > 1:
        raise UsageError(
            f"Run {run} answered {len(found)} such questions. Give words of one with --question."
        )
    return (exact or found)[0]
