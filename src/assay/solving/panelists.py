"""The panel's student, or one of its experts, called alone."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from assay.core.arguments import require_text
from assay.core.errors import UsageError
from assay.core.expert import EXPERTS, Expert
from assay.core.model import Model
from assay.core.task import Attempt, Kind, Outcome, Task
from assay.parts.attempt_log import AttemptLog
from assay.solving.solve import solve
from assay.strategies.panel.review import view_of
from assay.strategies.panel.student import StudentAnswer, opening
from assay.strategies.panel.view import View

T = TypeVar("T")


async def ask_student(
    question: str, *, kind: Kind = "general", model: str | Model | None = None, **options: Any
) -> StudentAnswer:
    """One call, for `analysis`, `reasoning`, `answer` and `confidence`. `options` are `solve`'s."""

    async def answer(attempts: AttemptLog) -> StudentAnswer | None:
        attempts.asks_confidence = True
        made = await attempts.answer(opening(attempts), attempts.task.models[0])
        return StudentAnswer.of(made, kind) if made else None

    return await _alone(answer, question, kind=kind, models=model, **options)


async def ask_expert(
    expert: str | Expert,
    question: str,
    answer: str,
    *,
    model: str | Model | None = None,
    **options: Any,
) -> View:
    """One call, for an expert's view of an answer: its `fields`, and `text`."""
    known = {each.name: each for each in EXPERTS}
    chosen = expert if isinstance(expert, Expert) else known.get(str(expert))
    if chosen is None:
        raise UsageError(f"There is no expert {expert!r}. Choose from {', '.join(known)}.")
    require_text("The answer", answer)

    async def review(attempts: AttemptLog) -> View | None:
        return await view_of(
            attempts, chosen, Attempt(model="", text=answer), attempts.task.models[0], []
        )

    return await _alone(review, question, models=model, **options)


async def _alone(
    work: Callable[[AttemptLog], Awaitable[T | None]], question: str, **options: Any
) -> T:
    results: list[T] = []

    async def panelist(task: Task) -> Outcome:
        if (result := await work(attempts := AttemptLog(task))) is None:
            assert attempts.failure is not None
            raise attempts.failure
        results.append(result)
        return Outcome(answer=attempts.history[-1].text, history=attempts.history)

    await solve(question, strategy=panelist, **options)
    return results[0]
