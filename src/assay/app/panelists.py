"""The panel's student, or one of its experts, called alone."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from assay.app.solve import solve
from assay.core.arguments import require_text
from assay.core.errors import UsageError
from assay.core.expert import EXPERTS, Expert
from assay.core.model import Model
from assay.core.task import Attempt, Kind, Outcome, Task
from assay.strategies.review import View, view_of
from assay.strategies.student import StudentAnswer, opening
from assay.strategies.trail import Trail

T = TypeVar("T")


async def ask_student(
    question: str, *, kind: Kind = "general", model: str | Model | None = None, **options: Any
) -> StudentAnswer:
    """One call, for `analysis`, `reasoning`, `answer` and `confidence`. `options` are `solve`'s."""

    async def answer(trail: Trail) -> StudentAnswer | None:
        trail.asks_confidence = True
        made = await trail.answer(opening(trail), trail.task.models[0])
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

    async def review(trail: Trail) -> View | None:
        return await view_of(
            trail, chosen, Attempt(model="", text=answer), trail.task.models[0], []
        )

    return await _alone(review, question, models=model, **options)


async def _alone(work: Callable[[Trail], Awaitable[T | None]], question: str, **options: Any) -> T:
    results: list[T] = []

    async def panelist(task: Task) -> Outcome:
        if (result := await work(trail := Trail(task))) is None:
            assert trail.failure is not None
            raise trail.failure
        results.append(result)
        return Outcome(answer=trail.history[-1].text, history=trail.history)

    await solve(question, strategy=panelist, **options)
    return results[0]
