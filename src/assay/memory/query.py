"""What memory is asked for."""

from collections.abc import Callable
from dataclasses import dataclass

from assay.memory.case import kept
from assay.memory.sameness import is_duplicate


@dataclass(frozen=True, kw_only=True)
class Query:
    """A question, as memory is searched for it.

    `text` is the `question` without its `template`, and `files` has the digests of its files.
    `answer_for` gives an example's answer as this task would, or None if it is another task's. If
    `is_typed`, only a fitting answer has one. A question `under_test` is not shown
    what has its own answer.
    """

    question: str
    text: str
    template: str
    files: tuple[str, ...]
    examples: int
    answer_for: Callable[[str], str | None]
    is_typed: bool
    under_test: bool

    def is_given_away_by(self, *texts: str) -> bool:
        own = {kept(self.text), kept(self.question)}
        return self.under_test and any(is_duplicate(it, other) for it in own for other in texts)
