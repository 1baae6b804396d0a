"""Independent samples, grouped by meaning. Both a vote and a confidence are made of them."""

import re
from dataclasses import replace
from typing import Any

from assay.confidence.clusters import Cluster, Clusters
from assay.confidence.entropy import confidence, entropy
from assay.confidence.nli import DEFAULT_MODEL, Nli
from assay.confidence.normal_form import normal_form
from assay.core.errors import BudgetExhausted, ProviderError
from assay.core.model import Model
from assay.core.short_answer import marked_answer, stated_answer
from assay.core.task import Attempt, Outcome, Task
from assay.kernel.scope import current_scope
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import ENDING, only_reading, shape_of
from assay.parts.options import in_turn, judge_for

# Unless asked to, the judge compares only answers that are too long to match as text.
SHORT_WORDS = 5
_REFUSAL = re.compile(
    r"(?i)\W*(?:(?:I.m|I am) (?:sorry|unable|not able)|sorry\b|I (?:can.?no?t|can.t|won.t|apologi)"
    r"|as an AI\b|很?抱歉|对不起|我(?:无法|不能))"
)
_ONLY_A_MARKER = re.compile(r"(?i)\W*+(?:answer|答案|boxed)\W*")


def with_ending(task: Task) -> Task:
    """The task, asking for a marked answer unless it has a shape of its own."""
    free = shape_of(task) is None
    return replace(task, solution_format=ENDING.render(task.prompts)) if free else task


def vote_of(task: Task, answer: Attempt) -> str | None:
    """None if it failed the check, or says nothing."""
    passed = answer.verdict is None or answer.verdict
    return _essence(task, answer.text) if passed and _says_something(task, answer.text) else None


def _essence(task: Task, text: str) -> str:
    """The part of an answer that is compared."""
    is_json = task.verifier is not None and task.verifier.output_schema is not None
    return text if is_json else stated_answer(text, task.kind) or text


def _says_something(task: Task, text: str) -> bool:
    """A refusal is no answer, and a sum's has to be marked or be mathematics."""
    if len(text) < 400 and _REFUSAL.match(text) and not marked_answer(text):
        return False
    if stated_answer(text, task.kind):
        return True
    if task.kind == "math":
        return normal_form(text, "math", {}).sort != "words"
    return not _ONLY_A_MARKER.fullmatch(text)


class Poll:
    """Samples of an answer, grouped by meaning.

    `voters` are the answers in `clusters`. One that fails the verifier has no vote.
    """

    def __init__(self, attempts: AttemptLog) -> None:
        attempts.task = task = with_ending(attempts.task)
        self.attempts = attempts
        self.drawn = 0
        self.voters: list[Attempt] = []
        method, _, source = task.entailment.partition(":")
        self._nli = Nli(source or DEFAULT_MODEL) if method == "nli" else None
        self._judge = judge_for(task) if method in ("auto", "judge") else None
        self.clusters = Clusters(task.question, task.kind, self._entails)

    async def draw(
        self,
        count: int,
        temperature: float,
        prompt: str | None = None,
        model: Model | None = None,
        round: int | None = None,
    ) -> None:
        """By default the question is put to the task's models in turn."""
        attempts, task, before = self.attempts, self.attempts.task, len(self.attempts.answers)
        if self._nli:
            await self._nli.load()
        if task.temperature == 0:
            current_scope("Poll").run.warn_once(
                "At temperature 0 a model repeats itself, so its agreement says little."
            )

        async def sample(branch: AttemptLog, number: int) -> None:
            chosen = model or in_turn(task, number)
            await branch.answer(prompt or task.question, chosen, "sample", temperature, round=round)

        try:
            await attempts.each(sample, range(self.drawn, self.drawn + count))
        except (BudgetExhausted, ProviderError):
            await self.count(attempts.answers[before:])  # what was paid for still counts
            raise
        self.drawn += count
        await self.count(attempts.answers[before:])

    def rated(self, outcome: Outcome, cluster: Cluster) -> Outcome:
        """The outcome with the confidence in its answer, which belongs to `cluster`."""
        sizes = self.clusters.sizes
        value = confidence(sizes, len(cluster.members))
        ranked = sorted(self.clusters.found, key=lambda each: -len(each.members))
        found: dict[str, Any] = {
            "entropy": entropy(sizes),
            "clusters": [{"answer": each.answer, "votes": len(each.members)} for each in ranked],
        }
        return replace(
            outcome,
            confidence=value,
            confidence_source=None if value is None else "entropy",
            details=outcome.details | found,
        )

    async def count(self, answers: list[Attempt]) -> None:
        for each in answers:
            if (vote := vote_of(self.attempts.task, each)) is not None:
                await self.clusters.add(vote)
                self.voters.append(each)

    async def _entails(self, first: str, second: str) -> bool:
        task, judge = self.attempts.task, self._judge
        if self._nli:
            return await self._nli.entails(task.question, first, second)
        words = max(len(re.findall(r"[\u4e00-\u9fff]{1,2}|\w+", each)) for each in (first, second))
        if judge is None or (task.entailment == "auto" and words <= SHORT_WORDS):
            return False
        assert isinstance(judge.model, Model)
        try:
            asking = judge.entails(task.question, first, second)
            return bool(await self.attempts.trying(asking, judge.model, "judge"))
        except (BudgetExhausted, ProviderError) as error:
            current_scope("Poll").run.warn_once(f"Answers are no longer put to the judge. {error}")
            self._judge = None
            return False


async def with_confidence(task: Task, outcome: Outcome, samples: int) -> Outcome:
    """Rate any strategy's answer by how fresh samples scatter, and how many agree with it."""
    with AttemptLog(replace(task, tools=only_reading(task.tools))) as attempts:
        poll = Poll(attempts)
        await poll.draw(samples, temperature=1.0)
    if attempts.stop_reason:
        message = f"The confidence rests on {len(poll.voters)} samples ({attempts.stop_reason})."
        current_scope("Poll").run.warn_once(message)
    cluster = await poll.clusters.find(_essence(task, outcome.answer))
    return poll.rated(replace(outcome, history=outcome.history + attempts.history), cluster)
