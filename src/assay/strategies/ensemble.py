"""The `ensemble` strategy."""

from dataclasses import replace
from typing import Any

from pydantic import FiniteFloat

from assay.core.errors import UsageError
from assay.core.prompt import Prompt, headed
from assay.core.task import Attempt, Outcome, Task
from assay.kernel.flow import resolved
from assay.kernel.scope import current_scope
from assay.kernel.step import chance_for, journaled
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import best_of, faults_of
from assay.parts.options import Count, Temperature, judge_for
from assay.parts.spec import StrategySpec
from assay.strategies.branching import SearchCall, SearchPolicy, Thompson, scaled
from assay.verifiers.judge import SCORE

REFINE = Prompt(
    "ensemble.refine",
    """{answer}

It scored {score}, and the goal is {goal}. {feedback}

Now give a better answer, and nothing else, to this question: {question}""",
)


async def ensemble(
    task: Task,
    *,
    max_calls: Count = 8,
    solved_score: FiniteFloat | None = None,
    temperature: Temperature = 0.8,
    structured_output: bool = True,
    policy: SearchPolicy | None = None,
) -> Outcome:
    judge = None if task.scorer or task.verifier else judge_for(task, structured=structured_output)
    goal = solved_score if solved_score is not None else 10.0 if judge else 1.0
    models = {model.name: model for model in task.models}
    trials: list[SearchCall] = []
    made: list[Attempt | None] = []

    with AttemptLog(task) as attempts:
        attempts.stop_reason = "max_calls"
        for call in range(1, max_calls + 1):
            parent, name = await _choose(policy, trials, list(models))
            action, prompt = "new", task.question
            if parent is not None and (old := made[parent]):
                score = "nothing" if old.score is None else f"{old.score:.4g}"
                shown = {
                    "answer": headed("An earlier answer", old.text),
                    "feedback": faults_of(old),
                }
                action = "refine"
                prompt = attempts.render(REFINE, score=score, goal=f"{goal:g}", **shown)
            latest = await attempts.answer(prompt, models[name], action, temperature, round=call)
            if latest and judge:
                latest = await attempts.graded(latest, judge)
            elif latest and latest.verdict is not None and not task.scorer:
                latest = attempts.amend(
                    latest, score=1.0 if latest.verdict else latest.verdict.score or 0.0
                )

            made.append(latest)
            text, found = (latest.text, latest.score) if latest else (None, None)
            trials.append(SearchCall(name, parent, text, found, reward=0))
            rewards = scaled([each.score for each in trials], goal)
            trials = [replace(each, reward=r) for each, r in zip(trials, rewards, strict=True)]
            if latest and _solves(latest, goal):
                attempts.stop_reason = "solved"
                break
            if attempts.unjudged and len(attempts.answers) > 1:
                attempts.stop_reason = "judge_failed"
                break
    best = best_of(attempts.answers) if attempts.answers else None
    return attempts.outcome(
        best, score=best and best.score, parents=[each.parent for each in trials]
    )


def _solves(answer: Attempt, goal: float) -> bool:
    checked = answer.verdict is None or bool(answer.verdict)
    return checked and answer.score is not None and answer.score >= goal


async def _choose(
    policy: SearchPolicy | None, trials: list[SearchCall], models: list[str]
) -> tuple[int | None, str]:
    """A journaled step, so that a resume takes the same turns."""
    scope = current_scope("ensemble")
    state = [models, [[each.model, each.parent, each.score] for each in trials]]

    async def choose() -> dict[str, Any]:
        chooser = policy or Thompson(chance_for(scope, state))
        parent = await resolved(chooser.choose_parent(tuple(trials)))
        model = await resolved(chooser.choose_model(tuple(trials), tuple(models)))
        answered = [index for index, each in enumerate(trials) if each.text is not None]
        if parent not in (None, *answered) or model not in models:
            raise UsageError(
                f"The policy chose the parent {parent!r} and the model {model!r}. "
                f"A parent is None or one of {answered}, and a model is one of {models}."
            )
        return {"parent": None if parent is None else int(parent), "model": model}

    chosen = await journaled(scope, "choice", state, choose)
    return chosen["parent"], chosen["model"]


SPEC = StrategySpec(
    ensemble,
    does="at each call, choose a model, and whether to refine an answer or start anew.",
    adds="the scorer's measure of each answer, spent on the models and the lines that it favours.",
    costs="1 to 8 calls, and twice that if the judge has to do the scoring.",
    calls=lambda task, max_calls, **_: (1, 2 * max_calls),
    prompts=(REFINE, SCORE),
)
