"""Graders give an answer a mark from 0 to 1. A grader's own failure is never a mark."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, SupportsFloat

from assay.core.errors import AssayError, RequestError, UsageError
from assay.core.functions import FUNCTION, function_in
from assay.core.keys import masked
from assay.core.registry import Registry
from assay.data.question import Question
from assay.evaluation.gold import MATCHERS, GoldCase
from assay.kernel.flow import resolved
from assay.verifiers import Judge, Preference, function

REFERENCE = "{question}\n\nA reference answer, which the writers did not see:\n{answer}"

GraderChoice = str | Judge | Callable[[str, Question], Any]


@dataclass(frozen=True)
class Mark:
    """An answer's grade, with no `score` if the grader failed.

    If `unread`, the reply has no final answer, so it scores 0.
    """

    score: float | None
    note: str = ""
    unread: bool = False


class Grader:
    """Grades by the hidden check or the gold answer. Questions have their kind filled in.

    One that has a `judge` gives an opinion, at a cost, and can also `prefer` one of two answers.
    """

    judge: Judge | None = None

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

    async def prefer(self, question: Question, first: str, second: str) -> Preference | None:
        return None

    def _checks(self, question: Question) -> bool:
        return self.name == "tests" or (self.name == "auto" and question.hidden_check is not None)

    def _case(self, question: Question) -> GoldCase:
        return GoldCase.of(question.question, question.kind or "general", question.answer or "")


class _FunctionGrader(Grader):
    """Grades by a user's function of the answer and the question."""

    def __init__(self, grade: Callable[[str, Question], Any], name: str = "") -> None:
        try:
            inspect.signature(grade).bind("", None)
        except (TypeError, ValueError):
            raise UsageError(
                "A grader is a function of two arguments: (answer, question)."
            ) from None
        name = name or str(getattr(grade, "__name__", "function"))
        super().__init__(name + " (own)" * (name in _BUILT_IN))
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
    """Grades by a judge, which sees the gold answer as a reference if there is one."""

    judge: Judge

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


GraderSpec = Callable[[str, Judge], Grader]  # from the name as it was written, and the run's judge


def _plain(make: Callable[[str], Grader]) -> GraderSpec:
    def spec(text: str, judge: Judge) -> Grader:
        if ":" in text:
            raise UsageError(f"There is no grader {text!r}. Only judge takes a model.")
        return make(text)

    return spec


def _plugged_in(grade: Any) -> GraderSpec:
    """An entry point names a function of the answer and the question."""
    _FunctionGrader(grade)
    return _plain(partial(_FunctionGrader, grade))


def _judging(text: str, judge: Judge) -> Grader:
    return JudgeGrader(replace(judge, model=text.partition(":")[2] or judge.model))


_BUILT_IN = {**dict.fromkeys([*MATCHERS, "tests"], _plain(Grader)), "judge": _judging}
GRADERS = Registry("assay.graders", _BUILT_IN, _plugged_in)


def choose_grader(choice: GraderChoice, questions: list[Question], judge: Judge) -> Grader:
    """`auto` means the `judge` only if no question has a hidden check or an answer."""
    if isinstance(choice, Judge):
        return JudgeGrader(replace(choice, model=choice.model or judge.model))
    if callable(choice):
        return _FunctionGrader(choice)
    if found := FUNCTION.fullmatch(str(choice)):
        return _FunctionGrader(function_in(found[1], found[2]))
    if choice == "auto" and not any(each.answer or each.hidden_check for each in questions):
        return JudgeGrader(judge)
    if (name := str(choice).partition(":")[0]) not in GRADERS:
        raise UsageError(
            f"There is no grader {choice!r}. Choose from {', '.join(GRADERS)}, judge:MODEL, or "
            "give a function."
        )
    return GRADERS[name](choice, judge)
