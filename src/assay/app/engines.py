"""Engines: thin fronts over the strategies, whose results are dicts."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from assay.app.solve import solve
from assay.core.arguments import require_integer
from assay.core.errors import UsageError
from assay.core.model import Model
from assay.core.task import Outcome
from assay.core.tool import Tools, listed_tools


@dataclass(frozen=True)
class Engine:
    _solve: Callable[[], Awaitable[Outcome]]
    _describe: Callable[[Outcome], dict[str, Any]]

    async def run(self) -> dict[str, Any]:
        """Solve the problem. Inside a workflow this joins the run and its budget."""
        outcome = await self._solve()
        return {"final_answer": outcome.answer, **self._describe(outcome)}


def create_repair_engine(
    problem: str,
    verifier: Callable[[str], Any],
    max_attempts: int = 3,
    model_config: str | Model | None = None,
    solution_format: str = "",
    models: Iterable[str | Model] | None = None,
) -> Engine:
    """The `repair` strategy. Its result has `final_answer`, `passed`, `attempts` and `history`."""
    if models is not None and model_config is not None:
        raise UsageError("Give either models or model_config, not both.")
    require_integer("max_attempts", max_attempts)
    run = partial(
        solve,
        problem,
        strategy=f"repair:max_attempts={max_attempts}",
        verifier=verifier,
        models=model_config if models is None else models,
        solution_format=solution_format,
    )
    return Engine(run, _describe_repair)


def create_agentic_engine(
    task: str, tools: Tools, model_config: str | Model | None = None, instructions: str = ""
) -> Engine:
    """The `agentic` strategy. Its result has `final_answer`."""
    run = partial(
        solve,
        task,
        strategy="agentic",
        tools=listed_tools(tools),
        models=model_config,
        instructions=instructions,
    )
    return Engine(run, lambda outcome: {})


def _describe_repair(outcome: Outcome) -> dict[str, Any]:
    history = [
        {
            "attempt": number,
            "passed": bool(each.verdict),
            "model": each.model,
            "answer": each.text,
            "feedback": each.error if each.verdict is None else each.verdict.feedback,
        }
        for number, each in enumerate(outcome.history, 1)
    ]
    return {"passed": outcome.status == "verified", "attempts": len(history), "history": history}
