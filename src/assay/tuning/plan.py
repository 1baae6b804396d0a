"""A tuning from start to end: refuse what can be refused, collect, and conclude."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from assay.core.arguments import require_choice, require_integer
from assay.core.errors import ProviderError, UsageError
from assay.core.files_read import FilesRead
from assay.core.task import Strategy, Task
from assay.core.template import Template
from assay.core.usage import Limits
from assay.data.question import as_asked, worded_by
from assay.data.sources import Source, refuse
from assay.evaluation.arms import Arm, arms_of
from assay.evaluation.grader import Grader
from assay.evaluation.graders import GraderChoice, choose_grader
from assay.jobs.estimate import Estimate, Workload, size_of
from assay.jobs.job import Job
from assay.jobs.preview import preview_of
from assay.jobs.runner import JobPlan, PreparedJob
from assay.kernel.run import MeteredPrices, Run
from assay.learning.labels import has_drifted
from assay.learning.memory import Memory
from assay.learning.remembering import open_memory
from assay.parts.routes import Route
from assay.policy.policy import Policy
from assay.runtime.launch import Launch
from assay.runtime.models import roster_of
from assay.runtime.settings import Settings
from assay.solving.pins import stage_name
from assay.solving.problem import Problem
from assay.strategies.registry import find_strategy
from assay.tuning import verdict
from assay.tuning.candidates import GATE_SAMPLES, Stages
from assay.tuning.collect import Collector, Contender, collect
from assay.tuning.conclusion import conclude
from assay.tuning.conditions import policy_for, require_alike
from assay.tuning.goal import Goal
from assay.tuning.questions import TuningQuestions, take_in
from assay.tuning.report import as_html
from assay.tuning.result import Tuning
from assay.verifiers import Judge

SAMPLES, MAX_SAMPLES, MAX_MODELS = 8, 40, 10
MAX_ANSWERS = 1_000_000  # they are held in memory, as numbers


@dataclass(frozen=True, kw_only=True)
class TuningPlan(JobPlan[Tuning]):
    """The arguments of `tune`."""

    name = "tune"

    prompts: Mapping[str, Template]
    goal: Goal
    samples: int | None
    strategies: Iterable[str | Strategy | Arm]
    grader: GraderChoice
    route: Route | None = None

    @property
    def metered_prices(self) -> MeteredPrices:
        """A policy is chosen for, and promises, what it will cost when it is used as usual."""
        return "ordinary"

    def __post_init__(self) -> None:
        require_integer("samples", SAMPLES if self.samples is None else self.samples)
        if self.route is not None:
            require_choice(get_args(Route), "route", self.route)
        if (self.samples or 0) > MAX_SAMPLES:
            raise UsageError(f"samples is at most {MAX_SAMPLES}, for each model.")

    async def prepare(self, run: Run, launch: Launch) -> PreparedJob[Tuning] | Tuning:
        settings, run_id = launch.settings, launch.run_id
        if launch.resume and await asyncio.to_thread(has_drifted, settings, run_id):
            raise UsageError(
                f"A policy from the samples of run {run_id} has drifted, so they are out of "
                "date. Draw new ones with --fresh (in Python, leave out resume_run_id)."
            )
        opened = open_memory(self.options.memory, settings)
        memory = opened if isinstance(opened, Memory) else None
        source = self.source.asking(self.prompts.values(), self.options)
        usable = await take_in(source, self.options.kind, memory, settings, self.options.files)
        blank = Tuning(
            summary=verdict.too_few(self.goal, len(usable.questions), stopped=False),
            goal=self.goal,
            data=self.source.title,
            questions=len(usable.questions),
            warnings=usable.warnings,
        )
        rivals = self._rivals(run, settings, usable, source)
        tasks = [await _vetted(each, run) for each in rivals]
        blank.warnings.extend(rivals[0].grader.cautions())
        if blank.questions < self.goal.least_questions:
            return blank
        if self.samples is None:
            rivals = _affordable(rivals, tasks[0][0], launch.limits)
        if rivals[0].samples < (self.samples or SAMPLES):
            fewer = f"{rivals[0].samples} from each model, and not {SAMPLES}"
            blank.warnings.append(f"The budget limits the samples to {fewer}.")

        def wrap(at: int, stages: Stages, promise: dict[str, Any]) -> Policy:
            return policy_for(
                rivals[at], tasks[at], usable.export, source.use.additions, stages, promise
            )

        async def script(job: Job) -> Tuning:
            collections = await collect(job, rivals)
            if isinstance(job.halted, ProviderError) and not len(collections[0].pool):
                raise job.halted
            found = replace(blank, run_id=run_id, usage=job.run.usage, stopped=job.why_halted)
            ids = [each.id for each in usable.questions.values()]
            found = await asyncio.to_thread(conclude, found, collections, ids, wrap)
            await job.keep_report(lambda: as_html(found))
            return found

        preview = preview_of(source, {each.wording: _first_of(each) for each in rivals}, run)
        return PreparedJob(_estimate(rivals, tasks[0][0]), script, rivals[0].models, preview)

    def _rivals(
        self, run: Run, settings: Settings, usable: TuningQuestions, source: Source
    ) -> list[Collector]:
        """One for each prompt."""
        rivals = []
        for at, template in enumerate(source.layout.templates or [None]):
            collector = self._collector(run, settings, usable)
            rivals.append(
                replace(
                    collector,
                    questions={key: worded_by(it, at) for key, it in usable.questions.items()},
                    options=replace(collector.options, prompt=template.text if template else None),
                    wording=list(self.prompts)[at] if len(self.prompts) > 1 else "",
                )
            )
        return rivals

    def _collector(self, run: Run, settings: Settings, usable: TuningQuestions) -> Collector:
        resolve, shared = run.options.resolve_model, self.options
        roster = tuple(dict.fromkeys(map(resolve, shared.models or [None])))
        with (files := FilesRead()).watching():  # a function's file can read others as it loads
            arms = arms_of(self.strategies, roster)
        named = [
            Contender(
                chosen := find_strategy(arm.strategy),
                stage_name(chosen, str(arm.name)),
                tuple(map(resolve, roster_of(arm.models))),
            )
            for arm in arms
        ]
        for model in roster if self.route else ():
            for samples in (GATE_SAMPLES, SAMPLES):
                text = f"vote:route={self.route},n={samples}"
                named.append(Contender(find_strategy(text), text, (model,)))
        named = list({each.stage: each for each in named}.values())
        models = list(dict.fromkeys([*roster, *(each for it in named for each in it.models)]))
        if len({each.name for each in models}) < len(models):
            raise UsageError("A policy knows its models by name, so each needs one of its own.")
        samples = self.samples or SAMPLES
        asked = len(usable.questions) * max(len(self.prompts), 1)
        if len(models) > MAX_MODELS or asked * len(models) * samples > MAX_ANSWERS:
            raise UsageError(
                f"Tuning takes at most {MAX_MODELS} models and {MAX_ANSWERS:,} samples in all."
            )
        if self.goal.mean_usd and (free := [each.name for each in models if not each.pricing]):
            raise UsageError(f"mean_usd needs a price for {free[0]}. Give one, or use mean_tokens.")
        judge = resolve(shared.judge or settings.judge or roster[0]) if named else roster[0]
        return Collector(
            questions=usable.questions,
            options=replace(shared, judge=judge, memory=usable.memory or "off"),
            models=models,
            samples=samples,
            named=named,
            files=files,
            grader=self._grader(usable),
            settings=settings,
        )

    def _grader(self, usable: TuningQuestions) -> Grader:
        questions = list(usable.questions.values())
        grader = choose_grader(self.grader, questions, self.options, Judge())
        if grader.judge and questions:
            raise UsageError(
                "A promise needs labels: an answer or hidden_tests column, or a grader function. "
                "A judge's opinion is not one."
            )
        refuse([f"{each.where}: {why}" for each in questions if (why := grader.problem_with(each))])
        return grader


async def _vetted(collector: Collector, run: Run) -> list[Task]:
    """The questions' tasks, once all that can be refused before a call has been."""
    questions, methods = list(collector.questions.values()), list(collector.methods().values())
    for method in methods:
        await method.refuse_bad_files(run, questions)
    tasks = [await methods[0].problem(each).task(run) for each in questions]
    require_alike(questions, tasks)
    for method in methods[1:]:
        for each in questions[:1]:
            await method.problem(each).task(run)
    return tasks


