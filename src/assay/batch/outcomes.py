"""What `solve_many` returns: an outcome for each row, which can join the rows as a table."""

import importlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from html import escape
from typing import Any, Self, overload

from assay.answers.base import AnswerType
from assay.batch.kept import kind_of
from assay.batch.output import AnsweredRow, as_text
from assay.batch.plan import BatchResult
from assay.core.describe import count, describe_usage, one_line
from assay.core.errors import UsageError
from assay.core.frames import is_pandas
from assay.core.task import Outcome
from assay.reporting.table import Table, laid_out

# Of the columns of a batch's output, those that a person reads.
_COLUMNS = (
    *("id", "question", "answer", "short_answer", "value", "status", "confidence", "calibrated"),
    *("fields", "stop_reason", "error", "calls", "input_tokens", "output_tokens", "cost_usd"),
    *("run_id", "sources", "answered_by"),
)
_SHOWN = 10


class RowsInMemory:
    """Takes a batch's rows. Each outcome gets back the typed `value` that the store cannot hold."""

    whole, kept_the_old = True, False

    def __init__(self, answers: AnswerType) -> None:
        self.rows: list[AnsweredRow] = []
        self._answers = answers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        return None

    def write(self, row: AnsweredRow) -> None:
        outcome = row.outcome
        if (
            outcome.value is not None
            and (typed := self._answers.value_of(outcome.answer)) is not None
        ):
            outcome = replace(outcome, value=typed)
        if row.error:
            outcome = replace(
                outcome, status="failed", details=outcome.details | {"error": row.error}
            )
        self.rows.append(replace(row, outcome=outcome))


class Outcomes(Sequence[Outcome]):
    """An `Outcome` for each row, in order. `usage` is for all, and `stopped` says why it did.

    `promise` is that of a batch that matched a model, once every row is done.
    """

    def __init__(self, rows: list[AnsweredRow], data: Any, result: BatchResult) -> None:
        self._rows, self._statuses = rows, result.statuses
        self._frame = data.iloc[[each.number - 1 for each in rows]] if is_pandas(data) else None
        self.run_id, self.usage, self.stopped = result.run_id, result.usage, result.stopped
        self.promise = result.match and result.match.promise

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Outcome: ...

    @overload
    def __getitem__(self, index: slice) -> list[Outcome]: ...

    def __getitem__(self, index: int | slice) -> Outcome | list[Outcome]:
        if isinstance(index, slice):
            return [each.outcome for each in self._rows[index]]
        return self._rows[index].outcome

    def to_dicts(self) -> list[dict[str, Any]]:
        """Each row's kept columns, and then its answer, status, confidence and cost."""
        return [
            {**row.kept, **{name: own[name] for name in _COLUMNS if name not in row.kept}}
            for row in self._rows
            for own in [row.as_columns()]
        ]

    def to_pandas(self) -> Any:
        """Those as a data frame. Rows that came from pandas keep their index and their types."""
        pandas, frame, rows = _library("pandas"), self._frame, self.to_dicts()
        columns = {name: [each[name] for each in rows] for name in rows[0]}
        table = pandas.DataFrame({name: _series(pandas, it) for name, it in columns.items()})
        if frame is None:
            return table
        table.index, kept = frame.index, self._rows[0].kept
        for name in getattr(frame, "columns", ()):
            own = next((it for it in (str(name), f"input_{name}") if it in kept), None)
            if own:
                table[own] = frame[name].array
        return table.drop(
            columns=[
                each
                for each in frame.index.names
                if each in kept and each not in getattr(frame, "columns", ())
            ]
        )

    def to_polars(self) -> Any:
        """Those as a Polars data frame. `fields` is a list of paths with their confidence."""
        rows = [
            row
            | {"fields": [{"path": path, "confidence": it} for path, it in row["fields"].items()]}
            for row in self.to_dicts()
        ]
        polars = _library("polars")
        return polars.DataFrame([_column(polars, it, [row[it] for row in rows]) for it in rows[0]])

    def __repr__(self) -> str:
        return laid_out(self._table())

    def _repr_html_(self) -> str:
        table = self._table()
        lines = [("th", table.header), *(("td", each) for each in table.rows)]
        cells = ("".join(f"<{tag}>{escape(it)}</{tag}>" for it in line) for tag, line in lines)
        body = "".join(f"<tr>{each}</tr>" for each in cells)
        caption = f"<caption>{escape(table.title)}</caption>"
        return f'<table class="tex2jax_ignore mathjax_ignore">{caption}{body}</table>'

    def _table(self) -> Table:
        rows = [
            [
                one_line(str(row.id), 20),
                one_line(row.question, 60),
                one_line(row.error or it.short_answer or it.answer, 60),
                it.status,
                "" if it.confidence is None else f"{it.confidence:.2f}",
            ]
            for row in self._rows[:_SHOWN]
            for it in [row.outcome]
        ]
        rows += [["...", "", "", "", ""]] * (len(self) > _SHOWN)
        counts = ", ".join(f"{number:,} {name}" for name, number in self._statuses.most_common())
        title = f"{count(len(self), 'row')}: {counts}; {describe_usage(self.usage)}"
        return Table(title, ["id", "question", "answer", "status", "confidence"], rows)


def _series(pandas: Any, values: list[Any]) -> Any:
    """Left to pandas, whole numbers with a gap among them would become floats, and lose digits."""
    kinds = set(map(kind_of, values))
    if kinds == {int, type(None)}:
        return pandas.Series(pandas.array(values, dtype="Int64"))
    exact = pandas.Series(values, dtype=object)
    return (
        exact.infer_objects() if len(kinds - {type(None)}) == 1 and object not in kinds else exact
    )


def _column(polars: Any, name: str, values: list[Any]) -> Any:
    """Values of several kinds become text."""
    kinds = {type(each) for each in values if each is not None}
    with suppress(polars.exceptions.PolarsError, TypeError, OverflowError, RuntimeError):
        if len(kinds) <= 1:
            return polars.from_dicts([{name: it} for it in values], infer_schema_length=None)[name]
    return polars.Series(name, [None if each is None else as_text(each) for each in values])


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UsageError(f"to_{name}() needs {name}. Install it, or use to_dicts().") from None
