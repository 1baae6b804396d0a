"""Engines: thin fronts over the strategies, whose results are dicts."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from assay.core.arguments import require_integer
from assay.core.errors import UsageError
from assay.core.model import Model
from assay.core.task import Outcome
from assay.core.tool import Tools, listed_tools
from assay.solving.solve import solve
from assay.strategies.branching import SearchPolicy
from assay.strategies.registry import strategy


@dataclass(frozen=True)
class Engine:
    """A problem with its strategy, whose result is a dict."""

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


def create_reflection_engine(
    problem: str,
    *,
    roster: Iterable[str | Model] | None = None,
    angles: Iterable[str] | None = None,
    angle_models: Mapping[str, str | Model] | Sequence[str | Model] | None = None,
    frame_model: str | Model | None = None,
    critique_model: str | Model | None = None,
    synthesize_model: str | Model | None = None,
    use_access_lists: bool = False,
) -> Engine:
    """The `reflection` strategy. Its result has `final_answer`, `heterogeneous` and `history`."""
    chosen = strategy(
        "reflection",
        **({} if angles is None else {"angles": angles if isinstance(angles, str) else [*angles]}),
        angle_models=angle_models,
        frame_model=frame_model,
        critique_model=critique_model,
        synthesize_model=synthesize_model,
        use_access_lists=use_access_lists,
    )
    return Engine(partial(solve, problem, strategy=chosen, models=roster), _describe_stages)


def create_quality_workflow_engine(
    problem: str, mode: str = "reflection", *, roster: Iterable[str | Model] | None = None
) -> Engine:
    """`reflection`, `adversarial` or `dialectic`. Its result is reflection's, with `mode`."""
    if mode not in ("reflection", "adversarial", "dialectic"):
        raise UsageError(f"mode must be reflection, adversarial or dialectic, not {mode!r}.")
    run = partial(solve, problem, strategy=mode, models=roster)
    return Engine(run, lambda outcome: {**_describe_stages(outcome), "mode": mode})


def create_dialectic_engine(
    problem: str,
    criteria: str | None = None,
    max_rounds: int = 5,
    perspectives: int = 1,
    model_config: str | Model | None = None,
    discriminator_model: str | Model | None = None,
) -> Engine:
    """The `dialectic` strategy. Its result has `final_answer`, `score`, `rounds` and `history`."""
    chosen = strategy(
        "dialectic",
        max_rounds=max_rounds,
        perspectives=perspectives,
        discriminator_model=discriminator_model,
    )

    def describe(outcome: Outcome) -> dict[str, Any]:
        history = _entries(outcome, role="action", round="round", text="text", score="score")
        return {**_details(outcome, "score", "rounds"), "history": history}

    return Engine(
        partial(solve, problem, strategy=chosen, models=model_config, criteria=criteria), describe
    )


def create_ensemble_engine(
    problem: str,
    scorer: Callable[[str], Any],
    models: Iterable[str | Model] | None = None,
    max_calls: int = 8,
    solved_score: float = 1.0,
    solution_format: str = "",
    policy: SearchPolicy | None = None,
) -> Engine:
    """The `ensemble` strategy: `final_answer`, `passed`, `attempts`, `best_score` and `history`."""
    if not callable(scorer):
        raise UsageError("scorer must be a function from the answer to a number.")
    run = partial(
        solve,
        problem,
        strategy=strategy(
            "ensemble", max_calls=max_calls, solved_score=solved_score, policy=policy
        ),
        scorer=scorer,
        models=models,
        solution_format=solution_format,
    )

    def describe(outcome: Outcome) -> dict[str, Any]:
        return {
            "passed": outcome.stop_reason == "solved",
            "attempts": len(outcome.history),
            "best_score": outcome.details["score"],
            "history": _entries(
                outcome, call="round", action="action", model="model", score="score"
            ),
        }

    return Engine(run, describe)


def create_engine(
    problem: str,
    max_depth: int = 2,
    beam_width: int = 2,
    max_gan_rounds: int = 2,
    score_threshold: float = 7.0,
    criteria: str | None = None,
    synthesizer_model: str | Model | None = None,
    structured_output: bool = True,
) -> Engine:
    """The `tree` strategy: `final_answer`, `thought_tree`, `best_path` and `stats`."""
    chosen = strategy(
        "tree",
        max_depth=max_depth,
        beam_width=beam_width,
        max_gan_rounds=max_gan_rounds,
        score_threshold=score_threshold,
        synthesizer_model=synthesizer_model,
        structured_output=structured_output,
    )
    run = partial(solve, problem, strategy=chosen, criteria=criteria)
    return Engine(run, lambda outcome: _details(outcome, "thought_tree", "best_path", "stats"))


create_coordinator = create_engine


def _details(outcome: Outcome, *names: str) -> dict[str, Any]:
    return {name: outcome.details[name] for name in names}


def _entries(outcome: Outcome, **attributes: str) -> list[dict[str, Any]]:
    """The history under an engine's own keys. An entry that failed also has `error`."""
    return [
        {key: getattr(each, name) for key, name in attributes.items()}
        | ({"error": each.error} if each.error else {})
        for each in outcome.history
    ]


def _describe_stages(outcome: Outcome) -> dict[str, Any]:
    history = _entries(outcome, stage="action", label="label", model="model", text="text")
    for entry in history:
        entry["label"] = entry["label"] or entry["stage"]
    return {**_details(outcome, "heterogeneous"), "history": history}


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
