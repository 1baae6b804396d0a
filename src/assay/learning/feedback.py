"""`feedback`: keep a person's verdict on a run, or a gold answer, and teach memory from it."""

import asyncio
from dataclasses import dataclass

from assay.core.arguments import require_text
from assay.core.errors import UsageError
from assay.learning.given_answers import GivenAnswer, answer_to
from assay.learning.memory import Memory
from assay.learning.remembering import memory_of
from assay.learning.verdicts import record_verdict
from assay.memory.case import Case
from assay.policy.drift import Drift
from assay.runtime.connections import guard_keys
from assay.runtime.settings import Settings
from assay.store.database import open_database
from assay.store.labels import LabelSource


@dataclass(frozen=True)
class Learned:
    """Whether the answer counted as `correct`, and the id of the `lesson` that it gave, if any.

    If a policy gave the answer, `drift` sets all its labels against its promise. With memory off,
    there is no `namespace`. `example` is the id of the verified example that it gave, if any.
    `withdrawn` is a lesson that earlier feedback on this answer had taught, and this took back.
    """

    correct: bool
    lesson: str | None
    namespace: str | None
    drift: Drift | None = None
    example: str | None = None
    withdrawn: str | None = None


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
    that answer taught before, and calls no model. If the run answered several questions, `question`
    picks one. It goes to the namespace that the run used, unless you pass a `memory`.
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
    with open_database(settings.store) as database:
        given = await asyncio.to_thread(answer_to, database, run_id, question)
    return await feedback_on(settings, given, correct, answer, "feedback", memory)


async def feedback_on(
    settings: Settings,
    given: GivenAnswer,
    correct: bool | None,
    answer: str | None,
    source: LabelSource,
    memory: Memory | None = None,
) -> Learned:
    """A memory that is off or frozen is not taught, and the verdict is kept all the same."""
    correct = await _checked(given.case, correct, answer)
    if memory is None and settings.memory not in ("off", "frozen"):
        memory = memory_of(settings, None if given.case.policy else given.case.namespace)
    kept = await record_verdict(settings, given, correct, answer, source, memory)
    taught = kept.label.data
    return Learned(
        correct, taught.lesson, taught.namespace, kept.drift, kept.example, kept.withdrawn
    )


async def _checked(case: Case, correct: bool | None, answer: str | None) -> bool:
    if correct not in (True, False) and (correct is not None or answer is None):
        raise UsageError("Say whether the answer was correct, or give the right answer.")
    if correct and not case.answer.strip():
        raise UsageError("The run gave no answer, so it cannot be correct.")
    if answer is None:
        return bool(correct)
    require_text("The right answer", answer)
    agrees = await case.agrees_with(answer)
    if correct is False and case.same(case.answer, answer):
        raise UsageError("That is the answer that the run gave, so it cannot also be wrong.")
    if correct is None and agrees is None and case.answer.strip():
        raise UsageError(
            "The run's answer is worded differently, and may still be right. Say which it is, "
            "with --correct or --wrong."
        )
    if correct and agrees is False:
        raise UsageError("The run gave another answer, so it cannot also be correct.")
    return bool(agrees if correct is None else correct)
