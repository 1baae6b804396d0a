"""A batch whose answers agree with a dear model's, though a cheap one gives all that it can."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Self

from assay.answers.choose import answer_type
from assay.batch.match_result import MatchResult
from assay.batch.ranking import CheapGuess
from assay.batch.routing import Routing
from assay.confidence.clusters import Comparer
from assay.core.errors import ProviderError, UsageError
from assay.core.model import Model
from assay.core.task import Outcome, Task
from assay.core.usage import Usage
from assay.data.question import Question
from assay.jobs.estimate import Estimate, Workload
from assay.jobs.job import Job
from assay.jobs.method import Method
from assay.jobs.trial import Trial, stored_trial
from assay.kernel.run import Run
from assay.policy.cascade import PolicyStrategy
from assay.policy.document import Document, Setup, Stage
from assay.policy.samples import TEMPERATURE
from assay.runtime.models import name_to_match
from assay.runtime.settings import Settings
from assay.solving.options import SolveOptions
from assay.store.runs import has_run
from assay.strategies.registry import AUTO
from assay.tuning.cells import MATCHED_WEIGHT
from assay.tuning.goal import Goal

MAX_ROWS = 1_000_000  # they are held in memory, to be put in the order of their confidence
_PROBES = 4  # rows on which to see whether the cheap model gives probabilities


@dataclass(frozen=True, slots=True)
class _CheapAnswer:
    """What is kept in memory of one. It has no `guess` if it cannot be used."""

    guess: CheapGuess | None
    usage: Usage

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        guess = CheapGuess((outcome.short_answer or "")[:200], outcome.confidence or 0)
        return cls(guess if outcome.answered_by else None, outcome.usage)


class _Halted(Exception):
    """The budget or a provider has stopped the job."""


class Matching:
    """Asks both models, as a `Routing` needs, and then gives each row's answer."""

    _job: Job

    def __init__(
        self, options: SolveOptions, match: str | Model, goal: Goal, run: Run, settings: Settings
    ) -> None:
        _require_plain(options)
        self._dear_model, self._goal = run.options.resolve_model(match), goal
        given = dict.fromkeys(map(run.options.resolve_model, options.models or [None]))
        cheap = [each for each in given if each.name != self._dear_model.name]
        if len(cheap) != 1:
            raise UsageError(f"match needs one cheap model to try before {self._dear_model.name}.")
        (self._cheap_model,), self._options, self._settings = cheap, options, settings
        self._revision, self._samples = run.revision, 1
        self.dear = self._method(self._dear_model, Stage.one_call(self._dear_model.name))
        self.cheap = self._method(cheap[0], Stage.one_call(cheap[0].name, "probability"))
        self._rows: Mapping[str, Question] = {}
        self._answers: dict[str, _CheapAnswer] = {}
        self._compared = Usage(), Usage()  # what each model spent on the rows that both answered
        self._kept: set[str] | None = set()
        self._checks, self._failed, self._unfinished = count(1), 0, 0

    def _method(self, model: Model, stage: Stage) -> Method:
        """A policy of one stage, so that a row is asked just as a tuning with match asks it."""
        setup = Setup(
            tuned_with=(model.name,),
            kinds=(self._options.kind,),
            temperature=TEMPERATURE,
            first_temperature=0,
            revision=self._revision,
        )
        strategy = PolicyStrategy.of(Document(stages=(stage,), setup=setup), model.name, {})
        return Method(replace(self._options, strategy=strategy, models=(model,)), self._settings)

    def estimate(self, load: Workload, task: Task) -> Estimate:
        """From the cheap model alone, to both on every row."""
        cheap, dear = (
            load.answered_by(each.strategy, replace(task, models=(model,)))
            for each, model in [
                (self.cheap.options, self._cheap_model),
                (self.dear.options, self._dear_model),
            ]
        )
        return cheap + dear.or_nothing()

    async def decide(self, job: Job, rows: Mapping[str, Question]) -> None:
        """If the job is halted first, no row keeps its cheap answer yet."""
        self._job, self._rows = job, rows
        with suppress(_Halted):
            found = [it.signal for it in await self.guesses(sorted(rows)[:_PROBES]) if it]
            if found and not any(found):
                self._samples, name = 2, self._cheap_model.name
                vote = Stage(models=(name,), samples=2, lead=2, answer_at=0)
                self.cheap, self._answers = self._method(self._cheap_model, vote), {}
            routing = Routing(self, [*rows], self._goal, job.run.header.id, job.width)
            self._kept = await routing.rows_to_keep()

    async def guesses(self, keys: Sequence[str]) -> list[CheapGuess | None]:
        """If the provider loses most of them, the job halts, and does not pay the dear model."""
        errors: list[str] = []

        async def ask(key: str) -> None:
            if trial := await self._trial(self.cheap, key):
                errors.extend([str(trial.error)] * trial.outage)
                self._answers[key] = _CheapAnswer.of(trial.outcome)
                done = len(self._answers)
                self._job.report_progress("Asking the cheap model", done, len(self._rows))

        await self._job.gather(ask, new := [each for each in keys if each not in self._answers])
        if len(errors) > max(len(new) / 2, _PROBES - 1):
            lost = f"{self._cheap_model.name} failed on {len(errors):,} of {len(new):,} rows"
            self._job.halt(ProviderError(f"{lost}. The first: {errors[0]}"))
            raise _Halted
        if any(each not in self._answers for each in keys):
            raise _Halted
        return [self._answers[each].guess for each in keys]

    async def differ(self, keys: Sequence[str]) -> list[bool]:
        async def check(key: str) -> bool | None:
            cheap, dear = [await self._trial(each, key) for each in (self.cheap, self.dear)]
            if not (cheap and dear):
                return None
            spent, task = self._compared, self.dear.problem(self._rows[key]).draft
            self._compared = spent[0] + cheap.outcome.usage, spent[1] + dear.outcome.usage
            comparing = partial(_are_same, task, cheap.outcome.answer, dear.outcome.answer)
            about = f"Comparing: {task.question}"
            same = await self._job.member(["comparing", key], about, comparing, free=True)
            self._job.report_progress("Checking some", next(self._checks), len(self._rows))
            return not (same and dear.outcome.answered_by)

        if None in (found := await self._job.gather(check, keys)):
            raise _Halted
        return [*map(bool, found)]

    def cost_ratio(self) -> float:
        cheap, dear = (each.cost_usd for each in self._compared)
        return cheap / dear if cheap is not None and dear else self._samples / MATCHED_WEIGHT

    async def answer(self, job: Job, key: str, question: Question) -> Trial | None:
        """As a `Method` does. Its usage is that of both models."""
        if self._kept and key in self._kept and await self._has_dear_answer(key):
            self._kept.remove(key)
        is_kept = key in (self._kept or ())
        if (trial := await self._trial(self.cheap if is_kept else self.dear, key)) is None:
            return None
        outcome = replace(trial.outcome, details={})
        self._unfinished += not trial.final
        self._failed += not outcome.answered_by
        if not is_kept:
            usage = outcome.usage + (self._answers[key].usage if key in self._answers else Usage())
            outcome = replace(outcome, confidence=None, confidence_source=None, usage=usage)
        return trial.model_copy(update={"outcome": outcome})

    def result(self) -> MatchResult:
        assert self._goal.min_agreement
        return MatchResult(
            cheap=self._cheap_model.name,
            dear=self._dear_model.name,
            min_agreement=self._goal.min_agreement,
            confidence_level=self._goal.confidence_level,
            rows=len(self._rows),
            kept=len(self._kept or ()),
            failed=self._failed,
            is_whole=not (self._job.halted or self._unfinished),
            gave_up=self._kept is None,
            has_answered=any(each.guess for each in self._answers.values()),
            by_agreement=self._samples > 1,
            cost_ratio=self.cost_ratio(),
        )

    async def _has_dear_answer(self, key: str) -> bool:
        """From an earlier start. It is free, but the audit's chances must not depend on it."""
        job = self._job
        member = job.member_id([self._dear_model.name, key])
        if not await job.database.ask(has_run, job.database, member):
            return False
        identity = self.dear.identity(job.run, self._rows[key])
        trial = await job.database.ask(stored_trial, job.database, member, identity)
        return bool(trial and trial.outcome.answered_by)

    async def _trial(self, method: Method, key: str) -> Trial | None:
        """None if the job was halted before it was done."""
        model = self._dear_model if method is self.dear else self._cheap_model
        trial = await method.answer(self._job, [model.name, key], self._rows[key])
        return None if trial is None or trial.outcome.stop_reason == "budget" else trial


async def _are_same(task: Task, first: str, second: str) -> bool:
    comparer = Comparer(answer_type(task))
    one, other = await comparer.answers.ballot(first), await comparer.answers.ballot(second)
    return bool(one and other and await comparer.same(one, other))


def _require_plain(options: SolveOptions) -> None:
    for what, is_given in {
        "a strategy or a policy": options.strategy != AUTO and options.strategy.text != "single",
        "tools": options.tools,
        "confidence": options.confidence,
        "provider_batch, since each round of checks could take a day": options.provider_batch,
    }.items():
        if is_given:
            raise UsageError(f"match makes one call to each model, so it does not go with {what}.")


def goal_to_match(
    match: object, min_agreement: float | None, confidence_level: float
) -> Goal | None:
    """From a batch's arguments. None if it matches no model."""
    name = name_to_match(match)
    goal = Goal(match=name, min_agreement=min_agreement, confidence_level=confidence_level)
    return goal if name else None
