"""A batch whose answers agree with a dear model's, though a cheap one gives all that it can."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from assay.answers.choose import answer_type
from assay.batch import pilot
from assay.batch.audit import Audit
from assay.batch.match_result import MatchResult
from assay.confidence.clusters import Comparer
from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.core.model import Model
from assay.core.task import Task
from assay.core.usage import Usage
from assay.data.question import Question
from assay.jobs.estimate import Estimate, Workload
from assay.jobs.job import Job
from assay.jobs.method import Method
from assay.jobs.trial import Trial
from assay.kernel.run import Run
from assay.policy.cascade import PolicyStrategy
from assay.policy.document import Document, Setup, Stage
from assay.policy.samples import TEMPERATURE
from assay.runtime.models import name_to_match
from assay.runtime.settings import Settings
from assay.solving.options import SolveOptions
from assay.strategies.registry import AUTO
from assay.tuning.cells import MATCHED_WEIGHT
from assay.tuning.collect import in_order
from assay.tuning.goal import Goal

MAX_ROWS = 1_000_000  # they are held in memory, to be put in the order of their confidence
_AT_FIRST = 4  # rows that the pilot checks at a time


@dataclass(frozen=True, slots=True)
class _CheapAnswer:
    """What is kept in memory of one. It has no `signal` if it cannot be used."""

    signal: float | None
    usage: Usage


class _Halted(Exception):
    """The budget or a provider has stopped the job."""


class Matching:
    """Decides which rows keep the cheap model's answer, and then gives each row's."""

    def __init__(
        self, options: SolveOptions, match: str | Model, goal: Goal, run: Run, settings: Settings
    ) -> None:
        _require_plain(options)
        resolve = run.options.resolve_model
        self._dear_model, self._goal = resolve(match), goal
        given = dict.fromkeys(map(resolve, options.models or [None]))
        cheap = [each for each in given if each.name != self._dear_model.name]
        if len(cheap) != 1:
            raise UsageError(f"match needs one cheap model to try before {self._dear_model.name}.")
        (self._cheap_model,), self._options, self._settings = cheap, options, settings
        self._revision, self._samples = run.revision, 1
        self.dear = self._method(self._dear_model, Stage.one_call(self._dear_model.name))
        self.cheap = self._method(cheap[0], Stage.one_call(cheap[0].name, "probability"))
        self._rows: Mapping[str, Question] = {}
        self._answers: dict[str, _CheapAnswer] = {}
        self._checks: dict[str, bool] = {}  # whether the two models differ
        self._dear_usage = Usage()  # of those checks
        self._kept: set[str] = set()
        self._gave_up, self._failed, self._unfinished = False, 0, 0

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
        cheap = load.answered_by(
            self.cheap.options.strategy, replace(task, models=(self._cheap_model,))
        )
        dear = load.answered_by(
            self.dear.options.strategy, replace(task, models=(self._dear_model,))
        )
        return cheap + dear.or_nothing()

    async def decide(self, job: Job, rows: Mapping[str, Question]) -> None:
        """If the job is halted first, no row keeps its cheap answer yet."""
        self._rows = rows
        try:
            self._gave_up = not await self._is_worth_asking(job)
            if not self._gave_up:
                await self._ask_cheap(job, "Asking the cheap model", [*rows])
                self._kept = await self._audit(job)
        except _Halted:
            return

    async def answer(self, job: Job, key: str, question: Question) -> Trial | None:
        """Its usage is that of both models."""
        is_kept = key in self._kept
        trial = await self._trial(job, self.cheap if is_kept else self.dear, key, question)
        if trial is None or trial.outcome.stop_reason == "budget":
            return None
        outcome = replace(trial.outcome, details={})
        self._unfinished += not trial.final
        self._failed += not outcome.answered_by
        if not is_kept:
            spent = self._answers[key].usage if key in self._answers else Usage()
            outcome = replace(
                outcome, confidence=None, confidence_source=None, usage=outcome.usage + spent
            )
        return trial.model_copy(update={"outcome": outcome})

    def result(self, job: Job) -> MatchResult:
        assert self._goal.min_agreement
        return MatchResult(
            cheap=self._cheap_model.name,
            dear=self._dear_model.name,
            min_agreement=self._goal.min_agreement,
            confidence_level=self._goal.confidence_level,
            rows=len(self._rows),
            kept=len(self._kept),
            failed=self._failed,
            is_whole=not (job.halted or self._unfinished),
            gave_up=self._gave_up,
            by_agreement=self._samples > 1,
            cost_ratio=self._cost_ratio(),
        )

    async def _is_worth_asking(self, job: Job) -> bool:
        shuffled = sorted(self._rows, key=lambda key: _draw(job, "pilot", key))
        tried = shuffled[: pilot.rows_to_try(len(shuffled))]
        await self._ask_cheap(job, "Trying the cheap model", tried[:_AT_FIRST])
        signals = [it.signal for it in self._answers.values() if it.signal is not None]
        if signals and not any(signals):  # it gives no probabilities
            self._samples, name = 2, self._cheap_model.name
            vote = Stage(models=(name,), samples=2, lead=2, answer_at=0)
            self.cheap, self._answers = self._method(self._cheap_model, vote), {}
        await self._ask_cheap(job, "Trying the cheap model", tried)
        if not (ranked := self._surest_first(job, tried)):
            return False
        await self._check(job, ranked[:1])
        assert self._goal.allowed
        surest = set(ranked[: math.ceil(len(tried) * pilot.surest_share(self._cost_ratio()))])
        waiting = [each for each in tried if each in surest and each not in self._checks]
        waiting = waiting[: pilot.MOST_CHECKS]
        while True:
            checks = sum(self._checks.values()), len(self._checks), len(waiting)
            verdict = pilot.is_worth_asking(*checks, self._goal.allowed, self._cost_ratio())
            if verdict is not None:
                return verdict
            await self._check(job, waiting[:_AT_FIRST])
            del waiting[:_AT_FIRST]

    async def _audit(self, job: Job) -> set[str]:
        """The rows that the pilot checked have the dear model's answer, so they take no part."""
        assert self._goal.allowed
        allowance = math.floor(round(self._goal.allowed * len(self._rows), 6))
        audit = await asyncio.to_thread(Audit.allowing, allowance, self._goal.confidence_level)
        keys = self._surest_first(job, [each for each in self._rows if each not in self._checks])
        draws, differs = [_draw(job, "audit", each) for each in keys], dict[int, bool]()
        at_once = max(job.width, len(keys) // 100)
        while (walk := audit.walk(draws, differs, at_once)).wanted:
            job.report_progress("Checking", sum(differs.values()), len(audit.rates))
            await self._check(job, [keys[at] for at in walk.wanted])
            differs |= {at: self._checks[keys[at]] for at in walk.wanted}
        return {each for each in keys[: walk.reached] if each not in self._checks}

    def _surest_first(self, job: Job, keys: Sequence[str]) -> list[str]:
        """Ties are in a random order, since a file can be sorted by its answers."""
        signals = {key: it for key in keys if (it := self._answers[key].signal) is not None}
        return sorted(signals, key=lambda key: (-signals[key], _draw(job, "ties", key)))

    async def _ask_cheap(self, job: Job, stage: str, keys: Sequence[str]) -> None:
        async def ask(key: str) -> bool | None:
            if key not in self._answers:
                if not (trial := await self._finished(job, self.cheap, key)):
                    return None
                is_usable = not trial.failure and trial.outcome.answered_by
                signal = trial.outcome.confidence if is_usable else None
                self._answers[key] = _CheapAnswer(signal, trial.outcome.usage)
            return True

        if len(await in_order(job, stage, ask, keys)) < len(keys):
            raise _Halted

    async def _check(self, job: Job, keys: Sequence[str]) -> None:
        """Answers differ unless they are known to be the same."""

        async def check(key: str) -> None:
            cheap, dear = [await self._finished(job, it, key) for it in (self.cheap, self.dear)]
            if cheap and dear:
                task = self.dear.problem(self._rows[key]).draft
                comparing = partial(_are_same, task, cheap.outcome.answer, dear.outcome.answer)
                same = await job.member(["comparing", key], task.question, comparing, free=True)
                self._checks[key] = not (same and dear.outcome.answered_by)
                self._dear_usage += dear.outcome.usage

        await job.gather(check, keys)
        if any(each not in self._checks for each in keys):
            raise _Halted

    async def _finished(self, job: Job, method: Method, key: str) -> Trial | None:
        trial = await self._trial(job, method, key, self._rows[key])
        return None if trial is None or trial.outcome.stop_reason == "budget" else trial

    async def _trial(self, job: Job, method: Method, key: str, question: Question) -> Trial | None:
        model = self._dear_model if method is self.dear else self._cheap_model
        return await method.answer(job, [model.name, key], question)

    def _cost_ratio(self) -> float:
        """Of a cheap answer to a dear one, on the rows that both gave."""
        cheap, dear = (
            sum((self._answers[it].usage for it in self._checks), Usage()),
            self._dear_usage,
        )
        if cheap.cost_usd is not None and dear.cost_usd:
            return cheap.cost_usd / dear.cost_usd
        return self._samples / MATCHED_WEIGHT


async def _are_same(task: Task, first: str, second: str) -> bool:
    comparer = Comparer(answer_type(task))
    one, other = await comparer.answers.ballot(first), await comparer.answers.ballot(second)
    return bool(one and other and await comparer.same(one, other))


def _draw(job: Job, purpose: str, key: str) -> float:
    """A random number from 0 to 1, which a resume draws again."""
    return int(digest_of(job.run.header.id, purpose, key)[:13], 16) / 16**13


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
