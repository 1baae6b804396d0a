"""The record that a strategy keeps as it works, so that nothing is lost when something fails."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

from assay.core.attached import files_of, joined
from assay.core.errors import (
    ITS_OWN_DOING,
    BudgetExhausted,
    ProviderError,
    RequestError,
    UsageError,
)
from assay.core.generation import Generation
from assay.core.log import logger
from assay.core.model import Model
from assay.core.prompt import Prompt, language_line
from assay.core.task import Attempt, Outcome, Task
from assay.kernel.agent import agent
from assay.kernel.flow import all_settled
from assay.kernel.scope import current_scope
from assay.parts.attempts import attempt, best_of, conclude, warn_of_side_effects
from assay.verifiers.judge import CRITERIA, Judge

T = TypeVar("T")
R = TypeVar("R")


class AttemptLog:
    """Asks a task's models on the task's terms, and keeps what they say.

        with AttemptLog(task) as attempts:
            await attempts.answer()
        return attempts.outcome()

    A request that fails gives None, and goes into the `history`. If the budget or a provider ends
    the work, the block ends there, and the outcome is the best answer so far. `answers` are the
    entries of the history that could be returned. `lost_requests` counts the failures that were
    not the model's own doing, such as timeouts.
    """

    def __init__(self, task: Task, parent: "AttemptLog | None" = None) -> None:
        self.task, self._parent = task, parent
        self.history: list[Attempt] = []
        self.answers: list[Attempt] = []
        self.asks_confidence: bool = parent.asks_confidence if parent else False
        self.failure: RequestError | None = None
        self.lost_requests = 0
        self.stop_reason: str | None = None
        self._ended_by: BudgetExhausted | ProviderError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if isinstance(error, BudgetExhausted | ProviderError):
            self._ended_by = error
            self.stop_reason = "budget" if isinstance(error, BudgetExhausted) else "provider_error"
        return error is self._ended_by

    def render(self, prompt: Prompt, **fields: object) -> str:
        """The prompt, or the user's replacement for it, with {question} and `fields` filled in."""
        task = self.task
        shared: dict[str, object] = {
            "question": task.question,
            "criteria": task.criteria or CRITERIA,
        }
        return prompt.render(task.prompts, **shared | fields)

    async def answer(
        self,
        prompt: str | None = None,
        model: Model | None = None,
        action: str = "answer",
        temperature: float | None = None,
        **place: Any,
    ) -> Attempt | None:
        """An answer, checked if there is a verifier. `place` is its `label` and `round`.

        By default the question goes to the first model. The task adds its instructions, format,
        criteria, recalled notes, tools and generation settings.
        """
        prompt, model = prompt or self.task.question, model or self.task.models[0]
        asking = attempt(self.task, model, prompt, action, temperature, rated=self.asks_confidence)
        if made := await self.trying(asking, model, action, **place):
            made = replace(made, **place)
            self.history.append(made)
            self.answers.append(made)
        return made

    async def note(
        self, prompt: str, model: Model | None = None, action: str = "note", **place: Any
    ) -> Attempt | None:
        """Text on the way to an answer, such as a critique."""
        task, model = self.task, model or self.task.models[0]
        asking = agent(
            f"{prompt}\n{language_line(task.question)}",
            model=model,
            label=action,
            **task.given(Generation),
        )
        if (text := await self.trying(asking, model, action, **place)) is None:
            return None
        self.history.append(Attempt(model=model.name, text=text.strip(), action=action, **place))
        return self.history[-1]

    async def graded(self, answer: Attempt, judge: Judge) -> Attempt:
        """The answer with the judge's score and critique, or as it was if the judge failed."""
        assert isinstance(judge.model, Model)
        for twin in self.answers:
            if twin.text == answer.text and twin.score is not None and not self.task.scorer:
                return self.amend(answer, score=twin.score, critique=twin.critique)
        grading = judge.score(self.task.question, answer.text)
        place = {"label": answer.label, "round": answer.round}
        if grade := await self.trying(grading, judge.model, "judge", **place):
            return self.amend(answer, score=grade.score, critique=grade.critique)
        return answer

    @property
    def unjudged(self) -> bool:
        """Whether the judge has failed, and no answer has a score."""
        failed = any(each.action == "judge" for each in self.history)
        return failed and all(each.score is None for each in self.answers)

    def with_answer(self, answer: Attempt) -> Attempt:
        """Put an answer on record that was made of others, unless it is there."""
        if not any(each is answer for each in self.answers):
            self.history.append(answer)
            self.answers.append(answer)
        return answer

    def amend(self, answer: Attempt, **changes: Any) -> Attempt:
        amended = replace(answer, **changes)
        for entries in (self.history, self.answers):
            entries[:] = [amended if each is answer else each for each in entries]
        if self._parent:
            self._parent.amend(answer, **changes)
        return amended

    async def trying(self, work: Awaitable[R], model: Model, action: str, **place: Any) -> R | None:
        """The result of a model's work, or None with its failure on record."""
        try:
            if not self.task.files:
                return await work
            scope = current_scope("AttemptLog")  # a strategy may have added files to its task
            with scope.nested(files=joined(scope.files, files_of(self.task.files))):
                return await work
        except (RequestError, ProviderError) as error:
            text = error.text if isinstance(error, RequestError) else ""
            entry = Attempt(model=model.name, text=text, action=action, error=str(error), **place)
            self.history.append(entry)
            if isinstance(error, ProviderError):
                raise
            logger.warning("A step (%s) failed: %s", action, error)
            self.failure = error
            self.lost_requests += not isinstance(error, ITS_OWN_DOING)
            return None

    async def each(
        self, work: Callable[["AttemptLog", T], Awaitable[R | None]], items: Iterable[T]
    ) -> list[R | None]:
        """Do `work(attempts, item)` for all items at once. Records join in the items' order."""
        branches = [(AttemptLog(self.task, self), item) for item in items]
        scope = current_scope("AttemptLog")
        if len(branches) > 1:
            warn_of_side_effects(self.task)
        try:
            return await all_settled(scope, [partial(work, *branch) for branch in branches])
        finally:
            for branch, _ in branches:
                self.history += branch.history
                self.answers += branch.answers
                self.failure = branch.failure or self.failure
                self.lost_requests += branch.lost_requests

    def outcome(self, best: Attempt | None = None, **details: Any) -> Outcome:
        """`best` is by default the best checked, then the best scored. With no answer, raises."""
        if not self.answers:
            error = self._ended_by or self.failure
            raise error or UsageError("A strategy has no outcome until it has made an answer.")
        if self._ended_by:
            logger.warning("%s", self._ended_by)
        found = conclude(self.task, self.history, self.stop_reason, best or best_of(self.answers))
        return replace(found, details=details)
