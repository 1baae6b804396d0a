"""`AnswerType`, which votes, policies, feedback and graders all read answers with.

Unread is better than misread, so both reading and comparing can say that they do not know.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

# Whether two answers are the same. None: it cannot be told.
Same = bool | None

# It goes up when replies are read differently, which puts stored votes and promises in doubt.
READER_VERSION = 2


@dataclass(frozen=True)
class Reading:
    """What a reply gives as its answer.

    `found` is "value" if it states one, "nothing" if it plainly gives none (it refuses, or is
    empty), and "unsure" if it may hold one that cannot be picked out. `text` is the part of the
    reply that was read, as it was written. `short` is the tidied form for `Outcome.short_answer`.
    What `value` holds is the type's own affair.
    """

    found: Literal["value", "nothing", "unsure"]
    text: str = ""
    short: str | None = None
    value: Any = None

    @property
    def identity(self) -> Hashable:
        """Readings with equal identities are the same answer."""
        return (self.found, self.value if self.found == "value" else " ".join(self.text.split()))


@dataclass(frozen=True)
class Graded:
    """A reply held against a gold answer. `fields` has the result for each field of a record."""

    right: Same
    reading: Reading
    fields: dict[str, Same] = field(default_factory=dict)


class AnswerType(ABC):
    """One sort of answer, such as a number, a label or a record."""

    def heading(self, prompts: Mapping[str, str]) -> str:
        """What the model is told of it, before anything that differs from question to question."""
        return ""

    @abstractmethod
    def read(self, reply: str) -> Reading:
        """It never depends on a gold answer."""

    async def ballot(self, reply: str) -> Reading | None:
        """The reading that a reply votes with, or None if it has no vote."""
        reading = self.read(reply)
        return None if reading.found == "nothing" else reading

    def value_of(self, reply: str) -> Any:
        """For `Outcome.value`."""
        return None

    @abstractmethod
    async def same(self, first: Reading, second: Reading) -> Same:
        """For votes. It is symmetric, and readings that are equal are the same."""

    def problem_with(self, gold: str) -> str | None:
        """Why nothing can be graded against this gold answer."""
        return None

    @abstractmethod
    async def grade(self, reply: str, gold: str) -> Graded:
        """A gold answer can say what sort of value to look for, but never which one."""
