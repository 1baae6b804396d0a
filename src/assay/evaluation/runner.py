"""Put every question to every arm, and grade the answers.

Questions go in order, each to all arms, so a budget that runs out leaves whole questions behind it.
Grading is done in runs of its own, which keeps its cost and its secrets from the arms.
"""

from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Literal

from assay.core.attached import AttachedFile, files_of
from assay.core.digest import digest_of
from assay.core.usage import Usage
from assay.data.question import Question, as_asked, worded_by
from assay.evaluation.arms import SINGLE, Pairing, RunningArm
from assay.evaluation.grader import Grader, Mark, Submission
from assay.evaluation.matching import (
    BEST_OF,
    VOTE,
    Sampling,
    cost_in,
    samples_for,
    unit_for,
)
from assay.evaluation.rounds import rounds_of
from assay.jobs.job import Job
from assay.jobs.method import Method
from assay.jobs.trial import Trial
from assay.kernel.scope import Meter, current_scope
from assay.learning.memory import Memory
from assay.learning.remembering import Mode, memory_of
from assay.parts.attempts import ENDING
from assay.runtime.settings import Settings
from assay.solving.options import SolveOptions
from assay.verifiers import Judge, Preference

MemoryUse = Literal["auto", "off", "frozen", "separate"]
Asking = tuple[str, int]  # a question's key, and which repeat


@dataclass(frozen=True, kw_only=True)
class ComparisonRules:
    """What all arms share. The memory in `options` is only a policy's.

    `referee` is a judge that the user named, which decides what the grader cannot.
    """

    questions: Mapping[str, Question]
    options: SolveOptions
    grader: Grader
    referee: Judge | None
    memory: MemoryUse | Memory
    repeats: int
    baselines: bool
    same_draft: bool = False
    leaks: tuple[str, ...] = ()  # a warning for each shown column that gives the gold away

    @property
    def sampling(self) -> Sampling:
        """A check or the judge picks among plain samples, unless they can vote."""
        questions, shared = self.questions.values(), self.options
        checked = shared.verifier or shared.scorer or all(each.verifier for each in questions)
        typed = shared.labels or shared.schema or shared.key
        short = typed or all(each.answer or each.kind != "general" for each in questions)
        return VOTE if short and not checked and not self.grader.judge else BEST_OF

    def method(self, arm: RunningArm, settings: Settings, run_id: str) -> Method:
        memory = self._memory(arm, settings, run_id)
        options = replace(self.options, strategy=arm.strategy, models=arm.models, memory=memory)
        return Method(options, settings, toolless=arm.role == "matched" or arm.strategy == SINGLE)

    def files_for(self, question: Question) -> tuple[AttachedFile, ...]:
        """Those that its arms are given, which a judge needs too."""
        return (*self.options.files, *files_of(question.files))

    def changes(self, question: Question, repeat: int) -> dict[str, Any]:
        """A vote asks for a marked answer. If that is what is graded, every arm has to."""
        shared, changes = self.options, dict[str, Any]()
        shaped = shared.solution_format or shared.verifier or question.verifier
        if question.kind == "general" and not shaped and self.grader.wants_final_answer(question):
            changes["solution_format"] = ENDING.render(shared.prompts)
        if repeat and shared.seed is not None:
            changes["seed"] = int(digest_of(shared.seed, repeat)[:8], 16)
        return changes

    def _memory(self, arm: RunningArm, settings: Settings, run_id: str) -> Memory | Mode | None:
        if arm.strategy == self.options.strategy and self.options.memory:
            return self.options.memory
        if self.memory == "separate" and arm.role != "matched":
            own = f"compare/{run_id}/{digest_of(arm.name)[:8]}"
            return memory_of(settings.model_copy(update={"memory": "on"}), own)
        if isinstance(self.memory, Memory):
            return self.memory
        unasked = self.memory == "auto" and arm.strategy.spec.memory == "on"
        return "frozen" if unasked or self.memory == "frozen" else "off"


@dataclass
class ComparisonRecord:
    """All that was answered and graded. Marks are by asking, prompt and text."""

    arms: list[RunningArm]
    pairings: list[Pairing]
    trials: dict[tuple[Asking, str], Trial] = field(default_factory=dict)  # by the arm's name
    marks: dict[tuple[Asking, int, Submission], Mark] = field(default_factory=dict)
    rulings: dict[tuple[Asking, Hashable], Mark] = field(default_factory=dict)  # by the reading
    preferences: dict[tuple[Asking, str, str], Preference | None] = field(default_factory=dict)
    graded: set[Asking] = field(default_factory=set)
    grading: Meter = field(default_factory=Meter)

    def usage(self, arm: RunningArm, askings: list[Asking]) -> Usage:
        return sum((self.trials[asking, arm.name].outcome.usage for asking in askings), Usage())


