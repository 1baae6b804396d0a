"""The `panel` strategy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from assay.core.errors import UsageError
from assay.core.expert import EXPERTS, Expert
from assay.core.task import Outcome, Task
from assay.kernel.scope import current_scope
from assay.kernel.step import chance_for, journaled
from assay.memory.bandit import epsilon_greedy, thompson
from assay.memory.knowledge import Knowledge, Rounds, Share
from assay.parts.attempt_log import AttemptLog
from assay.parts.loop import improve
from assay.parts.options import Count, Listed, Text, model_named
from assay.parts.spec import StrategySpec
from assay.strategies.panel.review import EXPERT, INSIGHT
from assay.strategies.panel.student import STUDENT, opening
from assay.strategies.panel.working import REVISE, WorkingMemory
from assay.verifiers.judge import ENTAILS

Source = Literal["auto", "verifier", "entropy", "self"]


async def panel(
    task: Task,
    *,
    experts: Annotated[Sequence[Text] | None, Listed] = None,
    size: Count = 3,
    bandit: Literal["thompson", "epsilon-greedy"] = "thompson",
    cost_weight: NonNegativeFloat = 0.05,
    confidence: Source = "auto",
    samples: Annotated[int, Field(ge=2, le=100)] = 4,
    max_rounds: Rounds | None = None,
    min_rounds: Rounds | None = None,
    tau: Share | None = None,
    alpha: PositiveFloat | None = None,
    beta: NonNegativeFloat | None = None,
    exploration: Share | None = None,
) -> Outcome:
    knowledge = Knowledge(task.kind, task.recalled.tallies)
    given = {"max_rounds": max_rounds, "min_rounds": min_rounds, "tau": tau}
    given |= {"alpha": alpha, "beta": beta, "exploration": exploration}
    rules = knowledge.parameters.model_copy(
        update={k: v for k, v in given.items() if v is not None}
    )
    pool, source = _pool(task, experts), _source(task, confidence)

    async def choose(number: int) -> list[Expert]:
        scope = current_scope("panel")
        asked = ["experts", number, list(pool), size, bandit]

        async def draw() -> dict[str, list[str]]:
            chance, own = chance_for(scope, [task.question, asked]), knowledge.records("expert")
            records = {name: own[name] for name in pool}
            if bandit == "epsilon-greedy":
                return {"experts": epsilon_greedy(records, size, rules.exploration, chance)}
            elsewhere = knowledge.records("expert", elsewhere=True)
            return {"experts": thompson(records, elsewhere, size, cost_weight, chance)}

        return [pool[name] for name in (await journaled(scope, "choice", asked, draw))["experts"]]

    with AttemptLog(task) as attempts:
        attempts.asks_confidence = source == "self"
        working = WorkingMemory(attempts, rules, knowledge.error_rate, source, samples, choose)
        attempts.stop_reason = await improve(
            attempts,
            rules.max_rounds,
            assess=working.assess,
            revision=working.review,
            restart=working.review,
            opening=opening(attempts),
            propose=working.answer,
            moves_on=working.escalates,
        )
    standing = working.standing
    outcome = attempts.outcome(standing.answer if standing else None, rounds=working.rounds)
    if standing is None or standing.confidence is None:
        return outcome
    return replace(outcome, confidence=standing.confidence, confidence_source=source)


def _pool(task: Task, names: Sequence[str] | None) -> dict[str, Expert]:
    known = {each.name: each for each in (*EXPERTS, *task.experts)}
    for name in names or ():
        if name not in known:
            raise UsageError(f"There is no expert {name!r}. Choose from {', '.join(known)}.")
    pool = {name: known[name] for name in names or known}
    for each in pool.values():
        model_named(each.model or task.models[0])
    return pool


def _source(task: Task, choice: Source) -> str:
    if choice == "verifier" and not task.verifier:
        raise UsageError("panel:confidence=verifier needs a check.")
    if choice != "auto":
        return choice
    is_open = task.kind in ("general", "code") and not (task.labels or task.key)
    return "verifier" if task.verifier else "self" if is_open else "entropy"


SPEC = StrategySpec(
    panel,
    does="a student answers, chosen experts review, and the student revises on their insight.",
    adds="verified lessons from memory, and the verifier's feedback; the reviews alone add little.",
    costs="1 call, and 5 for each further round, of up to 10; by entropy, 3 more in every round.",
    calls=lambda task, max_rounds, size, samples, **_: (
        1,
        (max_rounds or 10) * (size + 1 + samples),
    ),
    prompts=(STUDENT, EXPERT, INSIGHT, REVISE, ENTAILS),
    memory="on",
)
