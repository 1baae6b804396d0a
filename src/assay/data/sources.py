"""Questions from whatever names them: a file, a folder, a data set, a frame or Python values."""

import codecs
import heapq
import os
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypedDict

from assay.core.arguments import require_integer
from assay.core.digest import digest_of
from assay.core.errors import BadData, UsageError
from assay.core.frames import frame_rows, is_frame, plain_value
from assay.core.task import TaskOptions
from assay.core.template import Template
from assay.data import cache
from assay.data.cells import RowReader, shows_the_gold
from assay.data.column_use import ColumnUse
from assay.data.design import design_problems
from assay.data.formats.folder import FILE, folder_rows
from assay.data.formats.reading import TableOptions
from assay.data.gold import is_structured, structured_gold
from assay.data.hidden_rule import hidden_rules
from assay.data.layout import COLUMNS, Layout
from assay.data.numbers import DecimalMark
from assay.data.prompts import named_prompts, question_about_files
from assay.data.published import PUBLISHED
from assay.data.question import BadRow, Question, content_of
from assay.data.row import Row, as_json_text
from assay.data.tables import read_rows

MAX_QUESTIONS = 100_000  # that are held in memory at once
PROBLEMS_SHOWN = 5

BUILT_IN: dict[str, tuple[str, Callable[[], list[Question]]]] = {
    "design": ("10 open-ended design and decision problems, with criteria", design_problems),
    "hidden-rule": ("200 generated problems that need their probing tool", hidden_rules),
}

# Any other object is a data frame.
Data = str | os.PathLike[str] | Iterable[Question | Mapping[str, Any] | str] | Any


class ReadKeywords(TypedDict, total=False):
    """The keywords that say how to read data."""

    columns: Mapping[str, str] | None
    limit: int | None
    sample: int | None
    sheet: str | None
    encoding: str | None
    decimal: DecimalMark | None
    header: Sequence[str] | str | None
    skip_rows: int | None
    first_choice: int | None


READ_KEYWORDS = ReadKeywords.__optional_keys__


