"""Questions from whatever names them: a file, a data set, or Python values."""

import codecs
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from assay.core.arguments import require_integer
from assay.core.digest import digest_of
from assay.core.errors import BadData, UsageError
from assay.data import cache
from assay.data.cells import COLUMNS, DecimalMark, Layout, question_of
from assay.data.design import design_problems
from assay.data.gold import is_structured, structured_gold
from assay.data.hidden_rule import hidden_rules
from assay.data.published import PUBLISHED
from assay.data.question import BadRow, Question
from assay.data.tables import Row, cells_of, read_rows

MAX_QUESTIONS = 100_000  # that are held in memory at once
PROBLEMS_SHOWN = 5

BUILT_IN: dict[str, tuple[str, Callable[[], list[Question]]]] = {
    "design": ("10 open-ended design and decision problems, with criteria", design_problems),
    "hidden-rule": ("200 generated problems that need their probing tool", hidden_rules),
}

Data = str | os.PathLike[str] | Iterable[Question | Mapping[str, Any] | str]


@dataclass(frozen=True)
class Source:
    """Where questions come from, and how to read them.

    It can be read more than once, if `data` can.
    """

    data: Data
    layout: Layout = field(default_factory=Layout)
    limit: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    headings: set[str] = field(default_factory=set, init=False)  # of a file, once it is read

    def __post_init__(self) -> None:
        if self.limit is not None:
            require_integer("limit", self.limit)
        try:
            codecs.lookup(self.encoding or "utf-8")
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(f"There is no text encoding {self.encoding!r}.") from None

    def rows(self) -> Iterator[tuple[str, Question | BadRow]]:
        """Each has an id, by default its number, and a key that stays the same if it moves."""
        # An unnamed database spills to a temporary file, so memory does not grow with the rows.
        with closing(sqlite3.connect("", check_same_thread=False)) as seen:
            seen.execute("create table seen (key text primary key, times int) without rowid")
            counting = (
                "insert into seen values (?, 1) "
                "on conflict (key) do update set times = times + 1 returning times"
            )
            for number, row in enumerate(islice(self._unnumbered(), self.limit), 1):
                content = digest_of(row.question, row.id)
                (times,) = seen.execute(counting, [content]).fetchone()
                yield f"{content}/{times}", row if row.id is not None else replace(row, id=number)

    def questions(self) -> dict[str, Question]:
        """All of them by key, or an error that lists what is wrong."""
        rows = list(islice(self.rows(), MAX_QUESTIONS + 1))
        if len(rows) > MAX_QUESTIONS:
            raise UsageError(f"There are more than {MAX_QUESTIONS:,} questions. Set a limit.")
        refuse([row.problem for _, row in rows if isinstance(row, BadRow)])
        if not rows:
            raise UsageError(f"There are no questions in {self.title}.")
        return {key: row for key, row in rows if isinstance(row, Question)}

    @property
    def title(self) -> str:
        return os.fspath(self.data) if isinstance(self.data, str | os.PathLike) else "the list"

    def _unnumbered(self) -> Iterable[Question | BadRow]:
        if not isinstance(self.data, str | os.PathLike):
            if not isinstance(self.data, Iterable) or isinstance(self.data, Mapping):
                raise UsageError("The data is a file's path, a data set's name, or a list of rows.")
            return map(self._given, enumerate(self.data, 1))
        text, path = os.fspath(self.data), Path(self.data).expanduser()
        name, _, copy = text.partition("=")
        name = set_name(name)
        if path.is_file():
            small = path.stat().st_size <= cache.MAX_BYTES and not self.layout.columns
            found = small and cache.checksum(cache.read_copy(path))
            known = next((each for each, it in PUBLISHED.items() if it.sha256 == found), None)
            return self._published(known, path) if known else self._file(path)
        if name in BUILT_IN and not copy:
            return BUILT_IN[name][1]()
        if name in PUBLISHED:
            place = Path(copy).expanduser() if copy else cache.fetch(name, PUBLISHED[name])
            return self._published(name, place)
        raise UsageError(f"{text} is neither a file nor a data set. See: assay data list")

    def _given(self, numbered: tuple[int, Any]) -> Question | BadRow:
        where, value = f"Question {numbered[0]}", numbered[1]
        if isinstance(value, Question):
            answer = value.answer
            if answer is not None:
                answer = structured_gold(answer) if is_structured(answer) else str(answer)
            return replace(value, answer=answer, where=value.where or where)
        value = {self.layout.name_of("question"): value} if isinstance(value, str) else value
        if not isinstance(value, Mapping):
            return BadRow(f"{where} should be a Question, a dict or text.")
        return question_of(Row(where, cells_of(value.items())), self.layout)

    def _file(self, path: Path) -> Iterator[Question | BadRow]:
        layout = self.layout
        missing = {layout.name_of(ours) for ours, theirs in layout.columns.items() if theirs}
        for row in read_rows(path, layout.name_of("question"), self.encoding, self.sheet):
            self.headings.update(row.cells.keys() & {layout.name_of(each) for each in COLUMNS})
            missing -= row.cells.keys()
            if missing and row.cells:
                raise UsageError(
                    f"{row.where} has no column {min(missing)!r}. It has {', '.join(row.cells)}."
                )
            yield question_of(row, layout)

    def _published(self, name: str, path: Path) -> list[Question]:
        data = cache.read_copy(path)
        try:
            questions = PUBLISHED[name].questions(data, self.layout.sandbox)
        except (ValueError, LookupError, TypeError, AttributeError, OSError, EOFError, zlib.error):
            raise UsageError(f"{path} is not laid out as {PUBLISHED[name].url} is.") from None
        return [replace(each, where=f"{name}, question {each.id}") for each in questions]


def set_name(typed: str) -> str:
    return typed.strip().lower().replace("_", "-")


def refuse(problems: list[str]) -> None:
    if problems:
        more = len(problems) - PROBLEMS_SHOWN
        rest = [f"There are {more:,} more such rows."] if more > 0 else []
        raise BadData("\n".join([*problems[:PROBLEMS_SHOWN], *rest]))


def read_questions(
    data: Data,
    *,
    columns: Mapping[str, str] | None = None,
    limit: int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: DecimalMark | None = None,
) -> list[Question]:
    """The questions in a file or a named data set. A bad row raises `UsageError`.

        read_questions("exam.xlsx", columns={"question": "Task", "answer": "Solution"})

    `decimal` is `"point"` or `"comma"`, for answers such as 1,234 that could be read either way.
    """
    source = Source(data, Layout(columns or {}, decimal), limit, encoding, sheet)
    return list(source.questions().values())
