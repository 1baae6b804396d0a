"""One question put to a policy's stages. A sample that one stage drew counts in the next."""

import asyncio
from dataclasses import dataclass, replace

from assay.confidence.probability import Probability
from assay.core.errors import RequestError
from assay.core.task import Attempt, Outcome, Task
from assay.kernel.scope import current_scope
from assay.parts.attempt_log import AttemptLog
from assay.parts.grounding import grounded
from assay.parts.poll import with_ending
from assay.parts.spec import ChosenStrategy
from assay.policy.classifier import CLASSIFIER, Classifier
from assay.policy.document import Document, Stage
from assay.policy.opening import run_noting_opening
from assay.policy.samples import Votes, sample, vote

CUT_SHORT = ("budget", "provider_error")

Draw = tuple[str, int]  # a model, and which of its samples


@dataclass(frozen=True)
class Guess:
    """A stage's answer. `agreement` is its signal, and `fields` has one for each field."""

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


class Asking:
    """One question's samples. `leader` is ahead in the latest vote, finished or not."""

    def __init__(self, document: Document, task: Task, attempts: AttemptLog) -> None:
        self._task, self._attempts, self._votes = task, attempts, Votes(task)
        self._models = dict(zip(document.models, task.models, strict=False))
        self._setup = document.setup
        self._openings = document.setup.openings if document.promise else {}
        self._rated = {
            name for each in document.stages if each.signal == "probability" for name in each.models
        }
        self._drawn: dict[Draw, tuple[Attempt | None, Probability | None]] = {}
        self.leader: Attempt | None = None
        self.rivals: tuple[str, ...] = ()  # the classifier's next labels

    async def classify(self, classifier: Classifier) -> Guess | None:
        if not (found := await asyncio.to_thread(classifier.predict, self._task._own.text)):
            return None
        self.rivals = found.rivals
        answer = Attempt(model=CLASSIFIER, text=found.label, action="classify")
        return Guess(self._attempts.with_answer(answer), found.margin, {})

    async def vote(self, stage: Stage) -> Guess | None:
        draws, count = draws_of(stage), self._votes.new_count()

        async def source(numbers: range) -> list[tuple[Attempt | None, float]]:
            self.leader = await count.leader() or self.leader
            batch = [draws[each] for each in numbers]
            await self._attempts.each(self._draw, [it for it in batch if it not in self._drawn])
            drawn = (self._drawn[each] for each in batch)
            return [(answer, rated.whole if rated else 0) for answer, rated in drawn]

        decision = await vote(count, stage, source)
        if (winner := decision.winner) is None:
            return None
        alone = self._drawn[draws[0]][1] if decision.drawn == 1 else None
        fields = alone.fields if alone else count.fields(winner.text)
        return Guess(self._attempts.with_answer(winner), decision.signal, fields)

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
        (name, turn), first = draw, self._setup.first_temperature
        temperature = self._setup.temperature if turn or first is None else first
        self._drawn[draw] = await sample(
            branch, self._models[name], temperature, name in self._rated
        )
