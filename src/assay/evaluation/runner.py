"""Put every question to every arm, and grade the answers.

Questions go in order, each to all arms, so a budget that runs out leaves whole questions behind it.
Grading is done in runs of its own, which keeps its cost and its secrets from the arms.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from assay.core.digest import digest_of
from assay.core.usage import Usage
from assay.data.question import Question
from assay.evaluation.arms import Pairing, RunningArm
from assay.evaluation.graders import Grader, JudgeGrader, Mark
from assay.evaluation.matching import cost_in, is_plain_sampling, sampler, samples_for, unit_for
from assay.evaluation.rounds import rounds_of
from assay.jobs.job import Job
from assay.jobs.method import Method
from assay.jobs.trial import Trial
from assay.kernel.scope import Meter, current_scope
from assay.learning.memory import Memory
from assay.learning.remembering import memory_of
from assay.parts.poll import ENDING
from assay.policy.cascade import Cascade
from assay.runtime.settings import Settings
from assay.verifiers import Preference

MemoryUse = Literal["auto", "off", "frozen", "separate"]
QuestionRepeat = tuple[str, int]  # a question's key, and which repeat
Progress = Callable[[str, int, int, Usage], object]  # the stage, done, total, and all that is spent


@dataclass(frozen=True, kw_only=True)
class ComparisonRules:
    """What all arms share. `arguments` are `solve`'s."""

    questions: Mapping[str, Question]
    arguments: Mapping[str, Any]
    grader: Grader
    memory: MemoryUse | Memory
    repeats: int
    baselines: bool

    @property
    def sampling(self) -> str:
        """The plain strategy: a check or the judge picks among samples, unless they can vote."""
        questions = self.questions.values()
        shared = self.arguments.get("verifier") or self.arguments.get("scorer")
        checked = shared or all(each.verifier for each in questions)
        short = all(each.answer or each.kind != "general" for each in questions)
        judged = isinstance(self.grader, JudgeGrader)
        return "vote" if short and not checked and not judged else "best-of"

    def method(self, entrant: RunningArm, settings: Settings, run_id: str) -> Method:
        plain = entrant.role == "matched" or entrant.family == "single"
        memory = self._memory(entrant, settings, run_id)
        own = {"strategy": entrant.strategy, "models": entrant.models, "memory": memory}
        return Method({**self.arguments, **own}, settings, toolless=plain)

    def changes(self, question: Question, repeat: int) -> dict[str, Any]:
        """A vote asks for a marked answer. If that is what is graded, every arm has to."""
        shared, changes = self.arguments, dict[str, Any]()
        shaped = shared.get("solution_format") or shared.get("verifier") or question.verifier
        if question.kind == "general" and not shaped and self.grader.wants_final_answer(question):
            changes["solution_format"] = ENDING.render(shared.get("prompts") or {})
        if repeat and shared.get("seed") is not None:
            changes["seed"] = int(digest_of(shared["seed"], repeat)[:8], 16)
        return changes

    def _memory(self, entrant: RunningArm, settings: Settings, run_id: str) -> Memory | str:
        if isinstance(entrant.strategy, Cascade):
            return self.arguments["memory"]  # type: ignore[no-any-return]
        if self.memory == "separate" and entrant.role != "matched":
            own = f"compare/{run_id}/{digest_of(entrant.name)[:8]}"
            return memory_of(settings.model_copy(update={"memory": "on"}), own)
        if isinstance(self.memory, Memory):
            return self.memory
        recalls = self.memory == "frozen" or (self.memory == "auto" and entrant.family == "panel")
        return "frozen" if recalls else "off"


@dataclass
class ComparisonRecord:
    """All that was answered and graded. Marks and preferences are by seat and text."""

    entrants: list[RunningArm]
    pairings: list[Pairing]
    trials: dict[tuple[QuestionRepeat, str], Trial] = field(
        default_factory=dict
    )  # by the arm's name
    marks: dict[tuple[QuestionRepeat, str], Mark] = field(default_factory=dict)
    preferences: dict[tuple[QuestionRepeat, str, str], Preference | None] = field(
        default_factory=dict
    )
    graded: set[QuestionRepeat] = field(default_factory=set)
    grading: Meter = field(default_factory=Meter)

    def usage(self, entrant: RunningArm, seats: list[QuestionRepeat]) -> Usage:
        return sum((self.trials[seat, entrant.name].outcome.usage for seat in seats), Usage())