def _first_of(collector: Collector) -> Problem:
    """That of the first row, though the rows are asked in another order."""
    first = min(collector.questions.values(), key=lambda each: each._row.number)
    return next(iter(collector.methods().values())).problem(as_asked(first))


def _estimate(rivals: Sequence[Collector], task: Task) -> Estimate:
    return sum((_estimate_for(each, task) for each in rivals), Estimate())


def _estimate_for(collector: Collector, task: Task) -> Estimate:
    size = sum(size_of(each, collector.options.files) for each in collector.questions.values())
    load = Workload(
        len(collector.questions), size, task.max_tokens, collector.options.provider_batch
    )
    calls = collector.samples * (2 if task.grounded else 1)
    parts = [
        *(load.about(task).calls((calls, calls), [each], (0, 0)) for each in collector.models),
        *(load.answered_by(it.strategy, replace(task, models=it.models)) for it in collector.named),
    ]
    return sum(parts, Estimate())


def _affordable(rivals: list[Collector], task: Task, limits: Limits) -> list[Collector]:
    """With fewer samples, if even the low estimate is over the budget. Questions matter more."""
    while rivals[0].samples > 1 and _estimate(rivals, task).exceeds(limits):
        rivals = [replace(each, samples=each.samples - 1) for each in rivals]
    return rivals
