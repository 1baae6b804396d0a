"""Put the questions to the models, as often as is needed. The store keeps what was paid for."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import takewhile
from statistics import fmean
from typing import Any, TypeVar

from assay.core.files_read import FilesRead
from assay.core.model import Model
from assay.core.task import Task
from assay.data.question import Question, as_asked
from assay.evaluation.grader import Grader
from assay.jobs.estimate import size_of
from assay.jobs.job import Job
from assay.jobs.method import Method
from assay.jobs.trial import Trial
from assay.parts.poll import with_ending
from assay.parts.spec import ChosenStrategy
from assay.policy.classifier import Classifier, LabelPrediction, NoModel
from assay.policy.document import Stage
from assay.policy.opening import run_noting_opening
from assay.runtime.settings import Settings
from assay.solving.options import SolveOptions
from assay.tuning.candidates import Stages
from assay.tuning.cells import CellMaker, PoolLayout, QuestionCells, is_priced
from assay.tuning.demand import wanted
from assay.tuning.pool import Pool
from assay.tuning.sampling import sampler

R = TypeVar("R")

CLASSIFIER_STAGE = Stage(signal="classifier", answer_at=0)
WITH_EXAMPLES = "with examples"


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


@dataclass(frozen=True)
class Collection:
    """The graded samples of the usable `rows`. If `by_field`, rightness is a share of fields."""

    pool: Pool
    rows: Sequence[QuestionCells]
    by_field: bool
    question_bytes: float  # on average
    wording: str  # the name of its prompt, if that has rivals

    @property
    def priced(self) -> bool:
        return is_priced(self.rows)

    @property
    def lost(self) -> float:
        """The share of the answers that an outage took."""
        return sum(it.lost for it in self.rows) / max(sum(it.drawn.total() for it in self.rows), 1)


@dataclass(frozen=True, kw_only=True)
class Collector:
    """Puts a question to each model up to `samples` times, and once to each `named` strategy.

    The questions are in the words of one prompt, which `options` has. `wording` names it among its
    rivals, and `export` is its memory. Answers are marked by the `grader`, or else against those of
    the `matched` model. They are `rated` by their probability, if the model gives one.
    """

    questions: Mapping[str, Question]
    options: SolveOptions
    models: Sequence[Model]
    samples: int
    named: Sequence[Contender]
    grader: Grader | None
    settings: Settings
    files: FilesRead
    export: str = ""
    matched: Model | None = None
    rated: bool = False
    first_temperature: float | None = None
    wording: str = ""
    has_examples: bool = False
    classifier: Classifier | None = None
    predictions: Mapping[str, LabelPrediction | None] = field(default_factory=dict)

    @property
    def all_models(self) -> list[Model]:
        return [*self.models, *filter(None, [self.matched])]

    @cached_property
    def everything(self) -> Counter[str]:
        """The most that is asked of each model and strategy, by name."""
        once = [*(each.name for each in self.all_models), *(str(it.stage) for it in self.named)]
        return Counter(once) | Counter({each.name: self.samples for each in self.models})

    def methods(self) -> list[Method]:
        """The models' samplers, then the named strategies."""
        bare = replace(self.options, strategy=sampler(1, None, False), models=(NoModel(),))
        found = [self._method(*each) for each in self.everything.items()]
        return found or [Method(bare, self.settings)]

    @cached_property
    def _methods(self) -> dict[tuple[str, int], Method]:
        return {}

    def _method(self, name: str, samples: int) -> Method:
        if (name, samples) not in self._methods:
            if model := next((each for each in self.all_models if each.name == name), None):
                how = sampler(samples, self.first_temperature, self.rated and model in self.models)
                options = replace(self.options, strategy=how, models=(model,))
            else:
                (named,) = (each for each in self.named if str(each.stage) == name)
                how, models = self._watched(named), named.models
                options = replace(self.options, strategy=how, models=models, logprobs=None)
            self._methods[name, samples] = Method(options, self.settings)
        return self._methods[name, samples]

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
        self, job: Job, key: str, policies: Sequence[Stages] | None, turn: asyncio.Lock
    ) -> QuestionCells | None:
        """What these policies would draw, or with none, all. None if the job was halted first."""
        trials, drawn, row = dict[str, Trial](), Counter[str](), None
        if policies is not None and self.classifier:
            more = Counter(each.name for each in filter(None, [self.matched]))
        else:
            more = await self._wanted(QuestionCells(key), policies, turn)
        while row is None or more != drawn:
            added = {name: samples for name, samples in more.items() if samples > drawn[name]}
            if (new := await self.draw(job, key, added)) is None:
                return None
            trials, drawn = trials | new, more
            about = f"Grading: {self.questions[key].question}"
            grading = partial(self._graded, job, key, trials, drawn)
            if not (row := await job.member(["grading", *self._own(key)], about, grading, True)):
                return None
            more = await self._wanted(row, policies, turn)
        return row

    async def draw(self, job: Job, key: str, counts: Mapping[str, int]) -> dict[str, Trial] | None:
        """A trial for each name, with its first so many samples."""
        question, trials = as_asked(self.questions[key]), dict[str, Trial]()
        shape = self._task(key).solution_format

        async def answer(name: str) -> bool:
            method = self._method(name, counts[name])
            trial = await method.answer(
                job, [name, *self._own(key)], question, solution_format=shape
            )
            if trial is not None and trial.outcome.stop_reason != "budget":
                trials[name] = trial
            return name in trials

        # One after another, each model's batch would take a day of its own.
        for names in [[*counts]] if self.options.provider_batch else [[it] for it in counts]:
            if not all(await job.gather(answer, names)):
                return None
        return trials

    def _own(self, key: str) -> list[str]:
        return [key, *filter(None, [self.options.prompt, WITH_EXAMPLES * self.has_examples])]

    def _task(self, key: str) -> Task:
        return with_ending(self._first_method.problem(self.questions[key]).draft)

    @cached_property
    def _first_method(self) -> Method:
        return self.methods()[0]

    async def _wanted(
        self, row: QuestionCells, policies: Sequence[Stages] | None, turn: asyncio.Lock
    ) -> Counter[str]:
        if policies is None:
            return self.everything
        drawn = row.drawn | Counter(each.name for each in filter(None, [self.matched]))
        del drawn[str(CLASSIFIER_STAGE)]
        asking = partial(wanted, self._layout.pool_of([row]), drawn, policies)
        if not row.recount:
            return asking()
        async with turn:  # a recount blocks its thread, and may need another from the same pool
            return await asyncio.to_thread(asking)

    async def _graded(
        self, job: Job, key: str, trials: Mapping[str, Trial], drawn: Counter[str]
    ) -> QuestionCells:
        maker = CellMaker(key, self._task(key))
        if self.grader:
            maker.grade_by(self.grader, job, self.questions[key])
        elif self.matched:
            await maker.grade_against(self.matched.name, trials[self.matched.name])
        for name in (each.name for each in self.models if each.name in trials):
            await maker.add_samples(name, trials[name], drawn[name])
        for name in (str(each.stage) for each in self.named if str(each.stage) in trials):
            await maker.add_strategy(name, trials[name])
        if self.classifier:
            await maker.add_prediction(str(CLASSIFIER_STAGE), self.predictions[key])
        return await maker.finished()

    @cached_property
    def _layout(self) -> PoolLayout:
        stages = [*[CLASSIFIER_STAGE] * bool(self.classifier), *(it.stage for it in self.named)]
        named = {str(each): each for each in stages}
        named |= {self.matched.name: Stage.one_call(self.matched.name)} if self.matched else {}
        names = tuple(each.name for each in self.models)
        return PoolLayout(names, self.samples, named, bool(self.options.schema))

    def collection(self, rows: Sequence[QuestionCells]) -> Collection:
        pool = self._layout.pool_of([each for each in rows if each.usable])
        size = fmean(size_of(each, self.options.files) for each in self.questions.values())
        by_field = bool(self.grader and self.grader.by_field)
        return Collection(pool, rows, by_field, size, self.wording)


