"""A comparison from start to end: refuse what can be refused, answer, and sum up."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import get_args

from assay.core.arguments import require_integer, require_number
from assay.core.describe import count, one_line
from assay.core.errors import UsageError
from assay.core.log import logger
from assay.core.model import Model, distinct
from assay.core.task import Strategy
from assay.core.template import Template
from assay.data.prompts import require_hidden_gold
from assay.data.question import as_asked, content_of
from assay.data.sources import Source, refuse
from assay.evaluation.advice import advise, doubts
from assay.evaluation.arms import SINGLE, Arm, arms_of, line_up, with_prompts
from assay.evaluation.comparison import Comparison
from assay.evaluation.gold import JUDGE_FAILED
from assay.evaluation.graders import GraderChoice, choose_grader
from assay.evaluation.report import as_html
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
from assay.strategies.registry import find_strategy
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

    def __post_init__(self) -> None:
        require_integer("repeats", self.repeats)
        require_number("margin", self.margin, most=0.5)
        if self.memory not in get_args(MemoryUse) and not getattr(self.memory, "frozen", False):
            raise UsageError(
                "Arms must not teach one another, so memory is auto, off, frozen, separate or a "
                "Memory(frozen=True)."
            )

    @property
    def metered_prices(self) -> MeteredPrices:
        """An arm must not seem cheaper because it happened to run in batches."""
        return "batch" if self.options.provider_batch else "ordinary"

    async def prepare(self, run: Run, launch: Launch) -> PreparedJob[Comparison]:
        shared, settings = replace(self.options, memory=None), launch.settings
        arms, extra, prompts = arms_of(self.strategies, None), [], dict(self.prompts)
        if prompts and not arms and not self.policy:
            arms = arms_of(["single"], None)
        if self.policy:
            shared = self._beside(self.policy, shared, settings, arms)
            extra = [Arm(shared.strategy, name=self.policy._name, models=shared.models)]
        models = self.options.models or shared.models
        if not (arms := arms_of(arms, models or None, extra)):
            raise UsageError("Give a --strategy to compare, a --prompt, or a --policy.")
        resolve, templates = run.options.resolve_model, list(prompts.values())
        given = with_prompts(arms[: len(arms) - len(extra)], list(prompts), resolve)
        for pinned in with_prompts(arms[len(arms) - len(extra) :], [], resolve):
            if shared.prompt:  # it answers in its own words, and by default so do the others
                templates = list(dict.fromkeys([*templates, own := Template(shared.prompt)]))
                names = [*prompts, "its prompt"] if len(templates) > 1 else [""]
                pinned = replace(pinned, prompt=(at := templates.index(own)), wording=names[at])
            given.append(pinned)
        source, shared = self.source.asking(templates, shared), replace(shared, prompt=None)
        lead = next(iter(models or roster_of(arms[0].models)), None)
        rules = self._rules(source, shared, settings, lead)
        record = ComparisonRecord(*line_up(given, self.baselines, self.all_pairs))

        async def script(job: Job) -> Comparison:
            await ComparisonRunner(job, rules, record).run()
            if job.halted and not record.graded:
                raise job.halted
            found = self._summed_up(job, rules, record)
            await job.keep_report(lambda: as_html(found))
            return found

        answering = [model for arm in record.arms for model in arm.models]
        estimate = await _vetted(rules, record, run, settings)
        first = next(iter(rules.questions.values()))
        openings = {
            arm.wording: rules.method(arm, settings, run.header.id).problem(
                as_asked(first, arm.prompt), **rules.changes(first, 0)
            )
            for arm in reversed(given)
        }
        preview = preview_of(source, dict(reversed(openings.items())), run)
        return PreparedJob(estimate, script, answering, preview)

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
        require_hidden_gold(list(questions.values()))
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
        )

    def _summed_up(self, job: Job, rules: ComparisonRules, record: ComparisonRecord) -> Comparison:
        judged = rules.grader.judge is not None
        summary = Summary(record, rules.questions, judged)
        arms = list(map(summary.arm, record.arms))
        pairs = [summary.pair(each, self.margin) for each in record.pairings]
        return Comparison(
            run_id=job.run.header.id,
            data=self.source.title,
            grader=rules.grader.name,
            advice=advise(arms, pairs, summary.unit, judged),
            warnings=[
                *_cautions(job, rules, record),
                *rules.grader.cautions(),
                *doubts(arms, pairs, judged),
                *_causes(record),
            ],
            stopped=job.why_halted,
            margin=self.margin,
            cost_unit=summary.unit,
            usage=job.run.usage,
            grading_usage=record.grading.usage,
            arms=arms,
            comparisons=pairs,
            questions=summary.questions(),
        )


async def _vetted(
    rules: ComparisonRules, record: ComparisonRecord, run: Run, settings: Settings
) -> Estimate:
    """Refuse all that can be refused before a call, and estimate the rest."""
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
        calls = len(record.arms) + 2 * len(record.pairings)
        total += load.calls((calls, calls + 3 * len(sampled) * rules.baselines), [judge], (1, 2))
    elif rules.referee and any(map(rules.grader.wants_final_answer, questions)):
        run.ledger.check_priced(judge := run.options.resolve_model(rules.referee.model))
        total += load.calls((0, len(record.arms)), [judge], (1, 1))
    return total


def _causes(record: ComparisonRecord) -> Iterator[str]:
    """One for each arm's errors, and one for the grader's."""
    errors = {name: it.error for (_, name), it in record.trials.items() if it.failure == "error"}
    if failed := next((each for each in record.marks.values() if each.score is None), None):
        errors["the grader"] = failed.note
    for name, cause in sorted(errors.items()):
        yield f"An error in {name}: {' '.join(str(cause).split())[:300]}"


def _cautions(job: Job, rules: ComparisonRules, record: ComparisonRecord) -> Iterator[str]:
    asked = len(rules.questions)
    if job.halted:
        unmatched = " There are no matched baselines yet." if rules.baselines else ""
        done = len({key for key, _ in record.graded})
        yield f"It stopped early, with {done:,} of {asked:,} questions graded.{unmatched}"
    if repeated := asked - len(set(map(content_of, rules.questions.values()))):
        yield f"Rows that repeat a question ({repeated:,}) are averaged with it, and count once."
    unequal = {name: it.left_out for (_, name), it in record.trials.items() if it.left_out}
    for name, left_out in sorted(unequal.items()):
        yield (
            f"{name} did not pass on {' or '.join(left_out)}, as built-in strategies do. "
            "To ask on equal terms, use AttemptLog."
        )
    if ruled := sum(not each.doubt for each in record.rulings.values()):
        same = sum(each.score == 1 for each in record.rulings.values())
        yield (
            f"The judge decided {count(ruled, 'answer')} that the grader could not, and found "
            f"{same:,} right. A weak judge accepts wrong answers, so read some in the report."
        )
    if failed := [each.note for each in record.rulings.values() if each.doubt]:
        cause = one_line(failed[0].partition(JUDGE_FAILED)[2], 300)
        yield f"The judge failed on {count(len(failed), 'answer')}, left undecided: {cause}"
    if rules.memory == "separate":
        yield "What an arm learns links its answers, and the intervals take them as independent."
    if rules.grader.judge and any(each.prompt for each in record.arms):
        yield "The judge reads each question in the words of the first prompt, and may favour it."
    if rules.grader.judge:
        judge = job.run.options.resolve_model(rules.grader.judge.model)
        if any(distinct([judge, m]) == 1 for each in record.arms for m in each.models):
            yield (
                f"The judge, {judge.name}, is also a contestant, and may favour its own answers. "
                "Choose another with --grader judge:MODEL."
            )
        elif any(
            step.model == judge.name for it in record.trials.values() for step in it.outcome.history
        ) or (rules.options.judge or job.settings.judge) in (judge, judge.name):
            yield (
                f"The judge, {judge.name}, can also guide the strategies that it grades. "
                "Choose another with --grader judge:MODEL."
            )
