"""An answered question as it is journaled, so that it can be learned from once it is verified.

This is a stored format.
"""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from assay.answers.base import AnswerType, Same
from assay.answers.choose import type_for
from assay.answers.names import may_be_one_name
from assay.answers.short import ShortAnswer, sort_of
from assay.core.condense import condense
from assay.core.errors import UsageError
from assay.core.task import Kind, Outcome, Task, TaskOptions
from assay.memory import terms

KEPT_CHARS = 4000


class Try(BaseModel):
    """An answer. `advisers` are the experts whose views led to it, with their tokens."""

    text: str
    passed: bool | None = None
    feedback: str = ""
    advisers: dict[str, int] = {}


@dataclass(frozen=True)
class Label:
    """A case's verified result: whether its answer was `correct`, and the `right` one if given."""

    correct: bool
    right: str | None = None


class Case(BaseModel):
    """An answered question, kept to learn from.

    `lessons` were in the prompt. `withheld`: some were relevant, and were left out on trial.
    `policy` is what a policy said of the answer. `answered` is false if it abstained or failed.
    `typed` has the options `labels`, `schema` and `free_text`, and `key` if there was one.
    `files` has the digests of those that went with the question. If a `template` worded it,
    `own_text` is the rest.
    """

    version: Literal[1] = 1
    key: str
    question: str
    kind: Kind
    strategy: str
    namespace: str | None
    answer: str
    confidence: float | None
    tries: list[Try]
    lessons: list[str]
    withheld: bool
    policy: dict[str, Any] | None = None
    answered: bool = True
    typed: dict[str, Any] = {}
    files: tuple[str, ...] = ()
    template: str = ""
    own_text: str = ""

    @classmethod
    def of(cls, key: str, task: Task, strategy: str, outcome: Outcome) -> "Case":
        """The outcome's `details` are read as the built-in strategies write them."""
        rounds, chosen = outcome.details.get("rounds"), outcome.details.get("auto")
        tries = [
            Try(
                text=kept(each["answer"]),
                **{n: each[n] for n in ("passed", "feedback", "advisers")},
            )
            for each in (rounds if isinstance(rounds, list) else [])
        ] or [
            Try(text=kept(each.text), passed=False, feedback=each.verdict.feedback)
            for each in outcome.history
            if each.verdict is not None and each.verdict.passed is False
        ][:1]
        recalled = task.recalled
        return cls(
            key=key,
            question=kept(task.question),
            kind=task.kind,
            strategy=chosen["strategy"] if chosen else strategy,
            namespace=recalled.namespace,
            answer=outcome.answer if task.schema else kept(outcome.answer),
            confidence=outcome.confidence,
            tries=tries,
            lessons=list(recalled.lessons),
            withheld=recalled.withheld,
            policy=outcome.details.get("policy"),
            answered=outcome.status in ("verified", "answered"),
            typed=typed_options(task),
            template=task._own.template,
            own_text=kept(task._own.text) if task._own.template else "",
        )

    @property
    def answer_type(self) -> AnswerType:
        """A key is not stored, so without it."""
        options = {name: it for name, it in self.typed.items() if name != "key"}
        return type_for(TaskOptions.of(kind=self.kind, **options), self.question)

    def same(self, first: str, second: str) -> bool:
        """Whether two replies plainly give one answer."""
        answers = self.answer_type
        one, other = answers.read(first), answers.read(second)
        if one.identity == other.identity:
            return True
        return isinstance(answers, ShortAnswer) and answers.plainly_same(one, other) is True

    async def agrees_with(self, right: str) -> Same:
        """Whether its answer is the one that a person gave. None: it may be, in other words."""
        answers = self.answer_type
        if why := answers.problem_with(right):
            raise UsageError(why)
        graded = await answers.grade(self.answer, right)
        if not graded.right and (self.typed.get("key") or self.kind == "code"):
            return None
        if graded.right is None and graded.reading.short and sort_of(graded.reading) == "words":
            shared = set(terms.words(graded.reading.short)) & set(terms.words(right))
            return None if shared or may_be_one_name(graded.reading.short, right) else False
        return graded.right

    def was_right(self, tried: Try, label: Label) -> bool | None:
        """None: nothing that was verified says."""
        if self.same(tried.text, self.answer):
            return label.correct
        if label.right and self.same(tried.text, label.right):
            return True
        # Only a short answer is wrong merely because it differs from the right one.
        is_short = self.answer_type.read(tried.text).short and not self.typed.get("key")
        differs = (label.right or label.correct) and is_short
        return (
            False if tried.passed is None and differs and self.kind != "general" else tried.passed
        )

    def mistake(self, label: Label) -> tuple[Try, str] | None:
        """A wrong answer and its verified fix, if both are known."""
        if not label.correct:
            return (Try(text=self.answer), label.right) if label.right else None
        wrong = (each for each in self.tries if self.was_right(each, label) is False)
        return next(((each, self.answer) for each in wrong), None)


def typed_options(task: TaskOptions) -> dict[str, Any]:
    options = {
        "labels": task.labels and task.labels.as_data(),
        "schema": task.schema and task.schema.json_schema,
        "free_text": list(task.free_text),
        "key": task.key is not None,
    }
    return {name: value for name, value in options.items() if value}


def kept(text: str) -> str:
    return condense(text, KEPT_CHARS)
