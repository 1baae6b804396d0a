"""Draw every model's samples once, and group and grade them. The store keeps what was paid for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from statistics import fmean
from typing import Any

import numpy as np

from assay.core.describe import one_line
from assay.core.errors import ITS_OWN_DOING
from assay.core.files_read import FilesRead
from assay.core.model import Model
from assay.core.task import Attempt, Outcome, Task
from assay.core.usage import Usage
from assay.data.gold import gold_text
from assay.data.question import Question, as_asked
from assay.evaluation.grader import Grader, Mark, Submission
from assay.jobs.estimate import size_of
from assay.jobs.job import Job
from assay.jobs.method import Method
from assay.jobs.trial import Trial
from assay.kernel.scope import Meter, current_scope
from assay.parts.attempt_log import AttemptLog
from assay.parts.poll import with_ending
from assay.parts.spec import ChosenStrategy, StrategySpec
from assay.policy.cascade import agreement_of
from assay.policy.document import Stage
from assay.policy.opening import run_noting_opening
from assay.policy.samples import TEMPERATURE, Votes, log_for, sample
from assay.runtime.settings import Settings
from assay.solving.options import SolveOptions
from assay.tuning.pool import NO_VOTE, TOKENS, USD, Named, Pool
from assay.tuning.recount import Recount, needs_recount


async def sampling(task: Task, *, samples: int) -> Outcome:
    """A strategy whose history is its samples, failed ones too, with the usage of each."""
    attempts, passing = log_for(task), []

    async def metered(branch: AttemptLog, number: int) -> dict[str, Any]:
        scope, meter = current_scope("sampling"), Meter()
        with scope.nested(meters=(*scope.meters, meter)):
            await sample(branch, task.models[0], TEMPERATURE)
        if branch.failure and not isinstance(branch.failure, ITS_OWN_DOING):
            passing.append(number)
        return dict(meter.usage)

    usages = await attempts.each(metered, range(samples))
    reason = "provider_error" if passing else "answered"  # a resume asks for those again
    return Outcome(
        answer="",
        history=attempts.history,
        details={"usages": usages, "lost": len(passing)},
        stop_reason=reason,
    )


_SAMPLING = StrategySpec(sampling, _grounds_itself=True)


@dataclass(frozen=True)
class Contender:
    """A strategy that is tried beside the votes, under the `name` that a policy's stage has."""

    strategy: ChosenStrategy
    name: str
    models: tuple[Model, ...]
    openings: Counter[str] = field(default_factory=Counter)

    @property
    def stage(self) -> Stage:
        return Stage(models=tuple(it.name for it in self.models), strategy=self.name, answer_at=0)


@dataclass(frozen=True, slots=True)
class Cell:
    """One answer. `signal` is a sample's group, or a named strategy's agreement.

    `place` is a sample's among the question's distinct answers.
    """

    signal: float
    right: float
    usage: Usage
    place: int = NO_VOTE


@dataclass(frozen=True, slots=True)
class QuestionCells:
    """One question's answers. An outage took `lost` of them."""

    cells: list[Cell]
    recount: Recount | None
    lost: int


@dataclass
class Collection:
    """The graded samples.

    `faults` lists what left an answer without a vote or a mark, by where it happened. `undecided`
    describes the answers that could not be graded. If `by_field`, rightness is a share of fields.
    """

    pool: Pool
    priced: bool
    faults: dict[str, list[str]]
    undecided: list[str] = field(default_factory=list)
    by_field: bool = False
    lost: float = 0.0  # the share of the answers that an outage took
    question_bytes: float = 0.0  # on average
    wording: str = ""  # the name of its prompt, if that has rivals


