"""Which of the data's columns were read, which were left unused, and which are missing."""

from collections import Counter
from dataclasses import dataclass, field
from difflib import get_close_matches

from assay.core.describe import count
from assay.core.errors import UsageError
from assay.core.template import column_name
from assay.data import random_sample
from assay.data.cells import RowReader
from assay.data.choices import GoldForm
from assay.data.layout import Layout
from assay.data.row import Row, column_of

MAX_COLUMNS = 5000  # that are told apart; rows of JSON can each bring new ones
_LISTED = 30


@dataclass
class ColumnUse:
    """What a pass over the rows found. `absent` counts the rows that lack a wanted column."""

    layout: Layout
    rows: int = 0
    headings: dict[str, str] = field(default_factory=dict)  # by column name
    used: set[str] = field(default_factory=set)
    filled: set[str] = field(default_factory=set)
    absent: Counter[str] = field(default_factory=Counter)
    passed_over: set[str] = field(default_factory=set)
    additions: set[str] = field(default_factory=set)
    gold_forms: dict[GoldForm | None, str] = field(default_factory=dict)  # a row with each
    has_answer_column: bool = False

    def add(self, row: Row, reader: RowReader) -> None:
        if row.problem:
            return
        self.rows += 1
        if len(self.headings) < MAX_COLUMNS and not row.cells.keys() <= self.headings.keys():
            written = {column_name(name): str(name).strip() for name, _ in row.original}
            self.headings |= {name: written.get(name, name) for name in row.cells}
        self.used |= reader.used
        self.filled |= reader.filled
        self.passed_over |= reader.passed_over if len(self.passed_over) < MAX_COLUMNS else set()
        self.additions |= reader.additions
        self.gold_forms.setdefault(reader.gold_form, row.where)
        self.absent.update(reader.absent)
        self.has_answer_column |= reader.has_answer_column

    def lacks_a_whole_column(self) -> bool:
        return any(column_of(self.headings, each) not in self.headings for each in self.absent)

    def require_all(self, title: str) -> None:
        """Refuse what only all the rows can show, such as a wanted column that none has."""
        for name in sorted(name for name, rows in self.absent.items() if rows == self.rows):
            near = get_close_matches(name, self.headings, 1)
            has = f"It has {_listed(list(self.headings))}."
            has += f" Is it {near[0]}?" if near else ""
            if name in self.layout.shown:
                raise UsageError(
                    f"The prompt shows {{{name}}}, and {title} has no column {name!r}. {has} "
                    f"For braces that are text, double them: {{{{{name}}}}}."
                )
            raise UsageError(f"{title} has no column {name!r}. {has}")
        if {"either", "text"} <= self.gold_forms.keys():
            raise UsageError(
                f"{self.gold_forms['either']}: The answer is one choice's letter and another's "
                "text, and other rows give the text. Give every answer as its letter."
            )
        for each in self.layout.templates if self.rows else ():
            for name in sorted((each.doubled & self.headings.keys()) - {*each.columns}):
                raise UsageError(
                    f"In a prompt, {{{{{name}}}}} is the text {{{name}}}. To show that column, "
                    f"write {{{name}}}."
                )

    @property
    def unused(self) -> list[str]:
        """The headings of the columns that nothing reads, and then such nested fields."""

        def is_read(path: str) -> bool:
            return any(
                f"{it}.".startswith(f"{path}.") or path.startswith(f"{it}.") for it in self.used
            )

        others = {name: it for name, it in self.headings.items() if name != random_sample.COLUMN}
        headings = [heading for name, heading in others.items() if not is_read(name)]
        return [*headings, *(each for each in sorted(self.passed_over) if not is_read(each))]

    def notes(self) -> list[str]:
        empty = [
            f"{{{name}}} is empty in every row. If it holds formulas, open and save the file in a "
            "spreadsheet program."
            for name in self.layout.shown
            if self.filled and name not in self.filled
        ]
        return empty + [
            f"{count(rows, 'row')} of {self.rows:,} without {name}: there, {{{name}}} is empty."
            for name, rows in self.absent.items()
            if name in self.layout.shown
        ]


def _listed(names: list[str]) -> str:
    return ", ".join([*names[:_LISTED], *["..."] * (len(names) > _LISTED)])
