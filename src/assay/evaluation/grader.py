"""What every grader is: it gives an answer a mark from 0 to 1. Its own failure is never a mark."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from assay.answers.base import Reading, Same
from assay.core.task import Attempt, TaskOptions
from assay.data.question import Question
from assay.jobs.job import Job
from assay.jobs.trial import Trial
from assay.verifiers import Judge, Preference
from assay.workspaces.changes import Changes


@dataclass(frozen=True)
class Mark:
    """An answer's grade, with no `score` if the grader failed.

    `doubt` is how much higher the score could be, for what could not be decided. If `unread`, no
    final answer was found in the reply. `fields` has the result for each field of a record.
    """

    score: float | None
    note: str = ""
    unread: bool = False
    doubt: float = 0.0
    reading: Reading | None = None
    fields: Mapping[str, Same] = field(default_factory=dict)

    @property
    def at_best(self) -> float | None:
        return None if self.score is None else self.score + self.doubt

    @property
    def firm_score(self) -> float | None:
        return None if self.doubt else self.score

    @property
    def is_wrong(self) -> bool:
        """A record is, if any field that counts is. Another partial score is not."""
        best = self.at_best
        return best is not None and (best < 1 - 1e-9 if self.fields else best == 0)


@dataclass(frozen=True)
class Submission:
    """What is graded: a reply, and what its tools did to the workspace."""

    text: str
    changes: Changes = field(default_factory=Changes)

    @classmethod
    def of(cls, trial: Trial, attempt: Attempt | None = None) -> "Submission":
        """A trial's answer, or one of its attempts."""
        return cls(attempt.text if attempt else trial.outcome.answer, trial.changes(attempt))


class Grader(ABC):
    """Marks answers to questions that have their kind filled in.

    One that has a `judge` gives an opinion, at a cost, and can also `prefer` one of two answers.
    One that is `by_field` gives the share of a record's fields that are right.
    """

    judge: Judge | None = None
    by_field = False

    def __init__(self, name: str) -> None:
        self.name = name

    def prepare(self, questions: Sequence[Question], options: TaskOptions) -> None:  # noqa: B027
        """Take note of all the questions, and of how they are answered, before any is graded."""

    def problem_with(self, question: Question) -> str | None:
        """Why this question cannot be graded."""
        return None

    def cautions(self) -> Iterable[str]:
        """What a user should know about how the gold answers were taken."""
        return ()

    def wants_final_answer(self, question: Question) -> bool:
        return False

    @abstractmethod
    async def mark(self, question: Question, answer: str) -> Mark:
        """It calls no model, unless it has a `judge`."""

    async def mark_submission(self, job: Job, question: Question, work: Submission) -> Mark:
        """Its checks and `workspace()` see the files as this work left them."""
        with job.workspace.copy(work.changes):
            return await self.mark(question, work.text)

    async def settled(self, question: Question, mark: Mark, judge: Judge) -> Mark:
        """A mark that was in doubt, as a judge decides it."""
        return mark

    async def prefer(self, question: Question, first: str, second: str) -> Preference | None:
        return None
