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
from assay.memory.knowledge import Knowledge, Parameters, Rounds, Share
from assay.parts.attempt_log import AttemptLog
from assay.parts.loop import improve
from assay.parts.options import Count, Listed, Text, model_named
from assay.parts.revisions import is_earlier_revision
from assay.parts.routes import ROUTE_PROMPTS, Route
from assay.parts.spec import StrategySpec
from assay.strategies.panel.evidence import COUNTER_EXAMPLE, ByEvidence
from assay.strategies.panel.review import EXPERT, INSIGHT
from assay.strategies.panel.second_route import JUSTIFIED, ByRoutes
from assay.strategies.panel.stopping import ROUNDS_BY_ROUTES, StopRules
from assay.strategies.panel.student import STUDENT, STUDENT_IN_CHINESE, opening
from assay.strategies.panel.support import ByEntropy, BySelf, ByVerifier, Weighing
from assay.strategies.panel.working import REREAD, REVISE, WorkingMemory
from assay.verifiers.judge import ENTAILS

Source = Literal["auto", "verifier", "entropy", "self"]


class _Default(int):
    """An option's default. The same number from a user asks for opinions, or for samples."""


SIZE, SAMPLES = _Default(3), _Default(4)
_NO_OPINIONS = _Default(0)


async def panel(
    task: Task,
    *,
    experts: Annotated[Sequence[Text] | None, Listed] = None,
    size: Count = SIZE,
    bandit: Literal["thompson", "epsilon-greedy"] = "thompson",
    cost_weight: NonNegativeFloat = 0.05,
    confidence: Source = "auto",
    samples: Annotated[int, Field(ge=2, le=100)] = SAMPLES,
    route: Literal["calculation", "program", "none"] | None = None,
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
    chosen = knowledge.parameters.model_dump(exclude_unset=True)
    chosen |= {name: value for name, value in given.items() if value is not None}
    rules = Parameters.model_validate(chosen)
    pool, source = _pool(task, experts), _source(task, confidence)
    wants_opinions = not isinstance(size, _Default) or bool(experts or task.experts)
    # Those who bring evidence. A user's expert of the same name brings only its opinion.
    witnesses = {name for name, each in pool.items() if each in EXPERTS}
    is_unasked = route is None and (samples is not SAMPLES or task.tools or task.kind != "math")
    second_route = _route(task, None if is_unasked else route or "calculation", witnesses)
    if confidence != "auto" or task.verifier or (not route and is_earlier_revision(task, "panel")):
        if route not in (None, "none"):
            raise UsageError(f"panel:route={route} is for a task with no check and no confidence=.")
        witnesses, second_route = set(), None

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
        weighing = _weighing(attempts, source, samples)
        if second_route:
            other = None if size is _NO_OPINIONS else weighing
            weighing = ByRoutes(attempts, other, second_route, "logic-analyst" in witnesses)
        if witnesses:
            weighing = ByEvidence(attempts, weighing, witnesses, runs_code=route == "program")
        stop_rules = StopRules(rules, frozenset(chosen), knowledge.error_rate)
        working = WorkingMemory(attempts, stop_rules, weighing, choose, wants_opinions)
        attempts.stop_reason = await improve(
            attempts,
            rules.max_rounds,
            assess=working.assess,
            revision=working.review,
            restart=working.review,
            opening=task.question if second_route else opening(attempts),
            propose=working.answer,
            moves_on=working.escalates,
        )
    if attempts.stop_reason == "accepted":
        attempts.stop_reason = working.rounds[-1]["decision"]
    if attempts.stop_reason == "provider_error":
        working.record_the_end()
    standing = working.standing
    outcome = attempts.outcome(standing.answer if standing else None, rounds=working.rounds)
    if standing is None or standing.confidence is None:
        return outcome
    return replace(outcome, confidence=standing.confidence, confidence_source=standing.source)


async def without_opinions(task: Task) -> Outcome:
    """For a word problem. It takes six calls at most, also if the answer is not a number."""
    return await panel(replace(task, experts=()), size=_NO_OPINIONS, max_rounds=ROUNDS_BY_ROUTES)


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


def _route(task: Task, route: str | None, witnesses: set[str]) -> Route | None:
    """The second route, if the heuristic solver is there and the answer is short."""
    is_short = not (task.labels or task.schema or task.key or task.kind == "code")
    if route in (None, "none") or not is_short or "heuristic-solver" not in witnesses:
        return None
    return "program" if route == "program" else "calculation"


def _weighing(attempts: AttemptLog, source: str, samples: int) -> Weighing:
    if source == "entropy":
        return ByEntropy(attempts, samples)
    return ByVerifier() if source == "verifier" else BySelf()


SPEC = StrategySpec(
    panel,
    does="a student answers, and experts check that against evidence until it is confirmed.",
    adds="blind calculations, recomputed sums, quotations and examples; opinions add little.",
    costs="2 calls if a calculation agrees, and up to 6 if not; 5 or 8 a round of opinions.",
    calls=lambda task, max_rounds, size, samples, **_: (
        1,
        2 + (max_rounds or 10) * (size + 2 + samples),
    ),
    prompts=(
        *(STUDENT, STUDENT_IN_CHINESE, EXPERT, INSIGHT, REVISE, ENTAILS),
        *(*ROUTE_PROMPTS, JUSTIFIED, REREAD, COUNTER_EXAMPLE),
    ),
    memory="on",
)
WITHOUT_OPINIONS = replace(
    SPEC,
    run=without_opinions,
    prompts=(*ROUTE_PROMPTS, JUSTIFIED, REREAD, replace(REVISE, since=2)),  # new to `auto`
)
