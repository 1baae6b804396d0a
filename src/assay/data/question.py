"""A question with what is known about its answer."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from assay.core.attached import contents_of
from assay.core.digest import digest_of
from assay.core.own_text import OwnText
from assay.core.task import Kind
from assay.core.template import Template
from assay.data.gold import Gold


@dataclass(frozen=True, slots=True)
class RowDetails:
    """The row that a question was read from, which has that `number` in its data.

    `cells` are by column name, and `original` has headings and values as they were written. Under
    templates, `shown` has the text of each column that they name, and `wordings` their questions.
    `passages` are the columns of source material. `own` is all that `as_asked` keeps.
    """

    cells: Mapping[str, Any] = field(default_factory=dict)
    original: Sequence[tuple[object, Any]] = ()
    shown: Mapping[str, str] = field(default_factory=dict)
    wordings: tuple[str, ...] = ()
    number: int = 0
    gold_column: str | None = None
    templates: tuple[Template, ...] = ()
    passages: Mapping[str, str] = field(default_factory=dict)
    own: OwnText | None = None


@dataclass(frozen=True)
class Question:
    """A question, with what is known about its answer.

    A strategy sees `question`, `files`, `kind`, `criteria`, `verifier` and `tools`, and nothing
    else. It is graded by `hidden_check`, which is a verifier that it never sees, or else against
    the gold `answer`: a text, a record, or a list of accepted answers. `where` names its place in
    a file.
    """

    question: str
    answer: Gold | None = None
    id: str | int | None = field(default=None, kw_only=True)
    kind: Kind | None = field(default=None, kw_only=True)
    criteria: str | None = field(default=None, kw_only=True)
    verifier: Callable[[str], Any] | None = field(default=None, kw_only=True)
    tools: Sequence[Callable[..., Any]] = field(default=(), kw_only=True)
    hidden_check: Callable[[str], Any] | None = field(default=None, kw_only=True)
    files: Sequence[str | os.PathLike[str]] = field(default=(), kw_only=True)
    where: str = field(default="", kw_only=True, compare=False)
    _row: RowDetails = field(default=RowDetails(), kw_only=True, compare=False, repr=False)

    @property
    def cells(self) -> Mapping[str, Any]:
        """The row that it was read from, by heading, in lower case and with `_` for spaces."""
        return self._row.cells


@dataclass(frozen=True)
class BadRow:
    """A row that cannot be asked. `problem` names the file, the row and the cause."""

    problem: str
    id: str | int | None = None
    question: str = ""
    original: Sequence[tuple[object, Any]] = ()
    number: int = 0


def content_of(question: Question, by_name: bool = False) -> str:
    """What a row asks, whichever template words it. Rows that repeat one another have the same.

    Files count by what they hold, or else `by_name`, which reads none of them.
    """
    row = question._row
    if not row.wordings and not question.files:
        return question.question
    own = sorted(row.shown.items()) if row.wordings else question.question
    return digest_of(own, _names_of(question.files) if by_name else contents_of(question.files))


def worded_by(question: Question, template: int) -> Question:
    """In the words of the template with that place among the data's."""
    wordings = question._row.wordings
    return replace(question, question=wordings[template]) if template and wordings else question


def as_asked(question: Question, template: int = 0) -> Question:
    """The same without the rest of its row, which no answer may depend on."""
    worded = worded_by(question, template)
    return replace(worded, _row=RowDetails(own=own_text(worded)))


def own_text(question: Question) -> OwnText:
    row, text = question._row, question.question
    if text in row.wordings:
        return OwnText.under(row.templates[row.wordings.index(text)], row.shown, row.passages)
    return row.own or OwnText(
        text, passages={n: it for n, it in row.passages.items() if it in text}
    )


def _names_of(files: Any) -> list[str]:
    """Without their folders, so that a job is the same from wherever it is run."""
    listed = [files] if isinstance(files, str | os.PathLike) else files
    return [os.path.basename(getattr(each, "name", each)) for each in listed]
