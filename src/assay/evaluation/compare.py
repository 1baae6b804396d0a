"""`compare`: does a strategy beat one good call on these questions, at equal cost?"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args

from assay.core.arguments import require_integer, require_number
from assay.core.errors import UsageError
from assay.core.expert import Expert
from assay.core.keys import masked
from assay.core.log import logger
from assay.core.model import Model, distinct
from assay.core.task import Kind, Strategy
from assay.core.tool import Tools, listed_tools
from assay.core.usage import Price, limits_of
from assay.data.sources import Data, Source, refuse
from assay.evaluation.advice import advise, doubts
from assay.evaluation.arms import Arm, arms_of, line_up
from assay.evaluation.comparison import Comparison
from assay.evaluation.graders import GraderChoice, JudgeGrader, choose_grader
from assay.evaluation.matching import is_plain_sampling
from assay.evaluation.report import as_html
from assay.evaluation.runner import (
    ComparisonRecord,
    ComparisonRules,
    ComparisonRunner,
    MemoryUse,
    Progress,
)
from assay.evaluation.summary import Summary
from assay.jobs.estimate import Estimate, Workload
from assay.jobs.job import Job, run_job
from assay.kernel.context import in_workflow
from assay.kernel.events import Listener
from assay.kernel.run import InDoubt, Run
from assay.learning.memory import Memory
from assay.policy.policy import Policy, PolicyChoice, policy_of
from assay.providers.endpoint import Endpoint
from assay.runtime.bridge import sync_twin
from assay.runtime.launch import Folder, new_run_id, run_options
from assay.runtime.models import Roster, roster_of
from assay.runtime.settings import Settings
from assay.solving.pins import beside_policy
from assay.store.runs import RunHeader
from assay.verifiers import Judge

MARGIN = 0.05
MAX_ANSWERS = 100_000  # to an arm; they are held in memory


async def compare(
    data: Data,
    strategies: Iterable[str | Strategy | Arm] = (),
    *,
    policy: PolicyChoice | None = None,
    models: Roster = None,
    grader: GraderChoice = "auto",
    kind: Kind = "general",
    limit: int | None = None,
    repeats: int = 1,
    margin: float = MARGIN,
    baselines: bool = True,
    all_pairs: bool = False,
    memory: MemoryUse | Memory = "auto",
    verifier: Callable[[str], Any] | None = None,
    scorer: Callable[[str], Any] | None = None,
    tools: Tools | None = None,
    seed: int | None = None,
    instructions: str = "",
    solution_format: str = "",
    criteria: str | None = None,
    judge: str | Model | None = None,
    entailment: str = "auto",
    prompts: Mapping[str, str] | None = None,
    experts: Iterable[Expert] = (),
    max_tokens: int | None = None,
    budget_calls: int | None = None,
    budget_tokens: int | None = None,
    budget_usd: float | None = None,
    prices: Mapping[str, Price] | None = None,
    endpoints: Mapping[str, Endpoint] | None = None,
    workspace: Folder = None,
    resume_run_id: str | None = None,
    in_doubt: InDoubt = "stop",
    on_estimate: Callable[[Estimate], object] | None = None,
    on_event: Listener | None = None,
) -> Comparison:
    """Put the same questions to each strategy, and set the others against the first.

        print(await compare("questions.csv", ["single", "vote", my_strategy]))

    A `policy` is one more arm. The others get its type and prompts, and by default its models.
    `data` is a file, a data set's name, or a list of `Question`s or dicts. `grader` is `auto`,
    `exact`, `numeric`, `math`, `choice`, `tests`, `judge`, a `Judge`, or a function of
    `(answer, question)` that gives a score from 0 to 1.

    `baselines` adds one call, plain sampling at each arm's cost, and a roster's models alone. Arms
    within `margin` of each other are equivalent. `on_estimate` gets the expected cost before any
    call, and can raise to stop. The budget is for all of it. The rest is as in `solve`.
    """
    if in_workflow():
        raise UsageError("compare() is a run of its own, so it cannot start inside a workflow.")
    arguments = {
        "models": models,
        "kind": kind,
        "verifier": verifier,
        "scorer": scorer,
        "tools": listed_tools(tools),
        "seed": seed,
        "instructions": instructions,
        "solution_format": solution_format,
        "criteria": criteria,
        "judge": judge,
        "entailment": entailment,
        "prompts": prompts,
        "experts": tuple(experts) if isinstance(experts, Iterable) else experts,
        "max_tokens": max_tokens,
    }
    plan = Plan(
        source=Source(data, limit=limit),
        strategies=strategies,
        policy=None if policy is None else policy_of(policy),
        arguments=arguments,
        grader=grader,
        repeats=repeats,
        margin=margin,
        baselines=baselines,
        all_pairs=all_pairs,
        memory=memory,
    )
    limits = limits_of(calls=budget_calls, tokens=budget_tokens, usd=budget_usd)
    return await plan.run(
        RunHeader(id=resume_run_id or new_run_id(), meta=plan.meta, limits=limits),
        Settings().with_environment().with_arguments(prices, endpoints),
        run_options(workspace, in_doubt, on_event),
        resume=bool(resume_run_id),
        on_estimate=on_estimate or (lambda estimate: logger.info("Estimate: %s", estimate)),
    )


compare_sync = sync_twin(compare)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`compare`'s arguments. Those in `arguments` are `solve`'s."""

    source: Source
    strategies: Iterable[str | Strategy | Arm]
    policy: Policy | None
    arguments: Mapping[str, Any]
    grader: GraderChoice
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
    def meta(self) -> dict[str, Any]:
        return {"name": "compare", "description": masked(self.source.title)[:200]}

    async def run(
        self,
        header: RunHeader,
        settings: Settings,
        options: dict[str, Any],
        *,
        resume: bool,
        on_estimate: Callable[[Estimate], object],
        progress: Progress = lambda *_: None,
    ) -> Comparison:
        shared, extra = self.arguments, []
        if self.policy:
            shared = beside_policy(self.policy, shared, settings)
            extra = [Arm(shared["strategy"], name=shared["strategy"].name, models=shared["models"])]
        models = roster_of(self.arguments["models"] or shared["models"])
        arms, record = arms_of(self.strategies, models, extra), ComparisonRecord([], [])  # type: ignore[arg-type]
        rules = self._rules(shared, settings, models[0] or roster_of(arms[0].models)[0])

        async def check(run: Run) -> None:
            lined_up = line_up(arms, run.options.resolve_model, self.baselines, self.all_pairs)
            record.entrants, record.pairings = lined_up
            on_estimate(await _vetted(rules, record, run, settings))

        async def script(job: Job) -> Comparison:
            await ComparisonRunner(job, rules, record, progress).run()
            if job.halted and not record.graded:
                raise job.halted
            found = self._summed_up(job, rules, record)
            await job.keep_report(lambda: as_html(found))
            return found

        return await run_job(header, settings, script, resume=resume, check=check, **options)

    def _rules(
        self, shared: Mapping[str, Any], settings: Settings, lead: str | Model | None
    ) -> ComparisonRules:
        questions = {
            key: replace(each, kind=each.kind or shared["kind"])
            for key, each in self.source.questions().items()
        }
        if len(questions) * self.repeats > MAX_ANSWERS:
            raise UsageError(f"An arm can give at most {MAX_ANSWERS:,} answers. Set a limit.")
        judge = Judge(
            model=shared["judge"] or settings.judge or lead or settings.model,
            criteria=shared["criteria"],
            max_tokens=shared["max_tokens"],
            prompts=shared["prompts"] or {},
        )
        grader = choose_grader(self.grader, list(questions.values()), judge)
        headed = self.source.layout.name_of("answer") in self.source.headings
        if headed and self.grader == "auto" and isinstance(grader, JudgeGrader):
            raise UsageError(
                f"The answer column of {self.source.title} is empty. If it holds formulas, open "
                "and save it in a spreadsheet program. To do without, pass --grader judge."
            )
        problems = ((each.where, grader.problem_with(each)) for each in questions.values())
        refuse([f"{where}: {problem}" for where, problem in problems if problem])
        return ComparisonRules(
            questions=questions,
            arguments=shared,
            grader=grader,
            memory="off" if self.memory == "auto" and settings.memory == "off" else self.memory,
            repeats=self.repeats,
            baselines=self.baselines,
        )

    def _summed_up(self, job: Job, rules: ComparisonRules, record: ComparisonRecord) -> Comparison:
        judged = isinstance(rules.grader, JudgeGrader)
        summary = Summary(record, rules.questions, judged)
        arms = list(map(summary.arm, record.entrants))
        pairs = [summary.pair(each, self.margin) for each in record.pairings]
        return Comparison(
            run_id=job.run.header.id,
            data=self.source.title,
            grader=rules.grader.name,
            advice=advise(arms, pairs, summary.unit, judged),
            warnings=[
                *_cautions(job, rules, record),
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
    size = sum(len(each.question.encode()) for each in questions) * rules.repeats
    load = Workload(len(questions) * rules.repeats, size, rules.arguments["max_tokens"])
    total, sampled = Estimate(), []
    for entrant in record.entrants:
        method = rules.method(entrant, settings, run.header.id)
        refuse([f"{each.where}: {lack}." for each in questions if (lack := method.lack(each))])
        for each in questions if entrant is record.entrants[0] else questions[:1]:
            await method.problem(each).task(run)
        models = entrant.models[:1] if entrant.family == "single" else entrant.models
        total += (own := load.answered_by(method.strategy, models))
        if entrant.role == "given" and not is_plain_sampling(entrant, rules.sampling):
            sampled.append(own)
    if rules.baselines and sampled:  # they share samples with each other, and perhaps with an arm
        total += max(sampled, key=lambda each: each.tokens[1]).or_nothing()
    if isinstance(rules.grader, JudgeGrader):
        run.ledger.check_priced(judge := run.options.resolve_model(rules.grader.judge.model))
        calls = len(record.entrants) + 2 * len(record.pairings)
        total += load.calls((calls, calls + 3 * len(sampled) * rules.baselines), [judge], (1, 2))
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
    if repeated := asked - len({each.question for each in rules.questions.values()}):
        yield f"Rows that repeat a question ({repeated:,}) are averaged with it, and count once."
    if rules.memory == "separate":
        yield "What an arm learns links its answers, and the intervals take them as independent."
    if isinstance(rules.grader, JudgeGrader):
        judge = job.run.options.resolve_model(rules.grader.judge.model)
        if any(distinct([judge, m]) == 1 for each in record.entrants for m in each.models):
            yield (
                f"The judge, {judge.name}, is also a contestant, and may favour its own answers. "
                "Choose another with --grader judge:MODEL."
            )
        elif any(
            step.model == judge.name for it in record.trials.values() for step in it.outcome.history
        ) or (rules.arguments["judge"] or job.settings.judge) in (judge, judge.name):
            yield (
                f"The judge, {judge.name}, can also guide the strategies that it grades. "
                "Choose another with --grader judge:MODEL."
            )