class ComparisonRunner:
    def __init__(
        self, job: Job, rules: ComparisonRules, record: ComparisonRecord, progress: Progress
    ) -> None:
        self._job, self._rules, self._record, self._progress = job, rules, record, progress
        self._seats = [(key, repeat) for key in rules.questions for repeat in range(rules.repeats)]

    async def run(self) -> None:
        record = self._record
        await self._answer("Answering", record.entrants, grade=True)
        if self._rules.baselines and not self._job.halted:
            entrants, pairings = await self._matched()
            grade = partial(self._grade, [*record.entrants, *entrants], pairings)
            if not self._job.halted and all(await self._job.gather(grade, self._seats)):
                record.entrants, record.pairings = [*record.entrants, *entrants], pairings

    async def _answer(self, stage: str, entrants: list[RunningArm], grade: bool = False) -> None:
        job, rules, record = self._job, self._rules, self._record
        methods = {each: rules.method(each, job.settings, job.run.header.id) for each in entrants}
        work = [(seat, entrant) for seat in self._seats for entrant in entrants]
        done = 0

        async def answer(item: tuple[QuestionRepeat, RunningArm]) -> None:
            nonlocal done
            seat, entrant = item
            question = rules.questions[seat[0]]
            changes = rules.changes(question, seat[1])
            trial = await methods[entrant].answer(job, [entrant.pool, seat], question, **changes)
            if trial is None or trial.outcome.stop_reason == "budget":
                return
            record.trials[seat, entrant.name] = trial
            complete = all((seat, each.name) in record.trials for each in entrants)
            if grade and complete and await self._grade(entrants, record.pairings, seat):
                record.graded.add(seat)
            done += 1
            self._progress(stage, done, len(work), job.run.usage)

        self._progress(stage, done, len(work), job.run.usage)
        await job.gather(answer, work)

    async def _matched(self) -> tuple[list[RunningArm], list[Pairing]]:
        """The matched baselines, and all the pairings with theirs."""
        record, family = self._record, self._rules.sampling
        usage = partial(record.usage, seats=self._seats)
        unit = unit_for(map(usage, record.entrants))
        tried = {each.name: each for each in record.entrants}
        pairings = list(record.pairings)

        def entrant_for(arm: RunningArm, samples: int) -> RunningArm:
            new = sampler(arm, family, samples, record.entrants)
            return tried.get(new.name, new)

        async def cost_of(arm: RunningArm, samples: int) -> float | None:
            if (entrant := entrant_for(arm, samples)).name not in tried:
                tried[entrant.name] = entrant
                await self._answer(f"Matching the cost of {arm.name}", [entrant])
            return None if self._job.halted else cost_in(unit, usage(entrant))

        for arm in record.entrants:
            if arm.role != "given" or is_plain_sampling(arm, family) or not usage(arm).calls:
                continue
            one = next(each for each in record.entrants if each.is_one_call(arm.models[0]))
            costs = cost_in(unit, usage(arm)), cost_in(unit, usage(one))
            if (samples := await samples_for(*costs, partial(cost_of, arm))) is None:
                break
            plain = entrant_for(arm, samples) if samples > 1 else one
            both = [{each.arm, each.baseline} for each in pairings]
            if {arm, plain} in both:
                at = both.index({arm, plain})
                pairings[at] = replace(pairings[at], matched=True)
            else:
                pairings.append(Pairing(arm, plain, matched=True))
        used = (each.baseline for each in pairings if each.baseline.role == "matched")
        return list(dict.fromkeys(used)), pairings

    async def _grade(
        self, entrants: list[RunningArm], pairings: list[Pairing], seat: QuestionRepeat
    ) -> bool:
        """Whether it could be. An answer that several arms give is graded once."""
        record, grader, question = self._record, self._rules.grader, self._rules.questions[seat[0]]
        judge = grader if isinstance(grader, JudgeGrader) else None
        trials = {each: record.trials[seat, each.name] for each in entrants}
        answers = {each: it.outcome.answer for each, it in trials.items() if not it.failure}
        drafts = [] if judge else [t for it in trials.values() for t in rounds_of(it.outcome)]

        async def script() -> bool:
            with current_scope("Grading").nested(meters=(record.grading,)):
                for text in [*answers.values(), *drafts]:
                    if (seat, text) not in record.marks:
                        record.marks[seat, text] = await grader.mark(question, text)
                for each in pairings:
                    if judge and each.arm in answers and each.baseline in answers:
                        both = answers[each.arm], answers[each.baseline]
                        if (seat, *both) not in record.preferences:
                            record.preferences[seat, *both] = await judge.prefer(question, *both)
            return True

        about = f"Grading: {question.question}"
        return bool(await self._job.member(["grading", *seat], about, script, free=not judge))
