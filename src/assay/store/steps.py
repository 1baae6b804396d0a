"""The journal's rows: append them in batches, and read them back."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import sqlalchemy as sa

from assay.core.usage import Charge, Usage
from assay.store.tables import runs, steps

# started  sent, with no outcome yet
# done     replayed by a resume: a result, or a failure that later steps were built on
# failed   a failure that a resume tries afresh
# aborted  a try that decided nothing
# cut      a reply ended by an output cap that the budget set
StepStatus = Literal["started", "done", "failed", "aborted", "cut"]

_USAGE = [column.name for column in fields(Usage)]


@dataclass(slots=True, kw_only=True)
class Step:
    """One try of one journaled effect. `tags` holds its model or tool, label and phase."""

    seq: int
    key: str
    digest: str
    path: str
    kind: str
    status: StepStatus
    tags: dict[str, str]
    started_at: float
    finished_at: float | None = None
    input: Any = None
    output: Any = None
    charge: Charge = field(default_factory=Charge)


_PLAIN = [column.name for column in fields(Step) if column.name != "charge"]
_OUTCOME = ["status", "output", "finished_at"]
_UPDATE = steps.update().where(
    steps.c.run_id == sa.bindparam("of_run"), steps.c.seq == sa.bindparam("of_seq")
)


@dataclass
class Changes:
    """Writes that are committed together."""

    inserts: list[dict[str, Any]] = field(default_factory=list)
    updates: dict[tuple[str, ...], list[dict[str, Any]]] = field(default_factory=dict)

    def add(self, step: Step) -> None:
        self.inserts.append(_columns(step, _PLAIN))

    def finish(self, step: Step) -> None:
        self.update(step.seq, **_columns(step, _OUTCOME))

    def update(self, seq: int, **values: Any) -> None:
        self.updates.setdefault(tuple(values), []).append({"of_seq": seq, **values})

    def apply(self, connection: sa.Connection, run_id: str) -> None:
        if self.inserts:
            connection.execute(steps.insert(), [{"run_id": run_id, **row} for row in self.inserts])
        for rows in self.updates.values():
            connection.execute(_UPDATE, [{"of_run": run_id, **row} for row in rows])


def read_steps(
    connection: sa.Connection, run_id: str, *conditions: Any, inputs: bool, limit: int | None = None
) -> Iterator[Step]:
    """A run's steps, oldest first. A resume has no use for their inputs."""
    columns = [column for column in steps.c if inputs or column.name != "input"]
    query = sa.select(*columns).where(steps.c.run_id == run_id, *conditions)
    for row in connection.execute(query.order_by(steps.c.seq).limit(limit)).mappings():
        usage = Usage(*(row[name] for name in _USAGE))
        charge = Charge(usage, row["charged_tokens"], row["charged_usd"])
        yield Step(**{name: row[name] for name in _PLAIN if name in row}, charge=charge)


def total_charge(connection: sa.Connection, run_id: str) -> Charge:
    """Of a run and its members."""
    names = [*_USAGE, "charged_tokens", "charged_usd"]
    sums = [sa.func.coalesce(sa.func.sum(steps.c[name]), 0).label(name) for name in names]
    dollars = ("cost_usd", "charged_usd")
    unpriced = [(sa.func.count() - sa.func.count(steps.c[n])).label(f"no_{n}") for n in dollars]
    query = sa.select(*sums, *unpriced).where(steps.c.run_id.in_(family(run_id)))
    row = connection.execute(query).mappings().one()
    cost, usd = (None if row[f"no_{name}"] else float(row[name]) for name in dollars)
    counts = {name: int(row[name]) for name in _USAGE if name != "cost_usd"}
    return Charge(Usage(**counts, cost_usd=cost), int(row["charged_tokens"]), usd)


def family(run_id: str) -> sa.Select[str]:
    each = runs.alias()
    return sa.select(each.c.id).where(sa.or_(each.c.id == run_id, each.c.job == run_id))


def _columns(step: Step, names: list[str]) -> dict[str, Any]:
    return {
        **{name: getattr(step, name) for name in names},
        **{name: getattr(step.charge.usage, name) for name in _USAGE},
        "charged_tokens": step.charge.tokens,
        "charged_usd": step.charge.usd,
    }
