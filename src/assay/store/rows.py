"""The rows of a batch, as its latest start found them. `RowData` is a stored format."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel

from assay.core.describe import one_line
from assay.core.digest import digest_of
from assay.store.database import Database
from assay.store.runs import Lease
from assay.store.tables import rows
from assay.store.texts import LongTexts
from assay.store.words import searchable

ANSWERED = ("verified", "answered")
UNANSWERED = ("abstained", "failed", "error")
UNREADABLE = "unreadable"


class AskedColumns(BaseModel):
    """A question, as the `columns` and `files` of a row that would ask it again.

    `text` is what it says apart from the `template` that worded it.
    """

    text: str
    template: str = ""
    columns: dict[str, Any] = {}
    files: list[str] = []


class RowData(BaseModel):
    """A row's input and answer. `policy` is what a policy said of the answer."""

    version: Literal[1] = 1
    id: str | int | None
    asked: AskedColumns
    answer: str
    short_answer: str | None
    error: str | None
    calibrated: bool = False
    answered_by: str | None = None
    stop_reason: str = ""
    fields: dict[str, float] = {}
    policy: dict[str, Any] | None = None

    @property
    def shown_answer(self) -> str:
        return self.short_answer or self.answer


@dataclass(frozen=True, kw_only=True)
class ListedRow:
    """The row with that `number` in a batch's input. A review takes rows in the order of `draw`."""

    job: str
    number: int
    run_id: str | None
    status: str
    draw: int
    confidence: float | None
    tokens: int
    cost_usd: float | None
    data: RowData

    @property
    def answer_digest(self) -> str:
        """A verdict on the row holds for as long as this stays the same."""
        return digest_of(self.data.shown_answer)


_STORED = [each.name for each in fields(ListedRow)]
ROWS = sa.select(*(rows.c[name] for name in _STORED))


def row_of(found: Any) -> ListedRow:
    own: dict[str, Any] = {name: getattr(found, name) for name in _STORED}
    own["data"] = RowData.model_validate(found.data)
    return ListedRow(**own)


def start_rows(lease: Lease, setup: dict[str, Any]) -> None:
    with lease.transaction(setup=setup) as connection:
        connection.execute(rows.delete().where(rows.c.job == lease.run_id))


def add_rows(lease: Lease, added: Sequence[ListedRow]) -> None:
    texts = LongTexts()
    values = [texts.packed(_columns(each), "data") for each in added]
    with lease.transaction() as connection:
        # They are there already if a commit was made and its reply lost.
        own = rows.c.job == lease.run_id, rows.c.number.between(added[0].number, added[-1].number)
        connection.execute(rows.delete().where(*own))
        connection.execute(rows.insert(), values)
        texts.keep(connection, lease.run_id)


def row_numbered(database: Database, job: str, number: int) -> ListedRow | None:
    return _first(database, rows.c.job == job, rows.c.number == number)


def row_of_run(database: Database, run_id: str) -> ListedRow | None:
    return _first(database, rows.c.run_id == run_id)


def row_with_status(database: Database, job: str, statuses: Sequence[str]) -> ListedRow | None:
    return _first(database, rows.c.job == job, rows.c.status.in_(statuses))


def _first(database: Database, *conditions: Any) -> ListedRow | None:
    with database.transaction() as connection:
        found = connection.execute(ROWS.where(*conditions).limit(1)).first()
    return row_of(found) if found else None


def _columns(row: ListedRow) -> dict[str, Any]:
    data = row.data
    return {name: getattr(row, name) for name in _STORED} | {
        "data": data.model_dump(exclude_defaults=True) | {"version": data.version},
        "answer_digest": row.answer_digest,
        "sorted_answer": one_line(searchable(data.shown_answer)[:100]),
        "words": searchable(data.id, data.asked.text, data.shown_answer, data.error),
    }
