"""A tuning from start to end: refuse what can be refused, collect, and conclude."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_args

from assay.core.arguments import require_choice, require_integer, require_switch
from assay.core.describe import one_line
from assay.core.errors import ProviderError, UsageError
from assay.core.files_read import FilesRead
from assay.core.model import Model
from assay.core.task import Strategy, Task
from assay.core.template import Template
from assay.data.question import as_asked, worded_by
from assay.data.sources import Source, refuse
from assay.evaluation.arms import Arm, arms_of
from assay.evaluation.gold import FIELDS
from assay.evaluation.grader import Grader
from assay.evaluation.graders import GraderChoice, choose_grader
from assay.jobs.job import Job
from assay.jobs.preview import preview_of
from assay.jobs.runner import JobPlan, PreparedJob
from assay.kernel.run import MeteredPrices, Run
from assay.learning.labels import has_drifted
from assay.learning.memory import Memory
from assay.learning.remembering import open_memory
from assay.parts.routes import Route
from assay.policy.classifier import NoModel
from assay.policy.policy import Policy
from assay.runtime.launch import Launch
from assay.runtime.models import roster_of
from assay.runtime.settings import Settings
from assay.solving.pins import stage_name
from assay.solving.problem import Problem
from assay.strategies.registry import find_strategy
from assay.tuning import verdict
from assay.tuning.candidates import GATE_SAMPLES, Stages
from assay.tuning.collect import Collector, Contender
from assay.tuning.conclusion import conclude
from assay.tuning.conditions import policy_for, require_alike
from assay.tuning.estimates import affordable, estimate_of
from assay.tuning.goal import Goal
from assay.tuning.learned import embedder_for, labels_among
from assay.tuning.procedure import Procedure
from assay.tuning.questions import TuningQuestions, fit_to_test, take_in
from assay.tuning.report import as_html, summary_of
from assay.tuning.result import Tuning
from assay.verifiers import Judge

SAMPLES, MAX_SAMPLES, MAX_MODELS = 8, 40, 10
FEW_SAMPLES = 3  # when it learns or matches, from models that give no probabilities
MAX_ANSWERS = 1_000_000  # they are held in memory, as numbers


@dataclass(frozen=True, kw_only=True)
class TuningPlan(JobPlan[Tuning]):
    """The arguments of `tune`. `command` is the one that would use its policy."""

    name = "tune"

    prompts: Mapping[str, Template]
    goal: Goal
    samples: int | None
    strategies: Iterable[str | Strategy | Arm]
    grader: GraderChoice
    route: Route | None = None
    learn: bool = False
    match: str | Model | None = None
    take: int | None = None
    command: str = "assay batch DATA --policy policy.toml --out answers.csv"

    @property
    def metered_prices(self) -> MeteredPrices:
        """A policy is chosen for, and promises, what it will cost when it is used as usual."""
        return "ordinary"

    def __post_init__(self) -> None:
        require_switch("learn", self.learn)
        require_integer("take", 1 if self.take is None else self.take)
        least = 0 if self.learn and not (self.strategies or self.route) else 1
        require_integer("samples", SAMPLES if self.samples is None else self.samples, least=least)
        if (self.learn or self.match) and len(self.prompts) > 1:
            raise UsageError(f"With {'learn' if self.learn else 'match'}, give one prompt.")
        if self.match and (self.strategies or self.route or self.grader != "auto"):
            raise UsageError(
                "match sets one model's answers against another's, so it takes no strategy, route "
                "or grader."
            )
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
        if self.match and (name := run.options.resolve_model(self.match).name) != self.goal.match:
            return await replace(self, goal=replace(self.goal, match=name)).prepare(run, launch)
        if self.match:
            source = replace(source, layout=replace(source.layout, graded=False))
        if self.learn and not self.options.labels:
            labels = labels_among([] if self.options.schema else [*source.questions().values()])
            plan = replace(self, options=replace(self.options, labels=labels))
            shown = one_line(", ".join(labels), 200)
            run.warn_once(f"The {len(labels):,} different answers are taken as the labels: {shown}")
            return await plan.prepare(run, launch)
        usable = await take_in(source, self.options.kind, memory, settings, self.options.files)
        usable = fit_to_test(usable, self.learn, self.goal.least_to_certify)
        blank = Tuning(
            summary=verdict.too_few(self.goal, len(usable.questions), False, self.learn),
            goal=self.goal,
            data=self.source.title,
            questions=len(usable.questions),
            warnings=usable.warnings,
            command=self.command,
            by_field=str(self.grader).partition(":")[0] == FIELDS,
        )
        rivals = self._rivals(run, settings, usable, source)
        tasks = [await _vetted(each, run) for each in rivals]
        blank.warnings.extend(grader.cautions() if (grader := rivals[0].grader) else ())
        if blank.questions < verdict.least_questions(self.goal, self.learn):
            return blank
        procedure = self._procedure(run, rivals, tasks[0])
        if self.samples is None:
            procedure = affordable(procedure, tasks[0][0], launch.limits)
        samples, usual = procedure.rivals[0].samples, rivals[0].samples
        if samples < usual and not procedure.one_may_do:
            fewer = f"{samples} from each model, and not {usual}"
            blank.warnings.append(f"The budget limits the samples to {fewer}.")

        async def script(job: Job) -> Tuning:
            study = await procedure.run(job)
            if isinstance(job.halted, ProviderError) and not study.questions:
                raise job.halted

            def wrap(at: int, stages: Stages, promise: dict[str, Any]) -> Policy:
                own = tasks[0 if self.learn else at]
                return policy_for(study.rivals[at], own, source.use.additions, stages, promise)

            found = replace(blank, run_id=run_id, usage=job.run.usage, stopped=job.why_halted)
            found = replace(found, models=[each.name for each in rivals[0].all_models])
            found = await asyncio.to_thread(conclude, found, study, procedure.goal, self.take, wrap)
            await job.keep_report(partial(as_html, found), summary_of(found))
            return found

        preview = preview_of(source, {each.wording: _first_of(each) for each in rivals}, run)
        estimate = estimate_of(procedure, tasks[0][0])
        return PreparedJob(estimate, script, rivals[0].all_models, preview)

    def _procedure(self, run: Run, rivals: list[Collector], tasks: list[Task]) -> Procedure:
        """A run of the first revision goes on as it began. A provider's batch can take a day."""
        grader, is_old = rivals[0].grader, run.revision == 1
        is_few = self.samples is None and bool(self.learn or self.match)
        return Procedure(
            rivals=rivals,
            goal=self.goal.for_shares() if grader and grader.by_field else self.goal,
            embedder=embedder_for(rivals[0], tasks) if self.learn else None,
            one_may_do=is_few and bool(rivals[0].models),
            draws_all=is_old or self.options.provider_batch,
            always_splits=is_old,
        )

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
        matched = resolve(self.match) if self.match else None
        roster = self._roster(run, matched)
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
        samples = self.samples or (FEW_SAMPLES if self.learn or self.match else SAMPLES)
        asked = len(usable.questions) * max(len(self.prompts), 1)
        if len(models) > MAX_MODELS or asked * len(models) * samples > MAX_ANSWERS:
            raise UsageError(
                f"Tuning takes at most {MAX_MODELS} models and {MAX_ANSWERS:,} samples in all."
            )
        if self.goal.mean_usd and (
            free := [each.name for each in (*models, matched) if each and not each.pricing]
        ):
            raise UsageError(f"mean_usd needs a price for {free[0]}. Give one, or use mean_tokens.")
        lead = roster[0] if roster else matched or NoModel()
        judge = resolve(shared.judge or settings.judge or lead) if named else lead
        is_new, is_short = run.revision > 1, bool(shared.labels or shared.schema or matched)
        return Collector(
            questions=usable.questions,
            options=replace(shared, judge=judge, memory=usable.memory or "off"),
            models=models,
            samples=samples,
            named=named,
            files=files,
            grader=None if matched else self._grader(usable),
            settings=settings,
            export=usable.export,
            matched=matched,
            rated=is_new and shared.kind != "code",
            first_temperature=0 if is_new and is_short and shared.temperature is None else None,
        )

    def _roster(self, run: Run, matched: Model | None) -> tuple[Model, ...]:
        """A classifier can do without a cheap model, so then the default one is not assumed."""
        if self.samples == 0 or (matched and self.learn and not self.options.models):
            return ()
        given = dict.fromkeys(map(run.options.resolve_model, self.options.models or [None]))
        roster = tuple(each for each in given if not matched or each.name != matched.name)
        if not (roster or self.learn):
            raise UsageError("match needs something cheaper to try: another model, or learn.")
        return roster

    def _grader(self, usable: TuningQuestions) -> Grader:
        questions = list(usable.questions.values())
        grader = choose_grader(self.grader, questions, self.options, Judge())
        if grader.judge and questions:
            raise UsageError(
                "A promise needs labels: an answer or hidden_tests column, or a grader function. "
                "A judge's opinion is not one. To promise agreement with a model, give match."
            )
        refuse([f"{each.where}: {why}" for each in questions if (why := grader.problem_with(each))])
        return grader


async def _vetted(collector: Collector, run: Run) -> list[Task]:
    """The questions' tasks, once all that can be refused before a call has been."""
    questions, methods = list(collector.questions.values()), collector.methods()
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
    return collector.methods()[0].problem(as_asked(first))
