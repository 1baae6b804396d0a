"""The graders that can be named: the built-in ones, a user's function, and a judge."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, SupportsFloat

from assay.core.errors import AssayError, RequestError, UsageError
from assay.core.functions import FUNCTION, function_in
from assay.core.keys import masked
from assay.core.registry import Registry
from assay.core.task import TaskOptions
from assay.data.gold import gold_text
from assay.data.question import Question
from assay.evaluation.gold import FIELDS, NAMES, GoldGrader
from assay.evaluation.grader import Grader, Mark
from assay.kernel.flow import resolved
from assay.verifiers import Judge, Preference

REFERENCE = "{question}\n\nA reference answer, which the writers did not see:\n{answer}"

GraderChoice = str | Judge | Callable[[str, Question], Any]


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
    gold = gold_text(question.answer)
    return REFERENCE.format(question=question.question, answer=gold) if gold else question.question


GraderSpec = Callable[[str, Judge], Grader]  # from the name as it was written, and the run's judge


def _plain(make: Callable[[str], Grader]) -> GraderSpec:
    def spec(text: str, judge: Judge) -> Grader:
        if ":" in text and not text.startswith(f"{FIELDS}:"):
            raise UsageError(f"There is no grader {text!r}. Only judge takes a model.")
        return make(text)

    return spec


def _plugged_in(grade: Any) -> GraderSpec:
    """An entry point names a function of the answer and the question."""
    _FunctionGrader(grade)
    return _plain(partial(_FunctionGrader, grade))


def _judging(text: str, judge: Judge) -> Grader:
    return JudgeGrader(replace(judge, model=text.partition(":")[2] or judge.model))


_BUILT_IN = {**dict.fromkeys(NAMES, _plain(GoldGrader)), "judge": _judging}
GRADERS = Registry("assay.graders", _BUILT_IN, _plugged_in)


def choose_grader(
    choice: GraderChoice, questions: list[Question], options: TaskOptions, judge: Judge
) -> Grader:
    grader = _named(choice, questions, judge)
    grader.prepare(questions, options)
    return grader


def _named(choice: GraderChoice, questions: list[Question], judge: Judge) -> Grader:
    """`auto` means the `judge` only if no question has a hidden check or an answer."""
    if isinstance(choice, Judge):
        return JudgeGrader(replace(choice, model=choice.model or judge.model))
    if callable(choice):
        return _FunctionGrader(choice)
    if found := FUNCTION.fullmatch(str(choice)):
        return _FunctionGrader(function_in(found[1], found[2]))
    if choice == "auto" and not any(gold_text(it.answer) or it.hidden_check for it in questions):
        return JudgeGrader(judge)
    if (name := str(choice).partition(":")[0]) not in GRADERS:
        raise UsageError(
            f"There is no grader {choice!r}. Choose from {', '.join(GRADERS)}, judge:MODEL, or "
            "give a function."
        )
    return GRADERS[name](choice, judge)