@dataclass
class Source:
    """Where questions come from, and how to read them. It can be read more than once.

    `without` are files of a folder that are no rows. `use` is what the latest reading found.
    """

    data: Data
    layout: Layout = field(default_factory=Layout)
    limit: int | None = None
    sample: int | None = None
    table: TableOptions = field(default_factory=TableOptions)
    without: Collection[Path] = ()
    use: ColumnUse = field(init=False)

    @classmethod
    def of(cls, data: Data, given: Mapping[str, Any], **layout: Any) -> Self:
        """`given` has any of the `ReadKeywords`, and `layout` other fields of a `Layout`."""
        layout |= {name: given.get(name) for name in ("decimal", "first_choice")}
        return cls(
            data,
            Layout(given.get("columns") or {}, **layout),
            given.get("limit"),
            given.get("sample"),
            table_options(given),
        )

    def __post_init__(self) -> None:
        for name, number in (("limit", self.limit), ("sample", self.sample)):
            require_integer(name, 1 if number is None else number)
        require_integer("skip_rows", self.table.skip_rows or 0, least=0)
        if self.limit and self.sample:
            raise UsageError("Take the first rows with limit, or any with sample, but not both.")
        try:
            codecs.lookup(encoding := self.table.encoding or "utf-8")
            "".encode(encoding)
        except LookupError:
            raise UsageError(f"There is no text encoding {encoding!r}.") from None
        if isinstance(self.data, Iterator):
            # A generator may fill one dict again and again.
            rows = islice(self.data, self.limit)
            self.data = [dict(each) if isinstance(each, Mapping) else each for each in rows]
        if self.is_folder:
            columns = {"id": FILE, "files": FILE, **self.layout.columns}
            self.layout = replace(self.layout, columns=columns)
        self.use = ColumnUse(self.layout)

    def asking(self, templates: Iterable[Template], options: TaskOptions) -> Self:
        layout = replace(
            self.layout,
            templates=tuple(templates),
            labels=options.labels or (),
            about_files=question_about_files(options),
        )
        return replace(self, layout=layout)

    def rows(self) -> Iterator[tuple[str, Question | BadRow]]:
        """Each has an id, by default its number, and a key that stays the same if it moves.

        A column that no row has is refused after the last.
        """
        self._require_a_question()
        chosen, self.use = self._sampled, ColumnUse(self.layout)
        # An unnamed database spills to a temporary file, so memory does not grow with the rows.
        with closing(sqlite3.connect("", check_same_thread=False)) as seen:
            seen.execute("create table seen (key text primary key, times int) without rowid")
            counting = (
                "insert into seen values (?, 1) "
                "on conflict (key) do update set times = times + 1 returning times"
            )
            for number, row in enumerate(islice(self._unnumbered(), self.limit), 1):
                if chosen is None or number in chosen:
                    text = (
                        content_of(row, by_name=True) if isinstance(row, Question) else row.question
                    )
                    (times,) = seen.execute(counting, [key := digest_of(text, row.id)]).fetchone()
                    yield f"{key}/{times}", _numbered(row, number)
        self.use.require_all(self.title)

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
        if isinstance(self.data, str | os.PathLike):
            return str(os.fspath(self.data))
        return "the data frame" if is_frame(self.data) else "the list"

    @property
    def is_folder(self) -> bool:
        """A data set's name means the set, even if a folder has that name too."""
        if not isinstance(self.data, str | os.PathLike) or not os.fspath(self.data):
            return False
        is_set = isinstance(self.data, str) and set_name(self.data) in (*BUILT_IN, *PUBLISHED)
        return not is_set and Path(self.data).expanduser().is_dir()

    @property
    def has_files(self) -> bool:
        return "files" in self.layout.mapped

    def _require_a_question(self) -> None:
        if self.is_folder and not (self.layout.templates or self.layout.about_files):
            raise UsageError(f"{self.title} is a folder. Say what to ask of each file: --prompt.")

    @cached_property
    def _sampled(self) -> set[int] | None:
        """The numbers of the rows with the lowest hashes, so that an edit changes few of them."""
        if self.sample is None:
            return None
        hashes = ((_hash(row), number) for number, row in enumerate(self._unnumbered(), 1))
        return {number for _, number in heapq.nsmallest(self.sample, hashes)}

    def _unnumbered(self) -> Iterable[Question | BadRow]:
        if not isinstance(self.data, str | os.PathLike):
            values = frame_rows(self.data) if is_frame(self.data) else self.data
            if not isinstance(values, Iterable) or isinstance(values, Mapping | bytes):
                raise UsageError(
                    "The data is a path, a data set's name, a data frame or a list of rows."
                )
            return map(self._given, enumerate(values, 1))
        text, path = os.fspath(self.data), Path(self.data).expanduser()
        name, _, copy = text.partition("=")
        name = set_name(name)
        if self.is_folder:
            return (self._read(row, path) for row in folder_rows(path, self.without))
        if path.is_file():
            known = self._set_in(path)
            return self._published(known, path) if known else self._file(path)
        if name in BUILT_IN and not copy:
            return map(self._given, enumerate(BUILT_IN[name][1](), 1))
        if name in PUBLISHED:
            place = Path(copy).expanduser() if copy else cache.fetch(name, PUBLISHED[name])
            return self._published(name, place)
        raise UsageError(f"{text} is neither a file nor a data set. See: assay data list")

    def _set_in(self, path: Path) -> str | None:
        """The published set that a file is a copy of, unless it is to be read in another way."""
        is_plain = not (self.layout.columns or self.table.header)
        if (
            not is_plain
            or {*self.layout.shown} - {"question"}
            or path.stat().st_size > cache.MAX_BYTES
        ):
            return None
        found = cache.checksum(cache.read_copy(path))
        return next((name for name, each in PUBLISHED.items() if each.sha256 == found), None)

    def _read(
        self, row: Row, folder: Path = Path(), layout: Layout | None = None
    ) -> Question | BadRow:
        found = (reader := RowReader(row, layout or self.layout, folder)).question()
        self.use.add(row, reader)
        return found

    def _given(self, numbered: tuple[int, Any]) -> Question | BadRow:
        where, value = f"Question {numbered[0]}", plain_value(numbered[1])
        if isinstance(value, Question):
            return self._ready_made(replace(value, where=value.where or where))
        if isinstance(value, str):
            shown = self.layout.shown
            value = {shown[0] if len(shown) == 1 else self.layout.name_of("question"): value}
        if not isinstance(value, Mapping):
            return BadRow(f"{where} should be a Question, a dict or text.")
        return self._read(Row.of(where, value.items()))

    def _ready_made(self, given: Question) -> Question | BadRow:
        """To a template, its text is the column `question`."""
        if (answer := given.answer) is not None:
            answer = structured_gold(answer) if is_structured(answer) else str(answer)
        own = [("question", given.question), *[("answer", answer)] * (answer is not None)]
        details = replace(given._row, original=given._row.original or own)
        if not self.layout.templates:
            return replace(
                given, answer=answer, _row=replace(details, wordings=details.wordings[:1])
            )
        cells = {**given.cells, **dict(own[bool(details.wordings) :])}
        cells.setdefault("question", given.question)
        row = Row(given.where, cells, original=details.original)
        if self.layout.graded and (gold := details.gold_column) in self.layout.shown:
            raise shows_the_gold(str(gold))
        worded = RowReader(row, self._wording_only, Path(), has_files=bool(given.files))
        found = worded.question()
        worded.used |= cells.keys()
        self.use.add(row, worded)
        if isinstance(found, BadRow):
            return found
        return replace(given, question=found.question, answer=answer, _row=found._row)

    @cached_property
    def _wording_only(self) -> Layout:
        ignored = dict.fromkeys({*COLUMNS} - {"question", "answer"}, "")
        return replace(self.layout, columns=ignored, labels=())

    def _file(self, path: Path) -> Iterator[Question | BadRow]:
        layout = self.layout
        advice = "Name the column with --column question=NAME, or word it with --prompt."
        advice = "The prompt can show only columns that it has." if layout.shown else advice
        for row in read_rows(
            path, replace(self.table, keys=layout.keys, known=layout.known, advice=advice)
        ):
            found = self._read(row, path.parent)
            if row.spreadsheet and self.use.rows == 1 and self.use.lacks_a_whole_column():
                self.use.require_all(self.title)
            yield found

    def _published(self, name: str, path: Path) -> Iterable[Question | BadRow]:
        data = cache.read_copy(path)
        try:
            questions = PUBLISHED[name].questions(data, self.layout.sandbox)
        except (ValueError, LookupError, TypeError, AttributeError, OSError, EOFError, zlib.error):
            raise UsageError(f"{path} is not laid out as {PUBLISHED[name].url} is.") from None
        return (
            self._ready_made(replace(it, where=f"{name}, question {it.id}")) for it in questions
        )


