"""An answered question as it is journaled, so that it can be learned from once it is verified.

This is a stored format.
"""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from assay.confidence.normal_form import agree, reply_form
from assay.core.condense import condense
from assay.core.short_answer import short_answer, stated_answer
from assay.core.task import Kind, Outcome, Task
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
            answer=kept(outcome.answer),
            confidence=outcome.confidence,
            tries=tries,
            lessons=list(recalled.lessons),
            withheld=recalled.withheld,
            policy=outcome.details.get("policy"),
            answered=outcome.status in ("verified", "answered"),
        )

    def same(self, first: str, second: str) -> bool:
        one, other = (reply_form(self.question, self.kind, text) for text in (first, second))
        return agree(one, other)

    def contradicts(self, right: str) -> bool:
        """Whether an answer that does not match `right` is surely not just worded otherwise."""
        form = reply_form(self.question, self.kind, self.answer)
        if form.sort != "words":
            return self.kind != "code"
        stated = stated_answer(self.answer, self.kind)
        return bool(stated) and not set(terms.words(form.key)) & set(terms.words(right))

    def was_right(self, tried: Try, label: Label) -> bool | None:
        """None: nothing that was verified says."""
        if self.same(tried.text, self.answer):
            return label.correct
        if label.right and self.same(tried.text, label.right):
            return True
        # Only a short answer is wrong merely because it differs from the right one.
        differs = (label.right or label.correct) and short_answer(tried.text, self.kind)
        return (
            False if tried.passed is None and differs and self.kind != "general" else tried.passed
        )

    def mistake(self, label: Label) -> tuple[Try, str] | None:
        """A wrong answer and its verified fix, if both are known."""
        if not label.correct:
            return (Try(text=self.answer), label.right) if label.right else None
        wrong = (each for each in self.tries if self.was_right(each, label) is False)
        return next(((each, self.answer) for each in wrong), None)


def kept(text: str) -> str:
    return condense(text, KEPT_CHARS)
