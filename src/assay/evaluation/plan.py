"""A comparison from start to end: refuse what can be refused, answer, and sum up."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

from assay.core.arguments import require_choice, require_integer, require_number, require_text
from assay.core.errors import UsageError
from assay.core.log import logger
from assay.core.model import Model
from assay.core.task import Strategy
from assay.core.template import Template
from assay.data.gold import gold_text
from assay.data.prompts import require_hidden_gold
from assay.data.question import Question, as_asked
from assay.data.random_sample import was_picked
from assay.data.sources import Source, refuse
from assay.evaluation.advice import advise, doubts, mostly_failed
from assay.evaluation.arms import SINGLE, Arm, RunningArm, arms_of, line_up, with_prompts
from assay.evaluation.baseline import Baseline, counterparts, require_comparable, require_enough
from assay.evaluation.cautions import causes, cautions
from assay.evaluation.class_labels import class_labels
from assay.evaluation.comparison import Comparison
from assay.evaluation.costs import unknown_prices
from assay.evaluation.figures import FailIf
from assay.evaluation.gate import gate_result, too_small, verdict_sentence
from assay.evaluation.gold import GoldGrader
from assay.evaluation.graders import GraderChoice, choose_grader
from assay.evaluation.grading_terms import grading_terms
from assay.evaluation.groups import group_results, groups_by
from assay.evaluation.history import (
    BaselineChoice,
    find_baseline,
    keep_result,
    keep_tags,
    require_tag,
    tagged_scores,
)
from assay.evaluation.preferences import preferences_by_row, withheld_scores
from assay.evaluation.report import as_html, summary_of
from assay.evaluation.row_pairs import own_key, pair_rows
from assay.evaluation.runner import (
    ComparisonRecord,
    ComparisonRules,
    ComparisonRunner,
    MemoryUse,
)
from assay.evaluation.summary import Summary
from assay.jobs.estimate import Estimate, Workload, size_of
from assay.jobs.job import Job
from assay.jobs.preview import preview_of
from assay.jobs.runner import JobPlan, PreparedJob
from assay.kernel.run import MeteredPrices, Run
from assay.learning.memory import Memory
from assay.policy.policy import Policy
from assay.runtime.launch import Launch
from assay.runtime.models import roster_of
from assay.runtime.settings import Settings
from assay.solving.options import SolveOptions
from assay.solving.pins import beside_policy
from assay.solving.problem import Problem
from assay.strategies.registry import find_strategy
from assay.tools.reach import edits_files
from assay.verifiers import Judge

MAX_ANSWERS = 100_000  # to an arm; they are held in memory


@dataclass(frozen=True, kw_only=True)
class ComparisonPlan(JobPlan[Comparison]):
    """The arguments of `compare`. `referee` is a judge that was named, and not just implied."""

    name = "compare"

    strategies: Iterable[str | Strategy | Arm]
    prompts: Mapping[str, Template]
    policy: Policy | None
    grader: GraderChoice
    referee: str | Model | None
    repeats: int
    margin: float
    baselines: bool
    all_pairs: bool
    memory: MemoryUse | Memory
    same_draft: bool = False
    by: str | None = None
    baseline: BaselineChoice | None = None
    baseline_arm: str | None = None
    fail_if: FailIf | None = None
    tag: str | None = None

    def __post_init__(self) -> None:
        require_integer("repeats", self.repeats)
        require_number("margin", self.margin, most=0.5)
        if self.memory not in get_args(MemoryUse) and not getattr(self.memory, "frozen", False):
            raise UsageError(
                "Arms must not teach one another, so memory is auto, off, frozen, separate or a "
                "Memory(frozen=True)."
            )
        if self.fail_if is not None:
            require_choice(get_args(FailIf), "fail_if", self.fail_if)
        if self.fail_if == "not-equivalent" and not self.margin:
            raise UsageError(
                "With a margin of 0 nothing is equivalent, so the gate would always fail."
            )
        if self.tag is not None:
            require_tag(self.tag, self.baseline)
        if self.baseline_arm is not None:
            require_text("baseline_arm", self.baseline_arm)
            if self.baseline is None:
                raise UsageError("--baseline-arm names an arm of a --baseline, so give that too.")

    @property
    def metered_prices(self) -> MeteredPrices:
        """An arm must not seem cheaper because it happened to run in batches."""
        return "batch" if self.options.provider_batch else "ordinary"

    async def prepare(self, run: Run, launch: Launch) -> PreparedJob[Comparison]:
        settings = launch.settings
        given, templates, shared, lead = self._given(run, settings)
        if self.fail_if and self.baseline is None and len(given) < 2:
            raise UsageError(
                "--fail-if needs a --baseline, or a second arm to set against the first."
            )
        source, shared = self.source.asking(templates, shared), replace(shared, prompt=None)
        rules = self._rules(source, shared, settings, lead)
        record = ComparisonRecord(*line_up(given, self.baselines, self.all_pairs, self.same_draft))
        groups = {} if self.by is None else groups_by(self.by, rules.questions, source)
        baseline = self._baseline(rules, given, launch)
        row_keys = {row: own_key(each) for row, each in rules.questions.items()}
        terms = grading_terms(rules.grader, rules.options)
        keep_tags(run, launch, self.tag)

        async def script(job: Job) -> Comparison:
            await ComparisonRunner(job, rules, record).run()
            if job.halted and not record.graded:
                raise job.halted
            if baseline and rules.grader.judge:
                await baseline.judge(job, rules, record)
            found = await self._summed_up(job, rules, record, baseline, groups, row_keys)
            found = replace(
                found, grading=terms, warnings=[*found.warnings, *withheld_scores(found)]
            )
            tagged = tagged_scores(found, rules, self.source)
            await job.keep_report(partial(as_html, found), summary_of(found, tagged))
            await keep_result(job, found, as_latest=not (baseline and baseline.is_its_latest))
            return found

        answering = [model for arm in record.arms for model in arm.models]
        estimate = await _vetted(
            rules, record, run, settings, len(baseline.arms) if baseline else 0
        )
        preview = preview_of(source, _first_problems(rules, given, run, settings), run)
        return PreparedJob(estimate, script, answering, preview)

    def _given(
        self, run: Run, settings: Settings
    ) -> tuple[list[RunningArm], list[Template], SolveOptions, str | Model | None]:
        """The arms that were asked for, their templates, their options, and the lead model."""
        shared = replace(self.options, memory=None)
        arms, extra = arms_of(self.strategies, None), []
        if self.policy:
            shared = self._beside(self.policy, shared, settings, arms)
            extra = [Arm(shared.strategy, name=self.policy._name, models=shared.models)]
        elif (self.prompts or self.source.has_files) and not arms:
            arms = arms_of(["single"], None)
        of_policy = shared.models if self.policy and self.policy.models else ()
        models, own = self.options.models or of_policy, len(arms)
        if not (arms := arms_of(arms, models or None, extra)):
            raise UsageError("Give a --strategy to compare, a --prompt, or a --policy.")
        resolve, templates = run.options.resolve_model, list(self.prompts.values())
        given = with_prompts(arms[:own], list(self.prompts), resolve)
        for pinned in with_prompts(arms[own:], [], resolve):
            if shared.prompt:  # it answers in its own words, and by default so do the others
                templates = list(dict.fromkeys([*templates, Template(shared.prompt)]))
                names = [*self.prompts, "its prompt"] if len(templates) > 1 else [""]
                at = templates.index(Template(shared.prompt))
                pinned = replace(pinned, prompt=at, wording=names[at])
            given.append(pinned)
        return given, templates, shared, next(iter(models or roster_of(arms[0].models)), None)

    def _beside(
        self, policy: Policy, shared: SolveOptions, settings: Settings, arms: list[Arm]
    ) -> SolveOptions:
        """A policy that was tuned with no prompt cannot take one."""
        if self.prompts and "prompt" not in policy._document.setup.pins:
            shared = replace(shared, prompt=next(iter(self.prompts.values())).text)
        offered = [find_strategy(each.strategy) for each in arms]
        return beside_policy(policy, shared, settings, offered)

    def _rules(
        self, source: Source, shared: SolveOptions, settings: Settings, lead: str | Model | None
    ) -> ComparisonRules:
        questions = {
            key: replace(each, kind=each.kind or shared.kind)
            for key, each in source.questions().items()
        }
        has_tools = shared.tools or any(each.tools for each in questions.values())
        if self.same_draft and (has_tools or shared.grounded):
            raise UsageError("The same draft is one plain call, so not with tools or --grounded.")
        leaks = require_hidden_gold(list(questions.values()))
        if picked := sum(map(was_picked, questions.values())):
            leaks.append(
                f"A review picked {picked:,} of these rows, mostly for being hard, so the scores "
                "are not those of a whole batch."
            )
        has_gold = any(gold_text(it.answer) or it.hidden_check for it in questions.values())
        on_files = getattr(shared.verifier, "judges_files", False) and edits_files(shared.tools)
        if on_files and self.grader == "auto" and not has_gold:  # a judge would see only the reply
            questions = {
                key: replace(it, hidden_check=shared.verifier) for key, it in questions.items()
            }
        if len(questions) * self.repeats > MAX_ANSWERS:
            raise UsageError(f"An arm can give at most {MAX_ANSWERS:,} answers. Set a limit.")
        judge = Judge(
            model=shared.judge or settings.judge or lead or settings.model,
            criteria=shared.criteria,
            max_tokens=shared.max_tokens,
            prompts=shared.prompts,
        )
        grader = choose_grader(self.grader, list(questions.values()), shared, judge)
        referee = self.referee or settings.judge
        if source.use.has_answer_column and self.grader == "auto" and grader.judge:
            raise UsageError(
                f"The answer column of {self.source.title} is empty. If it holds formulas, open "
                "and save it in a spreadsheet program. To do without, pass --grader judge."
            )
        if self.grader == "auto" and grader.judge and (shared.labels or shared.schema):
            logger.warning(
                "There is no answer column, so a judge grades. A gold label, or a gold record as "
                "JSON, goes in a column named answer."
            )
        problems = ((each.where, grader.problem_with(each)) for each in questions.values())
        refuse([f"{where}: {problem}" for where, problem in problems if problem])
        return ComparisonRules(
            questions=questions,
            options=shared,
            grader=grader,
            referee=replace(judge, model=referee) if referee and not grader.judge else None,
            memory="off" if self.memory == "auto" and settings.memory == "off" else self.memory,
            repeats=self.repeats,
            baselines=self.baselines,
            same_draft=self.same_draft,
            leaks=tuple(leaks),
        )

    def _baseline(
        self, rules: ComparisonRules, given: Sequence[RunningArm], launch: Launch
    ) -> Baseline | None:
        if self.baseline is None:
            return None

        def unprompted() -> list[Question]:
            try:
                return list(self.source.asking([], rules.options).questions().values())
            except UsageError:
                return []

        stored, title, is_latest = find_baseline(self.baseline, launch.settings.store)
        terms = grading_terms(rules.grader, rules.options)
        require_comparable(stored, title, rules.grader.name, terms)
        arms = counterparts(stored, title, [each.name for each in given], self.baseline_arm)
        rows = pair_rows(stored.questions, stored.shown_columns, rules.questions, unprompted)
        require_enough(rows, title, len(stored.questions), len(rules.questions))
        is_this_run = launch.resume and stored.run_id == launch.run_id
        return Baseline(
            stored=stored,
            title=title,
            questions=rules.questions,
            rows=rows,
            arms={each: arms[each.name] for each in given},
            is_this_run=is_this_run,
            is_its_latest=is_this_run and is_latest,
        )

    async def _summed_up(
        self,
        job: Job,
        rules: ComparisonRules,
        record: ComparisonRecord,
        baseline: Baseline | None,
        groups: Mapping[str, str],
        row_keys: Mapping[str, str],
    ) -> Comparison:
        grader, judged = rules.grader, rules.grader.judge is not None
        classes = class_labels(rules.questions, rules.options, grader)
        missed = {
            row: await grader.missed_fields(each)
            for row, each in rules.questions.items()
            if isinstance(grader, GoldGrader)
        }
        summary = Summary(record, rules.questions, judged, classes, missed)
        arms = list(map(summary.arm, record.arms))
        own = [summary.pair(each, self.margin) for each in record.pairings]
        earlier = baseline.pairs(summary, self.margin, judged) if baseline else []
        pairs = [pair for pair, _ in (*own, *earlier)]
        advice = advise(arms, pairs[: len(own)], summary.unit, judged)
        if earlier and not own and not mostly_failed(arms[0]):
            advice = verdict_sentence(pairs[0], self.fail_if or "worse")
        against = baseline.result(summary) if baseline else None
        is_gated, judge = self.fail_if or baseline, grader.judge or rules.referee
        preferences = preferences_by_row(own + earlier if judged else ())
        return Comparison(
            run_id=job.run.header.id,
            tag=self.tag,
            data=self.source.title,
            grader=grader.name,
            judge=job.run.options.resolve_model(judge.model).name if judge else None,
            advice=advice,
            warnings=[
                *cautions(job, rules, record),
                *grader.cautions(),
                *(baseline.cautions(against, judged) if baseline and against else ()),
                *doubts(arms, pairs, judged),
                *unknown_prices(arms),
                *causes(record),
                *(too_small(arms, pairs, self.margin) if is_gated else ()),
            ],
            stopped=job.why_halted,
            margin=self.margin,
            cost_unit=summary.unit,
            usage=job.run.usage,
            grading_usage=record.grading.usage,
            arms=arms,
            comparisons=pairs,
            gate=gate_result(self.fail_if, arms, pairs, job.why_halted) if self.fail_if else None,
            baseline=against,
            by=self.by,
            groups=group_results(groups, summary, own + earlier, self.margin) if groups else [],
            shown_columns=list(
                {name: 0 for it in rules.questions.values() for name in it._row.shown}
            ),
            questions=[
                replace(
                    each,
                    key=row_keys[row],
                    baseline_answers=baseline.answers(row) if baseline else [],
                    preferences=preferences.get(row, []),
                )
                for row, each in summary.questions().items()
            ],
        )


def _first_problems(
    rules: ComparisonRules, given: Sequence[RunningArm], run: Run, settings: Settings
) -> dict[str, Problem]:
    """The first row, as the first arm with each prompt is given it."""
    first, found = next(iter(rules.questions.values())), dict[str, Problem]()
    for arm in (each for each in given if each.wording not in found):
        method = rules.method(arm, settings, run.header.id)
        found[arm.wording] = method.problem(as_asked(first, arm.prompt), **rules.changes(first, 0))
    return found


async def _vetted(
    rules: ComparisonRules, record: ComparisonRecord, run: Run, settings: Settings, earlier: int
) -> Estimate:
    """Refuse all that can be refused before a call, and estimate the rest.

    `earlier` is the number of arms that are set against a stored baseline.
    """
    questions = list(rules.questions.values())
    grading = rules.grader.judge or rules.referee
    for arm in record.arms:
        await rules.method(arm, settings, run.header.id).refuse_bad_files(run, questions, grading)
    worded = (as_asked(each, arm.prompt) for each in questions for arm in record.arms)
    size = (
        sum(size_of(each, rules.options.files) for each in worded)
        * rules.repeats
        // len(record.arms)
    )
    load = Workload(
        len(questions) * rules.repeats, size, rules.options.max_tokens, rules.options.provider_batch
    )
    total, sampled = Estimate(), []
    for arm in record.arms:
        method = rules.method(arm, settings, run.header.id)
        refuse([f"{each.where}: {lack}" for each in questions if (lack := method.lack(each))])
        for each in questions if arm is record.arms[0] else questions[:1]:
            task = await method.problem(as_asked(each, arm.prompt)).task(run)
        used = replace(task, models=arm.models[:1]) if arm.strategy == SINGLE else task
        total += (own := load.answered_by(arm.strategy, used))
        if arm.role == "given" and not rules.sampling.describes(arm):
            sampled.append(own)
    if rules.baselines and sampled:  # they share samples with each other, and perhaps with an arm
        total += max(sampled, key=lambda each: each.tokens[1]).or_nothing()
    if rules.grader.judge:
        run.ledger.check_priced(judge := run.options.resolve_model(rules.grader.judge.model))
        calls = len(record.arms) + 2 * (len(record.pairings) + earlier)
        total += load.calls((calls, calls + 3 * len(sampled) * rules.baselines), [judge], (1, 2))
    elif rules.referee and any(map(rules.grader.wants_final_answer, questions)):
        run.ledger.check_priced(judge := run.options.resolve_model(rules.referee.model))
        total += load.calls((0, len(record.arms)), [judge], (1, 1))
    return total
