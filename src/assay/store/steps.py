"""The journal's rows: append them in batches, and read them back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, Literal

import sqlalchemy as sa

from assay.core.usage import Charge, Usage
from assay.store.tables import runs, steps
from assay.store.texts import LongTexts

# started  sent, with no outcome yet
# done     replayed by a resume: a result, or a failure that later steps were built on
# failed   a failure that a resume tries afresh
# aborted  a try that decided nothing
# cut      a reply ended by an output cap that the budget set
StepStatus = Literal["started", "done", "failed", "aborted", "cut"]

BATCHED = {"via": "batch"}  # in the tags of a request that goes through a batch API

_USAGE = [column.name for column in fields(Usage)]
_CHARGE = [*_USAGE, "charged_tokens", "charged_usd"]
_DOLLARS = ("cost_usd", "charged_usd")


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

    def __reduce__(self) -> tuple[Any, ...]:
        """A long replay pickles every step, and a row is quicker at that than nested classes."""
        return _step_of, (_ROW(self),)


def is_batched(step: Step) -> bool:
    return BATCHED.items() <= step.tags.items()


_PLAIN = [column.name for column in fields(Step) if column.name != "charge"]
_ROW = attrgetter(*(f"charge.usage.{n}" for n in _USAGE), "charge.tokens", "charge.usd", *_PLAIN)
_OUTCOME = ["status", "output", "finished_at"]
_LONG = ("input", "output")
_INSERT = steps.insert()
_UPDATE = steps.update().where(
    steps.c.run_id == sa.bindparam("of_run"), steps.c.seq == sa.bindparam("of_seq")
)


@dataclass
class StoreWrites:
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
        texts = LongTexts()
        if self.inserts:
            new = [texts.packed({"run_id": run_id, **row}, *_LONG) for row in self.inserts]
            connection.execute(_INSERT, new)
        for rows in self.updates.values():
            changed = [texts.packed({"of_run": run_id, **row}, *_LONG) for row in rows]
            connection.execute(_UPDATE, changed)
        texts.keep(connection, run_id)


def read_steps(
    connection: sa.Connection, run_id: str, *conditions: Any, inputs: bool, limit: int | None = None
) -> Iterator[Step]:
    """A run's steps, oldest first."""
    names = *_CHARGE, *_PLAIN
    query = sa.select(*(steps.c[n] if inputs or n != "input" else sa.null() for n in names))
    query = query.where(steps.c.run_id == run_id, *conditions).order_by(steps.c.seq).limit(limit)
    at_once = 20 if inputs else 1000  # an input can be megabytes long
    return map(_step_of, connection.execute(query, execution_options={"yield_per": at_once}))


def _step_of(row: Sequence[Any]) -> Step:
    *usage, tokens, usd = row[: len(_CHARGE)]
    own = dict(zip(_PLAIN, row[len(_CHARGE) :], strict=True))
    return Step(**own, charge=Charge(Usage(*usage), tokens, usd))


def total_charge(connection: sa.Connection, run_id: str) -> Charge:
    """Of a run and its members."""
    row = connection.execute(_TOTAL, {"run": run_id}).mappings().one()
    cost, usd = (None if row[f"no_{name}"] else float(row[name]) for name in _DOLLARS)
    counts = {name: int(row[name]) for name in _USAGE if name != "cost_usd"}
    return Charge(Usage(**counts, cost_usd=cost), int(row["charged_tokens"]), usd)


def family(run_id: Any) -> sa.Select[str]:
    each = runs.alias()
    return sa.select(each.c.id).where(sa.or_(each.c.id == run_id, each.c.job == run_id))


_TOTAL = sa.select(
    *(sa.func.coalesce(sa.func.sum(steps.c[name]), 0).label(name) for name in _CHARGE),
    *((sa.func.count() - sa.func.count(steps.c[name])).label(f"no_{name}") for name in _DOLLARS),
).where(steps.c.run_id.in_(family(sa.bindparam("run"))))


def _columns(step: Step, names: list[str]) -> dict[str, Any]:
    return {
        **{name: getattr(step, name) for name in names},
        **{name: getattr(step.charge.usage, name) for name in _USAGE},
        "charged_tokens": step.charge.tokens,
        "charged_usd": step.charge.usd,
    }
