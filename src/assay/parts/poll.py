"""Independent samples, grouped by meaning. Both a vote and a confidence are made of them."""

import re
from dataclasses import replace

from assay.answers.choose import answer_type
from assay.confidence.clusters import Comparer
from assay.confidence.nli import DEFAULT_MODEL, Nli
from assay.core.errors import BudgetExhausted, ProviderError
from assay.core.model import Model
from assay.core.task import Attempt, Outcome, Task
from assay.kernel.scope import current_scope
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import ENDING, only_reading, shape_of
from assay.parts.count import count_for
from assay.parts.options import in_turn, judge_for

# Unless asked to, the judge compares only answers that are too long to match as text.
SHORT_WORDS = 5


def with_ending(task: Task) -> Task:
    """The task, asking for a marked answer unless it has a shape of its own."""
    free = shape_of(task) is None and not task.key
    return replace(task, solution_format=ENDING.render(task.prompts)) if free else task


class Poll:
    """Draws samples of an answer, and adds them to its `count`."""

    def __init__(self, attempts: AttemptLog, comparer: type[Comparer] = Comparer) -> None:
        attempts.task = task = with_ending(attempts.task)
        self.attempts = attempts
        self.drawn = 0
        method, _, source = task.entailment.partition(":")
        self._nli = Nli(source or DEFAULT_MODEL) if method == "nli" else None
        self._judge = judge_for(task) if method in ("auto", "judge") else None
        self.count = count_for(task, self._entails, comparer(answer_type(task)))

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

        recorded = len(attempts.history)
        try:
            await attempts.each(sample, range(self.drawn, self.drawn + count))
        except (BudgetExhausted, ProviderError):
            await self.add(attempts.answers[before:])  # what was paid for still counts
            raise
        finally:
            self.add_failures(attempts.history[recorded:], "sample")
        self.drawn += count
        await self.add(attempts.answers[before:])

    async def add(self, answers: list[Attempt]) -> None:
        for each in answers:
            await self.count.add(each)

    def add_failures(self, history: list[Attempt], action: str) -> None:
        self.count.without_a_vote += [it for it in history if it.error and it.action == action]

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
        message = (
            f"The confidence rests on {len(poll.count.voters)} samples ({attempts.stop_reason})."
        )
        current_scope("Poll").run.warn_once(message)
    return await poll.count.rated(replace(outcome, history=outcome.history + attempts.history))
