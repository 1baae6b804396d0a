"""`Layout`: how to read rows as questions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from assay.core.errors import UsageError
from assay.core.template import Template, column_name
from assay.data import names
from assay.data.numbers import DecimalMark
from assay.verifiers import Sandbox

COLUMNS = (
    *("question", "answer", "id", "type", "criteria", "choices", "tests", "hidden_tests"),
    *("context", "files"),
)

_IN_A_TABLE = [each for each in names.QUESTIONS if "." not in each]


@dataclass(frozen=True)
class Layout:
    """How to read rows as questions.

    `columns` maps our names to the file's; an empty one is ignored. If `graded`, the gold is read,
    and a column that holds the `labels` is not passed over. Each of the `templates` is one way to
    ask the question.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    decimal: DecimalMark | None = None
    graded: bool = True
    sandbox: Sandbox | None = None
    first_choice: int | None = None
    templates: tuple[Template, ...] = ()
    labels: Collection[str] = ()
    about_files: str = ""  # what is asked of a row that has files and no question

    def __post_init__(self) -> None:
        if not isinstance(self.columns, Mapping):
            raise UsageError('columns is a dict, as in {"question": "text", "answer": "label"}.')
        for name in self.columns:
            if name not in COLUMNS:
                raise UsageError(f"There is no column {name!r} to map. Use {', '.join(COLUMNS)}.")
        if self.decimal not in (None, "point", "comma"):
            raise UsageError(f"decimal is point or comma, not {self.decimal!r}.")
        if self.first_choice not in (None, 0, 1):
            raise UsageError(f"first_choice is 0 or 1, not {self.first_choice!r}.")
        parts = {ours: theirs for ours, theirs in self.mapped.items() if ours != "id"}
        if self.graded and "answer" not in self.columns:
            parts["answer"] = "answer"
        for theirs in parts.values():
            if len(both := [ours for ours in parts if parts[ours] == theirs]) > 1:
                raise UsageError(
                    f"The column {theirs} is mapped twice, as {both[0]} and as {both[1]}. "
                    f"Map one of them to another column, or to none with --column {both[1]}=."
                )

    def name_of(self, column: str) -> str:
        return self.mapped.get(column, "" if column in self.columns else column)

    @cached_property
    def mapped(self) -> dict[str, str]:
        found = {ours: column_name(theirs or "") for ours, theirs in self.columns.items()}
        return {ours: theirs for ours, theirs in found.items() if theirs}

    @cached_property
    def taken(self) -> set[str]:
        """The columns that were mapped to a part, and so play no other."""
        return {theirs for ours, theirs in self.mapped.items() if ours != "id"}

    @cached_property
    def shown(self) -> tuple[str, ...]:
        """The columns that the templates name."""
        return tuple(dict.fromkeys(name for each in self.templates for name in each.columns))

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """The names that mark a table's header."""
        known = [self.mapped["question"]] if "question" in self.mapped else _IN_A_TABLE
        asked = tuple(sorted(known, key=lambda name: name != "question"))
        if not self.templates:
            return (*asked, *filter(None, [self.about_files and self.mapped.get("files")]))
        more = asked if "question" in self.shown else ()
        return (*self.shown, *more, *self.mapped.values()) or asked

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset([*map(self.name_of, COLUMNS), *names.ANSWERS, *names.CHOICES])