@dataclass(frozen=True, kw_only=True)
class Collector:
    """Puts the questions to each model `samples` times, and once to each `named` strategy.

    The questions are in the words of one prompt, which `options` has. `wording` names it among its
    rivals.
    """

    questions: Mapping[str, Question]
    options: SolveOptions
    models: Sequence[Model]
    samples: int
    named: Sequence[Contender]
    grader: Grader
    settings: Settings
    files: FilesRead
    wording: str = ""
    _faults: dict[str, list[str]] = field(default_factory=dict)
    _undecided: list[str] = field(default_factory=list)

    def methods(self) -> dict[str, Method]:
        """The models' samplers, then the named strategies."""
        drawing = ChosenStrategy(_SAMPLING, "sampling", {"samples": self.samples}, built_in=True)
        ways: list[tuple[str, ChosenStrategy, tuple[Model, ...]]] = [
            (each.name, drawing, (each,)) for each in self.models
        ]
        ways += [(str(it.stage), self._watched(it), it.models) for it in self.named]
        return {
            name: Method(replace(self.options, strategy=how, models=models), self.settings)
            for name, how, models in ways
        }

    def _watched(self, contender: Contender) -> ChosenStrategy:
        """Its strategy, noting the files that a user's function reads and how it first asks."""
        strategy = contender.strategy

        async def run(task: Task, **options: Any) -> Any:
            with self.files.watching():
                outcome, opening = await run_noting_opening(strategy, task)
            contender.openings[opening] += 1
            return outcome

        watched = replace(strategy, spec=replace(strategy.spec, run=run, calls=None))
        return strategy if strategy.self_contained else watched

    async def question(
        self, job: Job, methods: dict[str, Method], key: str
    ) -> QuestionCells | None:
        question, trials = self.questions[key], dict[str, Trial]()
        task = with_ending(next(iter(methods.values())).problem(question).draft)

        own = [key, *filter(None, [self.options.prompt])]

        async def answer(name: str) -> bool:
            shape = task.solution_format
            trial = await methods[name].answer(
                job, [name, *own], as_asked(question), solution_format=shape
            )
            if trial is not None and trial.outcome.stop_reason != "budget":
                trials[name] = trial
            return name in trials

        # One after another, each model's batch would take a day of its own.
        for names in [[*methods]] if self.options.provider_batch else [[it] for it in methods]:
            if not all(await job.gather(answer, names)):
                return None
        trials = {name: trials[name] for name in methods}
        grading = partial(self._graded, job, question, task, trials)
        return await job.member(["grading", *own], f"Grading: {task.question}", grading, free=True)

    async def _graded(
        self, job: Job, question: Question, task: Task, trials: dict[str, Trial]
    ) -> QuestionCells:
        votes, scores, cells = Votes(task), dict[Submission, float](), []
        count, places, answers = votes.new_count(), dict[str, int](), list[Attempt]()

        async def score(text: str, trial: Trial | None = None) -> float:
            if (work := Submission.of(trial) if trial else Submission(text)) not in scores:
                mark = await self.grader.mark_submission(job, question, work)
                scores[work] = self._score(mark, question)
            return scores[work]

        async def cell_of(answer: Attempt, usage: Usage) -> Cell:
            if answer.error or (group := await count.add(answer)) is None:
                return Cell(NO_VOTE, 0, usage)
            if (place := places.setdefault(answer.text, len(answers))) == len(answers):
                answers.append(answer)
            return Cell(group.members[0], await score(answer.text), usage, place)

        lost = 0
        for number, (name, trial) in enumerate(trials.items()):
            outcome, is_named = trial.outcome, number >= len(self.models)
            trial = trial.without_a_guess() if is_named else trial
            self._note(name, trial.error)
            lost += trial.outage if is_named else outcome.details.get("lost", 0)
            if is_named:
                agreement = None if trial.failure else agreement_of(outcome)
                right = 0 if agreement is None else await score(outcome.answer, trial)
                cells.append(
                    Cell(NO_VOTE if agreement is None else agreement, right, outcome.usage)
                )
            elif trial.failure:
                cells += [Cell(NO_VOTE, 0, Usage())] * self.samples
            else:
                for each, usage in zip(outcome.history, outcome.details["usages"], strict=True):
                    self._note(name, each.error)
                    cells.append(await cell_of(each, Usage(**usage)))
        again = await needs_recount(count, votes)
        return QuestionCells(cells, Recount(votes, answers, score) if again else None, lost)

    def _score(self, mark: Mark, question: Question) -> float:
        """A promise must hold however the undecided answers are decided, so they count as wrong."""
        self._note("the grader", mark.score is None and mark.note)
        if mark.doubt and mark.reading:
            said = one_line(mark.reading.short or mark.reading.text[-60:], 60)
            self._undecided.append(f"{said!r} for {one_line(gold_text(question.answer), 60)!r}")
        return mark.score or 0.0 if self.grader.by_field else float(mark.score == 1)

    def _note(self, where: str, fault: str | bool | None) -> None:
        if fault:
            self._faults.setdefault(where, []).append(" ".join(str(fault).split())[:200])

    def collection(self, rows: list[QuestionCells]) -> Collection:
        shape, drawn = (len(self.models), self.samples), len(self.models) * self.samples
        values = np.array(
            [
                (
                    c.signal,
                    c.right,
                    c.place,
                    u.calls,
                    u.input_tokens + u.output_tokens,
                    u.cost_usd or 0,
                )
                for row in rows
                for c, u in ((each, each.usage) for each in row.cells)
            ],
            float,
        ).reshape(len(rows), drawn + len(self.named), 6)
        samples = values[:, :drawn].reshape(len(rows), *shape, 6)
        priced = all(each.usage.cost_usd is not None for row in rows for each in row.cells)
        pool = Pool(
            models=tuple(each.name for each in self.models),
            groups=samples[..., 0].astype(np.int64),
            right=samples[..., 1],
            spent=samples[..., 3:],
            unit=USD if priced and values[..., 3 + USD].any() else TOKENS,
            named=tuple(
                Named(each.stage, values[:, at, 0], values[:, at, 1], values[:, at, 3:])
                for at, each in enumerate(self.named, drawn)
            ),
            places=samples[..., 2].astype(np.int64),
            recounts=np.array([each.recount for each in rows], object),
        )
        lost = sum(each.lost for each in rows) / max(values[..., 0].size, 1)
        undecided, by_field = [*self._undecided], self.grader.by_field
        size = fmean(size_of(each, self.options.files) for each in self.questions.values())
        return Collection(pool, priced, self._faults, undecided, by_field, lost, size, self.wording)


async def collect(job: Job, rivals: Sequence[Collector]) -> list[Collection]:
    """Only the questions before the first unfinished one count: later ones are the quick."""
    keys, done = rivals[0].questions, 0
    methods = [each.methods() for each in rivals]

    async def ask(key: str) -> list[QuestionCells]:
        nonlocal done

        async def by(at: int) -> QuestionCells | None:
            return await rivals[at].question(job, methods[at], key)

        places = range(len(rivals))
        together = rivals[0].options.provider_batch
        rows = await job.gather(by, places) if together else [await by(at) for at in places]
        job.report_progress("Sampling", done := done + all(rows), len(keys))
        return [each for each in rows if each] if all(rows) else []

    job.report_progress("Sampling", 0, len(keys))
    asked = list(takewhile(bool, await job.gather(ask, keys)))
    return [each.collection([row[at] for row in asked]) for at, each in enumerate(rivals)]
