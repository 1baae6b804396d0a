"""Answer by a policy's stages. A sample that one stage drew counts in the next, at no cost."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from assay.core.errors import RequestError
from assay.core.task import Attempt, Outcome, Task
from assay.kernel.context import log
from assay.kernel.scope import current_scope
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import CRITERIA, has_own_check
from assay.parts.grounding import NO_SOURCES, Support, abstention, grounded, passages_of
from assay.parts.poll import with_ending
from assay.parts.spec import ChosenStrategy, StrategySpec
from assay.policy.calibration import look_up
from assay.policy.document import Document, Stage
from assay.policy.files import file_changes
from assay.policy.opening import run_noting_opening
from assay.policy.samples import Votes, agreement_in, log_for, sample, vote

POLICY = "policy"
CUT_SHORT = ("budget", "provider_error")

Draw = tuple[str, int]  # a model, and which of its samples


@dataclass(frozen=True)
class Guess:
    """A stage's answer. `fields` has the agreement on each field of a record."""

    answer: Attempt
    agreement: float
    fields: dict[str, float]


def draws_of(stage: Stage) -> list[Draw]:
    turns = (divmod(number, len(stage.models)) for number in range(stage.samples or 0))
    return [(stage.models[model], turn) for turn, model in turns]


def agreement_of(outcome: Outcome) -> float | None:
    """That of a named strategy. None: it has no answer to offer."""
    if outcome.status in ("failed", "abstained"):
        return None
    return 1.0 if outcome.confidence is None else outcome.confidence


def needs_of(task: Task) -> tuple[str, ...]:
    tools = (getattr(each, "__name__", "from an MCP server") for each in task.tools)
    return (
        *["a check"] * has_own_check(task),
        *["a key"] * (task.key is not None),
        *["the class of its schema"] * bool(task.schema and task.schema.rules),
        *["a scorer"] * (task.scorer is not None),
        *sorted({f"the tool {name}" for name in tools}),
        *sorted(f"the expert {each.name}" for each in task.experts),
    )


def void(name: str, why: str, cure: str = "Undo that") -> str:
    return (
        f"The promise of {name} is void: {why}. {cure}, or tune again. To go on with no promise, "
        "remove the [promise] table."
    )


@dataclass(frozen=True, kw_only=True)
class PolicyStrategy(ChosenStrategy):
    """A policy as a strategy. `title` names it to a person, and `parts` are what its stages run."""

    document: Document = field(hash=False)
    title: str
    parts: Mapping[str, ChosenStrategy] = field(hash=False)

    @classmethod
    def of(cls, document: Document, title: str, parts: Mapping[str, ChosenStrategy]) -> Self:
        most = sum(each.samples or 10 for each in document.stages)
        spec = StrategySpec(
            _Cascade(document, parts),
            calls=lambda task: (min(document.stages[0].lead or 1, most), most),
            independent=True,
            _grounds_itself=True,
        )
        return cls(
            spec, POLICY, text=POLICY, built_in=True, document=document, title=title, parts=parts
        )

    @property
    def self_contained(self) -> bool:
        return all(each.self_contained for each in self.parts.values())

    @property
    def escalates(self) -> bool:
        return True

    def lack(self, task: Task) -> str | None:
        setup, needs = self.document.setup, needs_of(task)
        if not self.document.promise:
            given = {each.digest for each in task.files}
            for lost in (each.path for each in setup.shared_files if each.sha256 not in given):
                return (
                    f"{self.title} answers with the file {lost}, which has changed or is not here. "
                    "Pass the same again (--file), or take it out of the policy's shared_files."
                )
            return next(filter(None, (each.lack(task) for each in self.parts.values())), None)
        if task.kind not in setup.kinds:
            kinds = " and ".join(setup.kinds)
            return void(self.title, f"it was tuned on questions of type {kinds}, not {task.kind}")
        if task.criteria and not setup.criteria and CRITERIA.name not in setup.prompts:
            return void(self.title, "it was tuned without criteria", "Pass --column criteria=")
        if missing := ", ".join(each for each in setup.needs if each not in needs):
            flags = " (--tests, --check or --schema)" * ("a check" in missing)
            return void(self.title, f"it was tuned with {missing}", f"Pass the same again{flags}")
        if added := ", ".join(each for each in needs if each not in setup.needs):
            return void(self.title, f"it was tuned without {added}")
        for why, cure in file_changes(setup, task.files):
            return void(self.title, why, cure)
        return None