async def collect(
    job: Job,
    rivals: Sequence[Collector],
    keys: Sequence[str],
    policies: Sequence[Sequence[Stages]] | None = None,
) -> list[list[QuestionCells]]:
    """For each question, its cells under each rival. There are `policies` for each, or none."""
    turn = asyncio.Lock()

    async def ask(key: str) -> list[QuestionCells] | None:
        async def by(at: int) -> QuestionCells | None:
            return await rivals[at].question(job, key, policies[at] if policies else None, turn)

        places = range(len(rivals))
        together = rivals[0].options.provider_batch
        rows = await job.gather(by, places) if together else [await by(at) for at in places]
        return [each for each in rows if each] if all(rows) else None

    return await in_order(job, "Testing" if policies else "Sampling", ask, keys)


async def in_order(
    job: Job, stage: str, ask: Callable[[str], Awaitable[R | None]], keys: Sequence[str]
) -> list[R]:
    """Only the questions before the first unfinished one count: later ones are the quick."""
    done = 0

    async def counted(key: str) -> R | None:
        nonlocal done
        found = await ask(key)
        job.report_progress(stage, done := done + (found is not None), len(keys))
        return found

    job.report_progress(stage, 0, len(keys))
    finished = takewhile(lambda each: each is not None, await job.gather(counted, keys))
    return [each for each in finished if each is not None]