class ComparisonRunner:
    """Puts a comparison's questions to its arms, grades the answers, and fills its record."""

    def __init__(self, job: Job, rules: ComparisonRules, record: ComparisonRecord) -> None:
        self._job, self._rules, self._record = job, rules, record
        self._askings = [
            (key, repeat) for key in rules.questions for repeat in range(rules.repeats)
        ]

    async def run(self) -> None:
        record = self._record
        if self._rules.same_draft:
            await self._answer("Drafting", [it for it in record.arms if it.strategy == SINGLE])
        await self._answer("Answering", record.arms, grade=True)
        if self._rules.baselines and not self._job.halted:
            arms, pairings = await self._matched()
            grade = partial(self._grade, [*record.arms, *arms], pairings)
            if not self._job.halted and all(await self._job.gather(grade, self._askings)):
                record.arms, record.pairings = [*record.arms, *arms], pairings

    async def _answer(self, stage: str, arms: list[RunningArm], grade: bool = False) -> None:
        job, rules, record = self._job, self._rules, self._record
        methods = {each: rules.method(each, job.settings, job.run.header.id) for each in arms}
        work = [(asking, arm) for asking in self._askings for arm in arms]
        done = 0

        async def answer(item: tuple[Asking, RunningArm]) -> None:
            nonlocal done
            asking, arm = item
            question = as_asked(rules.questions[asking[0]], arm.prompt)
            changes = rules.changes(question, asking[1])
            if rules.same_draft and arm.strategy != SINGLE and not arm.strategy.escalates:
                if (first := record.trials.get((asking, self._one_call(arm).name))) is None:
                    return
                changes |= _as_draft(first)
            trial = record.trials.get((asking, arm.name)) or await methods[arm].answer(
                job, [arm.pool, asking], question, **changes
            )
            if trial is None or trial.outcome.stop_reason == "budget":
                return
            record.trials[asking, arm.name] = trial.without_a_guess()
            complete = all((asking, each.name) in record.trials for each in arms)
            if grade and complete and await self._grade(arms, record.pairings, asking):
                record.graded.add(asking)
            done += 1
            job.report_progress(stage, done, len(work))

        job.report_progress(stage, done, len(work))
        await job.gather(answer, work)

    def _one_call(self, arm: RunningArm) -> RunningArm:
        return next(it for it in self._record.arms if it.is_one_call(arm.models[0], arm.prompt))

    async def _matched(self) -> tuple[list[RunningArm], list[Pairing]]:
        """The matched baselines, and all the pairings with theirs."""
        record, sampling = self._record, self._rules.sampling
        usage = partial(record.usage, askings=self._askings)
        unit = unit_for(map(usage, record.arms))
        tried = {each.name: each for each in record.arms}
        pairings = list(record.pairings)

        def baseline_for(arm: RunningArm, samples: int) -> RunningArm:
            new = sampling.arm_for(arm, samples, record.arms)
            return tried.get(new.name, new)

        async def cost_of(arm: RunningArm, samples: int) -> float | None:
            if (baseline := baseline_for(arm, samples)).name not in tried:
                tried[baseline.name] = baseline
                await self._answer(f"Matching the cost of {arm.name}", [baseline])
            return None if self._job.halted else cost_in(unit, usage(baseline))

        for arm in record.arms:
            if arm.role != "given" or sampling.describes(arm) or not usage(arm).calls:
                continue
            one = self._one_call(arm)
            costs = cost_in(unit, usage(arm)), cost_in(unit, usage(one))
            if (samples := await samples_for(*costs, partial(cost_of, arm))) is None:
                break
            plain = baseline_for(arm, samples) if samples > 1 else one
            both = [{each.arm, each.baseline} for each in pairings]
            if {arm, plain} in both:
                at = both.index({arm, plain})
                pairings[at] = replace(pairings[at], matched=True)
            else:
                pairings.append(Pairing(arm, plain, matched=True))
        used = (each.baseline for each in pairings if each.baseline.role == "matched")
        return list(dict.fromkeys(used)), pairings

    async def _grade(self, arms: list[RunningArm], pairings: list[Pairing], asking: Asking) -> bool:
        """Whether it could be. An answer that several arms give is graded once."""
        record, grader = self._record, self._rules.grader
        question = self._rules.questions[asking[0]]
        judge = grader.judge
        trials = {each: record.trials[asking, each.name] for each in arms}
        answers = {each: it.outcome.answer for each, it in trials.items() if not it.failure}
        works = [(arm, Submission.of(it)) for arm, it in trials.items() if not it.failure]
        for arm, it in () if judge else trials.items():
            works += [(arm, Submission.of(it, each)) for each in rounds_of(it.outcome)]

        async def script() -> bool:
            files = self._rules.files_for(question) if answers else ()
            with current_scope("Grading").nested(meters=(record.grading,), files=files):
                for arm, work in works:
                    prompt = 0 if judge else arm.prompt  # a judge holds all to one question
                    if (key := (asking, prompt, work)) not in record.marks:
                        record.marks[key] = await self._mark(*key)
                    record.marks[asking, arm.prompt, work] = record.marks[key]
                for each in pairings:
                    if judge and each.arm in answers and each.baseline in answers:
                        both = answers[each.arm], answers[each.baseline]
                        if (asking, *both) not in record.preferences:
                            record.preferences[asking, *both] = await grader.prefer(question, *both)
            return True

        about = f"Grading: {question.question}"
        return bool(await self._job.member(["grading", *asking], about, script, free=not judge))

    async def _mark(self, asking: Asking, prompt: int, work: Submission) -> Mark:
        rules, rulings = self._rules, self._record.rulings
        question = worded_by(rules.questions[asking[0]], prompt)
        mark = await rules.grader.mark_submission(self._job, question, work)
        if not (mark.doubt and mark.reading and rules.referee):
            return mark
        if (key := (asking, mark.reading.identity)) not in rulings:
            rulings[key] = await rules.grader.settled(question, mark, rules.referee)
        return rulings[key]


def _as_draft(one_call: Trial) -> dict[str, Any]:
    """After an outage there is no draft to share, so each arm makes its own."""
    outcome = one_call.outcome
    draft = {"text": outcome.answer, "usage": asdict(outcome.usage), "error": one_call.error}
    return {} if one_call.outage else {"first_draft": draft}