class _Cascade:
    """Runs the stages in order. The task's models are the document's, in its order."""

    def __init__(self, document: Document, strategies: Mapping[str, ChosenStrategy]) -> None:
        self.document, self._strategies = document, strategies

    async def __call__(self, task: Task) -> Outcome:
        if task.grounded and not await passages_of(task):
            return abstention(Outcome(answer=""), NO_SOURCES)
        guess, guessed_by, accepted = None, 0, False
        with log_for(task) as attempts:
            asking = _Asking(self.document, task, attempts)
            for number, stage in enumerate(self.document.stages):
                log(f"Stage {number + 1}: {stage}")
                found = await (
                    asking.run(self._strategies[stage.strategy], stage)
                    if stage.strategy
                    else asking.vote(stage)
                )
                if found:
                    guess, guessed_by = found, number
                    accepted = found.agreement >= stage.answer_at
                if accepted or attempts.stop_reason:
                    break
        outcome = attempts.outcome(guess.answer if guess else asking.leader)
        outcome = replace(outcome, fields=guess.fields) if guess else outcome
        if task.grounded and not guess:
            return abstention(outcome, Support(why="No answer was supported by the sources."))
        if outcome.status != "failed" and (not accepted or attempts.stop_reason):
            outcome = replace(outcome, status="abstained")
        if attempts.stop_reason:  # a path that was not measured
            return outcome
        outcome = replace(outcome, stop_reason="confident" if accepted else "unsure")
        return self._rated(outcome, guessed_by, guess.agreement if guess else None)

    def _rated(self, outcome: Outcome, stage: int, agreement: float | None) -> Outcome:
        promise, table = self.document.promise, self.document.stages[stage].confidence
        about = {
            "id": self.document.id,
            "stage": None if agreement is None else stage + 1,
            "agreement": agreement,
            "max_error": promise and promise.max_error,
            "min_accuracy": promise and promise.min_accuracy,
            **({"of": promise.of} if promise and promise.of != "answers" else {}),
        }
        outcome = replace(outcome, details={"policy": about})
        if agreement is None:
            return outcome
        if promise and table:
            chance = look_up(table, agreement)
            return replace(outcome, confidence=chance, calibrated=True, confidence_source="policy")
        return replace(outcome, confidence=agreement, confidence_source="agreement")


class _Asking:
    """One question's samples. `leader` is ahead in the latest vote, finished or not."""

    def __init__(self, document: Document, task: Task, attempts: AttemptLog) -> None:
        self._task, self._attempts, self._votes = task, attempts, Votes(task)
        self._models = dict(zip(document.models, task.models, strict=True))
        self._temperature = document.setup.temperature
        self._openings = document.setup.openings if document.promise else {}
        self._drawn: dict[Draw, Attempt | None] = {}
        self.leader: Attempt | None = None

    async def vote(self, stage: Stage) -> Guess | None:
        assert stage.lead
        draws, count = draws_of(stage), self._votes.new_count()

        async def source(numbers: range) -> list[Attempt | None]:
            self.leader = await count.leader() or self.leader
            batch = [draws[each] for each in numbers]
            await self._attempts.each(self._draw, [it for it in batch if it not in self._drawn])
            return [self._drawn[each] for each in batch]

        tally = await vote(count, stage.lead, len(draws), source)
        if (leader := await count.leader()) is None:
            return None
        return Guess(
            self._attempts.with_answer(leader), agreement_in(tally), count.fields(leader.text)
        )

    async def run(self, strategy: ChosenStrategy, stage: Stage) -> Guess | None:
        attempts, models = self._attempts, tuple(self._models[name] for name in stage.models)
        opening = ""

        async def noting_opening(task: Task) -> Outcome:
            nonlocal opening
            outcome, opening = await run_noting_opening(strategy, task)
            return outcome

        try:
            task = replace(with_ending(self._task), models=models)
            outcome = await grounded(task, noting_opening)
        except RequestError as error:
            attempts.failure = error
            return None
        own = (each for each in outcome.history if each.text == outcome.answer)
        answer = next(own, Attempt(model=models[0].name, text=outcome.answer))
        answer = replace(answer, sources=tuple(outcome.sources)) if outcome.sources else answer
        attempts.history += outcome.history
        attempts.answers.append(answer)
        attempts.stop_reason = outcome.stop_reason if outcome.stop_reason in CUT_SHORT else None
        if opening not in self._openings.get(str(stage.strategy), [opening]):
            attempts.stop_reason = "changed"
            current_scope("A policy").run.warn_once(
                f"The policy abstains, because {stage.strategy} does not ask in the words that it "
                "was tuned with. If its prompt has changed, undo that or tune again."
            )
        agreement = agreement_of(outcome)
        return None if agreement is None else Guess(answer, agreement, outcome.fields)

    async def _draw(self, branch: AttemptLog, draw: Draw) -> None:
        self._drawn[draw] = await sample(branch, self._models[draw[0]], self._temperature)