def table_options(given: Mapping[str, Any]) -> TableOptions:
    header = given.get("header") or ()
    names = header.split(",") if isinstance(header, str) else map(str, header)
    others: dict[str, Any] = {name: given.get(name) for name in ("encoding", "sheet", "skip_rows")}
    return TableOptions(header=tuple(each.strip() for each in names), **others)


def _numbered(row: Question | BadRow, number: int) -> Question | BadRow:
    given = number if row.id is None else row.id
    if isinstance(row, BadRow):
        return replace(row, id=given, number=number)
    return replace(row, id=given, _row=replace(row._row, number=number))


def _hash(row: Question | BadRow) -> str:
    original = row.original if isinstance(row, BadRow) else row._row.original
    return digest_of(as_json_text([value for _, value in original]) if original else repr(row))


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
    prompt: str | None = None,
    columns: Mapping[str, str] | None = None,
    limit: int | None = None,
    sample: int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: DecimalMark | None = None,
    header: Sequence[str] | str | None = None,
    skip_rows: int | None = None,
    first_choice: int | None = None,
) -> list[Question]:
    """The questions in a file, a folder, a data frame or a named set. A bad row is a `UsageError`.

        read_questions("exam.xlsx", columns={"question": "Task", "answer": "Solution"})

    `prompt` is a template over a row's `{columns}`. `limit` takes the first rows, and `sample` any,
    the same each time. `decimal` is `"point"` or `"comma"`, for answers such as 1,234. `header`
    names the columns of a table that has none, and `skip_rows` is the number of rows above it.
    `first_choice` is 0 or 1, for answers that are the number of a choice.
    """
    given = {name: value for name, value in locals().items() if name in READ_KEYWORDS}
    source = Source.of(data, given, templates=tuple(named_prompts(prompt).values()))
    return list(source.questions().values())
