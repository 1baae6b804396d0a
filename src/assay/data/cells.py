"""Make a `Question` of a row's cells. What could mean two things is refused, not guessed."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from assay.core.errors import UsageError
from assay.core.task import KINDS, Kind
from assay.core.template import Template
from assay.data import names
from assay.data.choices import Choices, GoldForm, choice_columns, choices_of
from assay.data.conversation import ChatTurn, as_question, text_in, turns_in
from assay.data.formats.folder import FILE, FOLDER
from assay.data.gold import Gold, is_structured, structured_gold
from assay.data.layout import Layout
from assay.data.numbers import with_a_point
from assay.data.question import BadRow, Question, RowDetails
from assay.data.row import (
    ABSENT,
    Row,
    column_of,
    fields_beside,
    look_up,
    shown_as,
    steps_of,
    structure_in,
    text_of,
)
from assay.verifiers import Verifier, asserts


class BadTemplate(UsageError):
    """A template's own fault, such as giving the answer away. It ends the job, and not one row."""


def shows_the_gold(name: str) -> BadTemplate:
    return BadTemplate(
        f"The prompt shows {{{name}}}, which holds the gold answer. Take it out, or name the "
        "gold's own column with --column answer=NAME."
    )


class RowReader:
    """Reads one row as a question. The files that it names are in `folder`.

    Afterwards, `used` has the columns and nested fields that were read, `passed_over` the fields
    beside those, and `absent` the columns that it should have had. `filled` are the shown columns
    that had text, and `additions` those that joined the prompt though no template names them.
    `gold_form` is that of a multiple choice.
    """

    def __init__(self, row: Row, layout: Layout, folder: Path, has_files: bool = False) -> None:
        self._row, self._layout, self._folder, self._has_files = row, layout, folder, has_files
        self.used: set[str] = set()
        self.absent: set[str] = set()
        self.filled: set[str] = set()
        self.passed_over: set[str] = set()
        self.additions: set[str] = set()
        self.gold_form: GoldForm | None = None
        self.has_answer_column = False

    def question(self) -> Question | BadRow:
        row, layout = self._row, self._layout
        if row.problem:
            return BadRow(f"{row.where} {row.problem}.")
        given, text = None, ""
        try:
            wanted = (*layout.mapped.values(), *map(self._column_for, layout.shown))
            self.absent = {each for each in wanted if each and not self._has(each)}
            given, files = self._id(), self._files()
            shown, wordings = (
                self._filled_in(self._has_files or bool(files)) if layout.templates else ({}, ())
            )
            text = wordings[0] if wordings else self._whole_question()
            kind, criteria = self._kind(), self._text(self._unless_shown("criteria")) or None
            self.additions |= {layout.name_of("criteria")} if criteria else set()
            return Question(
                text,
                self._gold() if layout.graded else None,
                id=given,
                kind=kind,
                criteria=criteria,
                verifier=self._tests("tests"),
                hidden_check=self._tests("hidden_tests") if layout.graded else None,
                files=files,
                where=row.where,
                _row=RowDetails(
                    row.cells,
                    row.original,
                    shown,
                    wordings,
                    gold_column=self._answer_column,
                    templates=layout.templates,
                    passages=self._sources(shown),
                ),
            )
        except BadTemplate:
            raise
        except UsageError as error:
            return BadRow(f"{row.where}: {error}", given, text, row.original)

    def _has(self, name: str) -> bool:
        cells = self._row.cells
        return name in cells or (
            column_of(cells, name) in cells and look_up(cells, name) is not ABSENT
        )

    def _cell(self, name: str | None) -> Any:
        if not name or (value := look_up(self._row.cells, name)) is ABSENT:
            return None
        self.used.add(".".join(steps := _steps(self._row, name)))
        if len(steps) > 1:
            self.passed_over.update(fields_beside(self._row.cells, steps))
        return value

    def _text(self, name: str | None) -> str:
        return text_of(name or "", self._cell(name))

    def _find(self, part: str, known: Iterable[str] = ()) -> str | None:
        """The column that is mapped to this part, or else the first with a `known` name for it."""
        layout = self._layout
        if part in layout.columns:
            return layout.mapped.get(part)
        return next(
            (it for it in known or [part] if it not in layout.taken and self._has(it)), None
        )

    def _unless_shown(self, part: str) -> str | None:
        name = self._find(part)
        return None if name in self._layout.shown and part not in self._layout.mapped else name

    @cached_property
    def _question_column(self) -> str | None:
        return self._find("question", names.QUESTIONS)

    @cached_property
    def _conversation(self) -> list[ChatTurn] | None:
        return turns_in(structure_in(look_up(self._row.cells, self._question_column or "")))

    @cached_property
    def _reply(self) -> str | None:
        """The assistant's message that ends the conversation, if that is the row's own answer."""
        turns, layout, gold = self._conversation, self._layout, self._answer_column
        is_the_gold = not gold or column_of(self._row.cells, gold) == self._question_column
        is_asked_about = layout.templates and not (layout.graded and layout.name_of("answer"))
        if turns and turns[-1].role == "assistant" and is_the_gold and not is_asked_about:
            return turns[-1].text
        return None

    @cached_property
    def _asked(self) -> str:
        """The text of the question's own column."""
        value = self._cell(self._question_column)
        if not (turns := self._conversation):
            return text_of("question", value)
        if self._reply is not None and not self._layout.graded:
            self.passed_over.add(f"the last message of {self._question_column}")
        return as_question(turns if self._reply is None else turns[:-1])

    def _whole_question(self) -> str:
        """The passage, the question and the choices."""
        own, text = self._question_column, self._asked
        text = self._layout.about_files if not own and "files" in self._layout.mapped else text
        parts = [self._passage(each) for each in self._contexts]
        self.additions.update(self._contexts)
        if not text:
            listed = f" Its columns are {', '.join(self._row.cells)}; try --column question=NAME."
            raise UsageError(
                f"There is no question.{'' if own else f'{listed[:-1]}, or --prompt.'}"
            )
        parts.insert(0 if own == "instruction" else len(parts), text)
        return "\n".join(filter(None, ["\n\n".join(filter(None, parts)), str(self._choices)]))

    def _sources(self, shown: dict[str, str]) -> dict[str, str]:
        """The columns of the prompt that an answer can rest on, as instructions cannot."""
        if not self._layout.templates:
            shown = {name: self._passage(name) for name in self._contexts}
        known = (*names.PASSAGES, self._layout.mapped.get("context"))
        return {name: text for name, text in shown.items() if text and name in known}

    @cached_property
    def _contexts(self) -> list[str]:
        layout, cells = self._layout, self._row.cells
        if "context" in layout.columns:
            return [*filter(None, [layout.mapped.get("context")])]
        roots = {column_of(cells, it) for it in (self._question_column or "", *layout.taken)}
        known = [*["system"] * (self._question_column == "messages"), *names.CONTEXTS]
        return [each for each in known if each not in roots and self._has(each)]

    def _passage(self, name: str) -> str:
        value = self._cell(name)
        if isinstance(value, list) and all(isinstance(each, str) for each in value):
            return "\n\n".join(text_of(name, each) for each in value)
        return text_in(value) if name == "params.system" else shown_as(name, value)

    @cached_property
    def _choice_columns(self) -> list[str]:
        if name := self._find("choices", names.CHOICES):
            return [name]
        found = [] if "choices" in self._layout.columns else choice_columns(self._row.cells)
        return [] if self._layout.taken & set(found) else found

    @cached_property
    def _choices(self) -> Choices:
        """Under a template, they belong to the row only if it shows them or its question."""
        columns, shown = self._choice_columns, {*map(self._column_for, self._layout.shown)}
        if self._layout.templates and not (self._question_column in shown or shown & {*columns}):
            return Choices()
        cells = [*map(self._cell, columns)]
        try:
            return choices_of(cells[0] if len(cells) == 1 else cells)
        except UsageError:
            if shown >= {*columns} and "choices" not in self._layout.mapped:
                return Choices()  # the template makes its own use of them
            raise

    def _column_for(self, name: str) -> str:
        """`{question}` and `{choices}` are those parts, whatever their columns are called."""
        if name == "question" and (not self._has(name) or self._has("question.stem")):
            return self._question_column or name
        if name == "choices" and not self._has(name):
            return next(iter(self._choice_columns), name)
        return name

    def _filled_in(self, has_files: bool) -> tuple[dict[str, str], tuple[str, ...]]:
        """The text of each column that is shown, and the question by each template."""
        shown = {name: self._shown(name) for name in self._layout.shown}
        if not has_files and not all(each.columns for each in self._layout.templates):
            raise BadTemplate(
                "A prompt shows no column, so every row would be asked the same. Name one in "
                f"single braces, as in {{{next(iter(self._row.cells), 'text')}}}."
            )
        self.filled = {name for name, text in shown.items() if text}
        if not has_files and not any(shown.values()):
            raise UsageError(f"There is no question: it has nothing in {' or '.join(shown)}.")
        wordings = tuple(self._wording(each, shown) for each in self._layout.templates)
        if self._choices:
            shown["choices"] = str(self._choices)
        return shown, wordings

    def _shown(self, name: str) -> str:
        column = self._column_for(name)
        is_list = [column] == self._choice_columns or (name == "choices" and column != name)
        if is_list and self._choices:
            return str(self._choices)
        if column == self._question_column and self._conversation:
            return self._asked
        if self._layout.graded:
            self._refuse_if_gold(name, column)
        return shown_as(name, self._cell(column))

    def _wording(self, template: Template, shown: dict[str, str]) -> str:
        """The choices follow the question, unless the template places them."""
        columns = {self._column_for(each): each for each in template.columns}
        placed = {column_of(self._row.cells, each) for each in columns} & {*self._choice_columns}
        if self._choices and not placed and self._choice_columns[0] not in columns:
            name = columns.get(self._question_column or "", "")
            shown = shown | {name: f"{shown.get(name)}\n{self._choices}\n"}
        return template.filled(shown)

    def _refuse_if_gold(self, name: str, column: str) -> None:
        golds = [self._answer_column, self._find("hidden_tests")]
        if self._conversation and self._reply is not None:
            last = len(self._conversation) - 1
            golds += [f"{self._question_column}.{at}" for at in (last, "_1")]
        if column == FILE and self._layout.mapped.get("files") == FILE and FOLDER in golds:
            raise shows_the_gold(name)  # a path starts with its folder
        for gold in filter(None, golds):
            whole, part = sorted((_steps(self._row, each) for each in (gold, column)), key=len)
            if part[: len(whole)] == whole:
                raise shows_the_gold(name)

    @cached_property
    def _answer_column(self) -> str | None:
        as_inspect = ["target"] if self._question_column == "input" else []
        return self._find("answer", [*names.ANSWERS, *as_inspect])

    def _gold(self) -> Gold | None:
        name = self._answer_column
        self.has_answer_column = name in self._row.cells
        if name in names.SCORED_CHOICES:
            right = list(choices_of(self._cell(name)).right)
            return right[0] if len(right) == 1 else right or None
        if name or "answer" in self._layout.columns:
            return self._answer(self._cell(name))
        if (reply := self._reply) is not None:
            return reply or None
        if not self._find("hidden_tests") and "hidden_tests" not in self._layout.columns:
            self._refuse_a_likely_gold()
        return None

    def _refuse_a_likely_gold(self) -> None:
        cells, labels = self._row.cells, self._layout.labels
        likely = [
            name
            for name, value in cells.items()
            if names.LIKE_AN_ANSWER.fullmatch(name)
            or (name not in self.used and isinstance(value, str) and value.strip() in labels)
        ]
        if likely := [each for each in likely if each not in self._layout.taken]:
            raise UsageError(
                f"There is no answer column, but there is {' and '.join(likely)}. Grade against "
                f"it with --column answer={likely[-1]}, or ignore it with --column answer=."
            )

    def _answer(self, value: Any) -> Gold | None:
        if is_structured(value):
            gold = structured_gold(value)
            return [*map(self._answer, gold)] if isinstance(gold, list) and self._choices else gold
        text = text_of("answer", value)
        if self._choices:
            self.gold_form = self._choices.form_of(text)
            return self._choices.gold(text, self._layout.first_choice) or None
        is_typed = isinstance(value, str)
        return (with_a_point(text, self._row, self._layout.decimal) if is_typed else text) or None

    def _id(self) -> str | int | None:
        of_a_request = ["custom_id"] if "." in (self._question_column or "") else []
        value = self._cell(name := self._find("id", ["id", *of_a_request]))
        text = text_of("id", value)
        if isinstance(value, str) and name == self._layout.mapped.get("files"):
            return value
        is_whole = not isinstance(value, str) and re.fullmatch(r"-?\d{1,30}", text)
        return int(text) if is_whole else text or None

    def _kind(self) -> Kind | None:
        """Published sets and users' own tables have columns of that name with other meanings."""
        layout, name = self._layout, self._unless_shown("type")
        is_ours = self._question_column == layout.name_of("question")
        if layout.templates:
            is_ours = is_ours and {*map(self._column_for, layout.shown)} == {self._question_column}
        if not name or not (is_ours or "type" in layout.mapped):
            return None
        kind = text_of("type", look_up(self._row.cells, name)).casefold()
        if kind and kind not in KINDS and self._contexts and "type" not in layout.mapped:
            return None
        self._cell(name)
        if kind and kind not in KINDS:
            raise UsageError(
                f"The type {kind!r} is not one of {', '.join(KINDS)}. "
                "To ignore that column, pass --column type=."
            )
        return next((each for each in KINDS if each == kind), None)

    def _tests(self, part: str) -> Verifier | None:
        value = self._cell(self._find(part))
        lines = [text_of(part, each) for each in (value if isinstance(value, list) else [value])]
        try:
            return asserts("\n".join(lines), sandbox=self._layout.sandbox) if any(lines) else None
        except UsageError as error:
            if not self._unless_shown(part):  # it is the template's, and no check
                return None
            raise UsageError(f"{error} To ignore that column, pass --column {part}=.") from None

    def _files(self) -> tuple[Path, ...]:
        """Only by a mapping: a table must not decide by itself which files are sent."""
        if not (name := self._layout.mapped.get("files")):
            return ()
        if (
            isinstance(exact := self._cell(name), str)
            and exact
            and os.path.lexists(self._folder / exact)
        ):
            return (self._folder / exact,)  # a name may have spaces or brackets at its ends
        value = structure_in(exact)
        texts = (text_of("file", each) for each in (value if isinstance(value, list) else [value]))
        if not (paths := tuple(self._folder / each for each in texts if each)):
            raise UsageError(f"There is no file in the column {name}.")
        return paths


def _steps(row: Row, path: str) -> list[str]:
    return [path] if path in row.cells else steps_of(path)
