"""Graders give an answer a mark from 0 to 1. A grader's own failure is never a mark."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, SupportsFloat

from assay.core.errors import AssayError, RequestError, UsageError
from assay.core.keys import masked
from assay.core.model import Model
from assay.data.question import Question
from assay.evaluation.gold import MATCHERS, GoldCase
from assay.kernel.flow import resolved
from assay.verifiers import Judge, Preference, function

NAMES = (*MATCHERS, "tests", "judge")
REFERENCE = "{question}\n\nA reference answer, which the writers did not see:\n{answer}"

GraderChoice = str | Judge | Callable[[str, Question], Any]


@dataclass(frozen=True)
class Mark:
    """No `score`: the grader failed. `unread`: the reply has no final answer, so it scores 0."""

    score: float | None
    note: str = ""
    unread: bool = False


class Grader:
    """By the hidden check or the gold answer. Questions have their kind filled in."""

    def __init__(self, name: str) -> None:
        self.name = name

    def problem_with(self, question: Question) -> str | None:
        """Why this question cannot be graded."""
        if self._checks(question):
            return None if question.hidden_check else "There are no hidden_tests."
        if not question.answer:
            return "There is no answer to grade against: it is missing, or a formula with no value."
        matcher = MATCHERS[self.name]
        if not matcher.suits(self._case(question)):
            return f"The answer {question.answer[:40]!r} should be {matcher.needs}."
        return None

    def wants_final_answer(self, question: Question) -> bool:
        return self.name in MATCHERS and not self._checks(question)

    async def mark(self, question: Question, answer: str) -> Mark:
        if self._checks(question) and question.hidden_check:
            verdict = await function(question.hidden_check)(answer)
            return Mark(None if verdict.passed is None else float(verdict.passed), verdict.feedback)
        right = await MATCHERS[self.name].match(self._case(question), answer)
        return (
            Mark(0.0, "No final answer was found.", True) if right is None else Mark(float(right))
        )

    def _checks(self, question: Question) -> bool:
        return self.name == "tests" or (self.name == "auto" and question.hidden_check is not None)

    def _case(self, question: Question) -> GoldCase:
        return GoldCase.of(question.question, question.kind or "general", question.answer or "")


class _FunctionGrader(Grader):
    def __init__(self, grade: Callable[[str, Question], Any]) -> None:
        try:
            inspect.signature(grade).bind("", None)
        except (TypeError, ValueError):
            raise UsageError(
                "A grader is a function of two arguments: (answer, question)."
            ) from None
        super().__init__(getattr(grade, "__name__", "function"))
        self._grade = grade

    def problem_with(self, question: Question) -> None:
        return None

    def wants_final_answer(self, question: Question) -> bool:
        return False

    async def mark(self, question: Question, answer: str) -> Mark:
        try:
            result = await resolved(await asyncio.to_thread(self._call, answer, question))
        except Exception as error:
            if isinstance(error, AssayError) and not isinstance(error, RequestError):
                raise
            return Mark(None, masked(f"{type(error).__name__}: {error}"))
        score, note = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
        if not isinstance(score, SupportsFloat) or not 0 <= float(score) <= 1:
            raise UsageError(
                f"The grader {self.name} returned {score!r:.50}. "
                "Return True, False, a number from 0 to 1, or (number, note)."
            )
        return Mark(float(score), masked(str(note)))

    def _call(self, answer: str, question: Question) -> Any:
        try:
            return self._grade(answer, question)
        except StopIteration as error:  # a future cannot carry this one
            raise RuntimeError("StopIteration") from error


class JudgeGrader(Grader):
    """It sees the gold answer as a reference, if there is one."""

    def __init__(self, judge: Judge) -> None:
        super().__init__("judge")
        self.judge = judge

    def problem_with(self, question: Question) -> None:
        return None

    async def mark(self, question: Question, answer: str) -> Mark:
        try:
            grade = await self._for(question).score(_put(question), answer)
        except RequestError as error:
            return Mark(None, str(error))
        return Mark(grade.score / 10, grade.critique)

    async def prefer(self, question: Question, first: str, second: str) -> Preference | None:
        """None if either order failed."""
        if first == second:
            return Preference("tie", False)
        try:
            return await self._for(question).compare(_put(question), first, second)
        except RequestError:
            return None

    def _for(self, question: Question) -> Judge:
        return replace(self.judge, criteria=question.criteria or self.judge.criteria)


def _put(question: Question) -> str:
    return REFERENCE.format_map(vars(question)) if question.answer else question.question


def choose_grader(choice: GraderChoice, questions: list[Question], judge: Judge) -> Grader:
    """`auto` means the `judge` only if no question has a hidden check or an answer."""
    if isinstance(choice, Judge):
        return JudgeGrader(replace(choice, model=choice.model or judge.model))
    if callable(choice):
        return _FunctionGrader(choice)
    name, _, model = str(choice).partition(":")
    if name not in NAMES or (model and name != "judge"):
        raise UsageError(
            f"There is no grader {choice!r}. Choose from {', '.join(NAMES)}, judge:MODEL, or give "
            "a function."
        )
    ungraded = not any(each.answer or each.hidden_check for each in questions)
    if name == "judge" or (name == "auto" and ungraded):
        chosen: str | Model | None = model or judge.model
        return JudgeGrader(replace(judge, model=chosen))
    return Grader(name)
