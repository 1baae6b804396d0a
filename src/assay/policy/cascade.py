"""A policy as a strategy: what it needs of a task, and the order of its stages."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from assay.core.task import Outcome, Task
from assay.kernel.context import log
from assay.parts.attempts import CRITERIA, has_own_check
from assay.parts.grounding import NO_SOURCES, Support, abstention, passages_of
from assay.parts.spec import ChosenStrategy, StrategySpec
from assay.policy.asking import Asking, Guess
from assay.policy.classifier import Classifier
from assay.policy.document import Document, Stage
from assay.policy.files import file_changes
from assay.policy.samples import log_for

POLICY = "policy"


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
    def of(
        cls,
        document: Document,
        title: str,
        parts: Mapping[str, ChosenStrategy],
        classifier: Classifier | None = None,
    ) -> Self:
        first = document.stages[0]
        most = sum(each.samples or 10 for each in document.stages if each.models)
        spec = StrategySpec(
            _Cascade(document, parts, classifier),
            calls=lambda task: (min(first.lead or 1, most) if first.models else 0, most),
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


@dataclass(frozen=True, eq=False)
class _Cascade:
    """Runs the stages in order. The task's models are the document's, in its order."""

    document: Document
    strategies: Mapping[str, ChosenStrategy]
    classifier: Classifier | None

    async def __call__(self, task: Task) -> Outcome:
        if task.grounded and not await passages_of(task):
            return abstention(Outcome(answer=""), NO_SOURCES)
        guess, guessed_by, accepted = None, 0, False
        with log_for(task) as attempts:
            asking = Asking(self.document, task, attempts)
            for number, stage in enumerate(self.document.stages):
                log(f"Stage {number + 1}: {stage}")
                if found := await self._ask(asking, stage):
                    guess, guessed_by = found, number
                    accepted = found.agreement >= stage.answer_at
                if accepted or attempts.stop_reason:
                    break
        if not (guess or self.document.models):  # the embedder could not read it
            return self._rated(
                Outcome(answer="", status="abstained", stop_reason="unsure"), 0, None
            )
        outcome = attempts.outcome(guess.answer if guess else asking.leader)
        outcome = replace(outcome, fields=guess.fields) if guess else outcome
        if task.grounded and not guess:
            return abstention(outcome, Support(why="No answer was supported by the sources."))
        if outcome.status != "failed" and (not accepted or attempts.stop_reason):
            outcome = replace(outcome, status="abstained")
        if attempts.stop_reason:  # a path that was not measured
            return outcome
        author = self.document.stages[guessed_by].author if accepted else None
        reason = "confident" if accepted else "unsure"
        outcome = replace(outcome, stop_reason=reason, answered_by=author)
        outcome = self._rated(outcome, guessed_by, guess.agreement if guess else None)
        rivals = {"rivals": list(asking.rivals)} if asking.rivals else {}
        return replace(outcome, details=outcome.details | rivals)

    async def _ask(self, asking: Asking, stage: Stage) -> Guess | None:
        if stage.is_classifier:
            assert self.classifier
            return await asking.classify(self.classifier)
        if stage.strategy:
            return await asking.run(self.strategies[stage.strategy], stage)
        return await asking.vote(stage)

    def _rated(self, outcome: Outcome, number: int, agreement: float | None) -> Outcome:
        promise, stage = self.document.promise, self.document.stages[number]
        about = {
            "id": self.document.id,
            "stage": None if agreement is None else number + 1,
            "agreement": agreement,
            "max_error": promise and promise.max_error,
            "min_accuracy": promise and promise.min_accuracy,
            **({"of": promise.of} if promise and promise.of != "answers" else {}),
            **({"match": promise.match} if promise and promise.match else {}),
        }
        outcome = replace(outcome, details={"policy": about})
        if agreement is None or (promise and stage.models == (promise.match,)):
            return outcome
        if promise and stage.confidence:
            if (chance := stage.chance_at(agreement)) is None:
                return outcome
            if promise.match:  # the chance of agreeing, which is not that of being right
                return replace(outcome, confidence=chance, confidence_source="match")
            return replace(outcome, confidence=chance, calibrated=True, confidence_source="policy")
        return replace(outcome, confidence=agreement, confidence_source=stage.signal)
