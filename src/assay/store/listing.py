"""Lists of runs and of a batch's rows: filtered, searched, sorted, and a page at a time."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import sqlalchemy as sa

from assay.store.database import Database
from assay.store.labels import OF_A_ROW, STILL_HOLDS, KeptLabel
from assay.store.liveness import has_died
from assay.store.rows import ROWS, ListedRow, row_of
from assay.store.runs import RunRecord, records_of
from assay.store.tables import labels, rows, runs, steps
from assay.store.words import having

T = TypeVar("T")

PAGE = 50
MARKED = {"marked right": True, "marked wrong": False}  # statuses that a person gave

ROW_SORTS: dict[str, Any] = {
    "row": rows.c.number,
    "status": rows.c.status,
    "answer": rows.c.sorted_answer,
    "confidence": rows.c.confidence,
    "tokens": rows.c.tokens,
    "cost": rows.c.cost_usd,
}
_SUMS: dict[str, Any] = {
    "calls": steps.c.calls,
    "tokens": steps.c.input_tokens + steps.c.output_tokens,
    "cost": steps.c.cost_usd,
}
RUN_SORTS = ("started", "status", *_SUMS)


@dataclass(frozen=True, kw_only=True)
class ListQuery:
    """Which page of a list is wanted. An empty `status` is any."""

    sort: str
    descending: bool = False
    status: str = ""
    search: str = ""
    page: int = 1


@dataclass(frozen=True)
class Listing(Generic[T]):
    """A page of `items`. `counts` has, by status, how many match the search, and `size` all."""

    query: ListQuery
    items: list[T]
    counts: dict[str, int]
    size: int

    @property
    def matching(self) -> int:
        return self.counts.get(self.query.status, 0) if self.query.status else self.size

    @property
    def first(self) -> int:
        return (self.query.page - 1) * PAGE + 1

    @property
    def pages(self) -> int:
        return max(-(-self.matching // PAGE), 1)


def listed_runs(database: Database, job: str | None, query: ListQuery) -> Listing[RunRecord]:
    """The members of `job`, or else the runs that are members of none."""
    wanted = [runs.c.job == job, *having(runs.c.words, query.search)]
    with database.transaction() as connection:
        running = sa.select(runs.c.id, runs.c.host, runs.c.pid, runs.c.updated_at)
        found = connection.execute(running.where(runs.c.status == "running", runs.c.job == job))
        died = runs.c.id.in_([each.id for each in found if has_died(*each[1:])])
        status = sa.case(
            (died, "interrupted"), else_=sa.func.coalesce(runs.c.verdict, runs.c.status)
        )
        counts = _counts(connection, sa.select(status.label("status")).where(*wanted))
        order = {"started": runs.c.created_at, "status": status}.get(query.sort)
        page = _page(
            sa.select(runs.c.id).where(*wanted, *[status == query.status] * bool(query.status)),
            _total(_SUMS[query.sort]) if order is None else order,
            runs.c.created_at,
            query,
        )
        items = records_of(connection, connection.scalars(page).all())
    return Listing(query, items, counts, sum(counts.values()))


def listed_rows(
    database: Database, job: str, query: ListQuery
) -> Listing[tuple[ListedRow, KeptLabel | None]]:
    """Each with the verdict that a person gave on its answer."""
    searched = having(rows.c.words, query.search)
    wanted = [rows.c.job == job, *searched]
    with database.transaction() as connection:
        counts = _counts(connection, sa.select(rows.c.status).where(*wanted))
        size = sum(counts.values())
        for name, correct in MARKED.items():
            marked = labels.c.job == job, labels.c.correct == correct
            holds = sa.exists().where(STILL_HOLDS, *searched)
            if found := connection.scalar(sa.select(sa.func.count()).where(*marked, holds)):
                counts[name] = found
        if query.status in MARKED:
            wanted.append(sa.exists().where(STILL_HOLDS, labels.c.correct == MARKED[query.status]))
        elif query.status:
            wanted.append(rows.c.status == query.status)
        numbers = sa.select(rows.c.number).where(*wanted)
        page = connection.scalars(_page(numbers, ROW_SORTS[query.sort], rows.c.number, query)).all()
        whole = connection.execute(ROWS.where(rows.c.job == job, rows.c.number.in_(page)))
        shown = sorted(map(row_of, whole), key=lambda row: page.index(row.number))
        own = labels.c.run_id.in_([each.run_id for each in shown]), labels.c.key == OF_A_ROW
        said = map(KeptLabel.of, connection.execute(labels.select().where(*own)).mappings())
        by_answer = {(each.run_id, each.answer_digest): each for each in said}
    items = [(row, by_answer.get((row.run_id or "", row.answer_digest))) for row in shown]
    return Listing(query, items, counts, size)


def row_counts(database: Database, job: str) -> dict[str, int]:
    with database.transaction() as connection:
        return _counts(connection, sa.select(rows.c.status).where(rows.c.job == job))


def _counts(connection: sa.Connection, statuses: Any) -> dict[str, int]:
    """The commonest comes first."""
    status = statuses.subquery().c.status
    found = connection.execute(sa.select(status, sa.func.count()).group_by(status))
    return dict(sorted(((name, size) for name, size in found), key=lambda it: (-it[1], it[0])))


def _page(select: Any, order: Any, tie: Any, query: ListQuery) -> Any:
    """What has no value to sort by comes last, in either direction."""
    first = order.desc() if query.descending else order.asc()
    ordered = select.order_by(*([first] if order is tie else [first.nulls_last(), tie]))
    return ordered.offset((query.page - 1) * PAGE).limit(PAGE)


def _total(amount: Any) -> Any:
    """Over a run and its members. Null if a part of it is unknown."""
    each = runs.alias()
    family = sa.select(each.c.id).where(sa.or_(each.c.id == runs.c.id, each.c.job == runs.c.id))
    known = sa.func.count() == sa.func.count(amount)
    total = sa.case((known, sa.func.coalesce(sa.func.sum(amount), 0)))
    return sa.select(total).where(steps.c.run_id.in_(family.correlate(runs))).scalar_subquery()
