"""A tuning from start to end: refuse what can be refused, collect, and conclude."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from assay.core.arguments import require_integer
from assay.core.errors import ProviderError, UsageError
from assay.core.keys import masked
from assay.core.model import Model
from assay.core.task import Task
from assay.core.usage import Limits
from assay.data.sources import Source, refuse
from assay.evaluation.arms import arms_of
from assay.evaluation.graders import Grader, GraderChoice, JudgeGrader, choose_grader
from assay.evaluation.runner import Progress
from assay.jobs.estimate import Estimate, Workload
from assay.jobs.job import Job, run_job
from assay.kernel.run import Run
from assay.learning.labels import has_drifted
from assay.learning.remembering import open_memory
from assay.policy.document import Stage
from assay.runtime.models import roster_of
from assay.runtime.settings import Settings
from assay.store.runs import RunHeader
from assay.tuning import verdict
from assay.tuning.collect import Collector
from assay.tuning.conclusion import conclude
from assay.tuning.conditions import policy_for, require_alike
from assay.tuning.goal import Goal
from assay.tuning.questions import TuningQuestions, take_in
from assay.tuning.report import as_html
from assay.tuning.result import Tuning
from assay.verifiers import Judge

SAMPLES, MAX_SAMPLES, MAX_MODELS = 8, 40, 10
MAX_ANSWERS = 1_000_000  # they are held in memory, as numbers


class _TooFew(Exception):
    """Ends a tuning before its first call."""


@dataclass(frozen=True, kw_only=True)
class Tuner:
    """`tune`'s arguments. Those in `arguments` are `solve`'s."""

    source: Source
    goal: Goal
    samples: int | None
    strategies: Iterable[str]
    grader: GraderChoice
    arguments: Mapping[str, Any]

    def __post_init__(self) -> None:
        require_integer("samples", SAMPLES if self.samples is None else self.samples)
        if (self.samples or 0) > MAX_SAMPLES:
            raise UsageError(f"samples is at most {MAX_SAMPLES}, for each model.")

    @property
    def meta(self) -> dict[str, Any]:
        return {"name": "tune", "description": masked(self.source.title)[:200]}

    async def run(
        self,
        header: RunHeader,
        settings: Settings,
        options: dict[str, Any],
        *,
        resume: bool,
        on_estimate: Callable[[Estimate], object],
        progress: Progress = lambda *_: None,
    ) -> Tuning:
        if resume and await asyncio.to_thread(has_drifted, settings, header.id):
            raise UsageError(
                f"A policy from the samples of run {header.id} has drifted, so they are out of "
                "date. Draw new ones with --fresh (in Python, leave out resume_run_id)."
            )
        memory = open_memory(self.arguments["memory"], "tune", settings)
        intake = await take_in(self.source, self.arguments["kind"], memory, settings)
        total, planned = len(intake.questions), list[tuple[Collector, list[Task]]]()
        blank = Tuning(
            summary=verdict.too_few(self.goal, total, stopped=False),
            goal=self.goal,
            data=self.source.title,
            questions=total,
            warnings=intake.warnings,
        )

        async def check(run: Run) -> None:
            collector = self._collector(run, settings, intake)
            tasks = await _vetted(collector, run)
            if total < self.goal.least_questions:
                raise _TooFew
            if self.samples is None:
                collector = _affordable(collector, header.limits)
            if collector.samples < (self.samples or SAMPLES):
                fewer = f"{collector.samples} from each model, and not {SAMPLES}"
                intake.warnings.append(f"The budget limits the samples to {fewer}.")
            planned.append((collector, tasks))
            on_estimate(_estimate(collector))

        async def script(job: Job) -> Tuning:
            collector, tasks = planned[0]
            collection = await collector.collect(
                job, lambda done: progress("Sampling", done, total, job.run.usage)
            )
            if isinstance(job.halted, ProviderError) and not len(collection.pool):
                raise job.halted
            found = replace(blank, run_id=header.id, usage=job.run.usage, stopped=job.why_halted)
            ids = [each.id for each in intake.questions.values()]
            wrap = partial(policy_for, collector, tasks, intake.export)
            found = await asyncio.to_thread(conclude, found, collection, ids, wrap)
            await job.keep_report(lambda: as_html(found))
            return found

        try:
            return await run_job(header, settings, script, resume=resume, check=check, **options)
        except _TooFew:
            return blank

    def _collector(self, run: Run, settings: Settings, intake: TuningQuestions) -> Collector:
        resolve, shared = run.options.resolve_model, self.arguments
        roster = tuple(dict.fromkeys(map(resolve, roster_of(shared["models"]))))
        alone = isinstance(self.strategies, str) or not isinstance(self.strategies, Iterable)
        listed: list[Any] = [self.strategies] if alone else list(self.strategies)
        if not all(isinstance(each, str) for each in listed):
            raise UsageError('A policy is a file, so its strategies are names, such as "repair".')
        arms = arms_of(listed, roster) if listed else []
        casts = [[resolve(each) for each in roster_of(arm.models)] for arm in arms]
        models = list(dict.fromkeys([*roster, *(each for cast in casts for each in cast)]))
        if len({each.name for each in models}) < len(models):
            raise UsageError("A policy knows its models by name, so each needs one of its own.")
        samples = self.samples or SAMPLES
        if len(models) > MAX_MODELS or len(intake.questions) * len(models) * samples > MAX_ANSWERS:
            raise UsageError(
                f"Tuning takes at most {MAX_MODELS} models and {MAX_ANSWERS:,} samples in all."
            )
        if self.goal.mean_usd and (free := [each.name for each in models if not each.pricing]):
            raise UsageError(f"mean_usd needs a price for {free[0]}. Give one, or use mean_tokens.")
        judge: Model = (
            resolve(shared["judge"] or settings.judge or roster[0]) if arms else roster[0]
        )
        return Collector(
            questions=intake.questions,
            arguments={**shared, "judge": judge, "memory": intake.memory or "off"},
            models=models,
            samples=samples,
            named=[
                Stage(models=tuple(m.name for m in cast), strategy=str(arm.strategy), answer_at=0)
                for arm, cast in zip(arms, casts, strict=True)
            ],
            grader=self._grader(intake),
            settings=settings,
        )

    def _grader(self, intake: TuningQuestions) -> Grader:
        questions = list(intake.questions.values())
        grader = choose_grader(self.grader, questions, Judge())
        if isinstance(grader, JudgeGrader) and questions:
            raise UsageError(
                "A promise needs labels: an answer or hidden_tests column, or a grader function. "
                "A judge's opinion is not one."
            )
        refuse([f"{each.where}: {why}" for each in questions if (why := grader.problem_with(each))])
        return grader


async def _vetted(collector: Collector, run: Run) -> list[Task]:
    """The questions' tasks, once all that can be refused before a call has been."""
    questions, methods = list(collector.questions.values()), list(collector.methods().values())
    tasks = [await methods[0].problem(each).task(run) for each in questions]
    require_alike(questions, tasks)
    for method in methods[1:]:
        for each in questions[:1]:
            refuse([f"{lack}." for lack in [method.lack(each)] if lack])
            await method.problem(each).task(run)
    return tasks


def _estimate(collector: Collector) -> Estimate:
    size = sum(len(each.question.encode()) for each in collector.questions.values())
    load = Workload(len(collector.questions), size, collector.arguments["max_tokens"])
    named = list(collector.methods().values())[len(collector.models) :]
    parts = [
        *(load.calls((collector.samples,) * 2, [each], (0, 0)) for each in collector.models),
        *(load.answered_by(each.strategy, collector.models) for each in named),
    ]
    return sum(parts, Estimate())


def _affordable(collector: Collector, limits: Limits) -> Collector:
    """With fewer samples, if even the low estimate is over the budget. Questions matter more."""
    while collector.samples > 1 and _estimate(collector).exceeds(limits):
        collector = replace(collector, samples=collector.samples - 1)
    return collector
