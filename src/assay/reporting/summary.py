"""What a job's page shows of a report. This is a stored format: add only fields with defaults."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

from assay.reporting.table import Table

T = TypeVar("T")

VERSION = 1


@dataclass(frozen=True, kw_only=True)
class ArmScore:
    """An arm's point in a history. It has no `score` if its report shows none."""

    name: str
    models: list[str]
    n: int
    errors: int
    score: float | None
    interval: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class TaggedScores:
    """A tagged comparison, as a history plots it.

    Two can be compared if they have the same digests of their `questions` and their `grading`.
    `file` and `some_rows`, the lowest keys of its rows, tell which others are about the same data.
    """

    tag: str
    file: str | None
    some_rows: list[str]
    questions: str
    grading: str
    arms: list[ArmScore]


@dataclass(frozen=True, kw_only=True)
class ReportSummary:
    """A report's conclusion and its main figures.

    `status` is a word or two, if it has one. `facts` are labelled lines, and `models` has those of
    each name in the tables' first column. `policy` is the id of the one that a tuning certified.
    """

    version: int = VERSION
    status: str = ""
    conclusions: list[str]
    stopped: str | None = None
    facts: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    models: dict[str, list[str]] = field(default_factory=dict)
    tagged: TaggedScores | None = None
    policy: str | None = None

    @classmethod
    def of(cls, stored: dict[str, Any] | None) -> "ReportSummary | None":
        """The reverse of `asdict`. None if there is none, or a later release wrote it."""
        if stored is None or stored["version"] > VERSION:
            return None
        tables = [_made(Table, each) for each in stored["tables"]]
        if tagged := stored["tagged"]:
            arms = [_made(ArmScore, each) for each in tagged["arms"]]
            tagged = _made(TaggedScores, tagged | {"arms": arms})
        return _made(cls, stored | {"tables": tables, "tagged": tagged})


def _made(kind: type[T], stored: dict[str, Any]) -> T:
    """Keys that a later release added are passed over."""
    return kind(**{name: it for name, it in stored.items() if name in kind.__annotations__})
