"""The steps of a run that may have very many: counted, searched, and read a page at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from assay.core.recent import RecentValues
from assay.store.chunks import MARK
from assay.store.database import Database
from assay.store.in_flight import HAS_OUTPUT, is_under_way
from assay.store.runs import UNSHOWN
from assay.store.step_tags import GIVES_NONE, GROUPS
from assay.store.steps import Step, read_steps
from assay.store.tables import steps
from assay.store.words import folded, terms_of

_AT_ONCE = 500
_UNREAD = ("role", "finish", "logprobs", "extras", "verifier", "surroundings")  # by a search
_OUTPUT = sa.type_coerce(steps.c.output, sa.Text)
_DRAWN = steps.c.kind.not_in([*UNSHOWN, "phase"])
# The outputs for which `_is_a_fault` may hold. A long one is stored apart, where SQL cannot see it.
_SUSPECTS = (
    *('{"error":%', '%"finish":"length"%', '%"finish":"refused"%', '%"failed":true%'),
    *('{"passed":false%', '{"result":"",%', f'"{GIVES_NONE}%', f"{MARK}%"),
)
_NOTABLE = sa.or_(
    steps.c.status == "started", steps.c.lost_calls > 0, *map(_OUTPUT.like, _SUSPECTS)
)

# For the runs last looked at, whether each output that was read is a fault. Outputs never change.
_faults = RecentValues[dict[tuple[int, float], bool]](8)


@dataclass(frozen=True)
class StepIndex:
    """The numbers of a run's steps, in order: `every` one, and the `running` and `failed` ones."""

    every: list[int]
    running: list[int]
    failed: list[int]


def step_index(database: Database, run_id: str, epoch: int | None) -> StepIndex:
    """`epoch` is that of the run if it is running."""
    names = "seq", "kind", "status", "path", "tags", "finished_at", "lost_calls"
    own, faults = (steps.c.run_id == run_id, _DRAWN), _faults.get(run_id, dict)
    with database.transaction() as connection:
        query = sa.select(*(steps.c[name] for name in names), HAS_OUTPUT).where(*own, _NOTABLE)
        notable = connection.execute(query.order_by(steps.c.seq)).all()
        every = connection.scalars(sa.select(steps.c.seq).where(*own).order_by(steps.c.seq)).all()
        new = [
            it.seq for it in notable if it.finished_at and (it.seq, it.finished_at) not in faults
        ]
        for start in range(0, len(new), _AT_ONCE):
            some = steps.c.seq.in_(new[start : start + _AT_ONCE])
            for each in read_steps(connection, run_id, some, inputs=False):
                faults[each.seq, each.finished_at or 0] = _is_a_fault(each.kind, each.output)
    index, branches = StepIndex(list(every), [], []), set[Any]()
    for step in notable:
        branch = step.path, step.tags.get(GROUPS)
        if is_under_way(step, epoch):
            index.running.append(step.seq)
        elif step.kind == "log" and branch in branches:
            continue  # it repeats the failure of a request
        elif (
            step.status == "started" or step.lost_calls or faults.get((step.seq, step.finished_at))
        ):
            index.failed.append(step.seq)
            branches.add(branch)
    return index


def steps_numbered(database: Database, run_id: str, numbers: Sequence[int]) -> list[Step]:
    """Without their inputs."""
    with database.transaction() as connection:
        return list(read_steps(connection, run_id, steps.c.seq.in_(numbers), inputs=False))


def steps_containing(database: Database, run_id: str, query: str) -> set[int]:
    """The numbers of those with every word in their name, phase, input or output."""
    words, found = terms_of(query), set()
    with database.transaction() as connection:
        for step in read_steps(connection, run_id, _DRAWN, inputs=True):
            names = [step.tags.get(each) for each in ("label", "tool", "model", "phase")]
            text = folded("\n".join(_texts_in([step.kind, names, step.input, step.output])))
            if all(each in text for each in words):
                found.add(step.seq)
    return found


def trial_steps(database: Database, run_id: str) -> list[Step]:
    with database.transaction() as connection:
        return list(read_steps(connection, run_id, steps.c.kind == "trial", inputs=False))


def _is_a_fault(kind: str, output: Any) -> bool:
    match kind, output:
        case "model", {"error": _} | {"finish": "length" | "refused"}:
            return True
        case (
            ("tool", {"failed": True}) | ("check", {"passed": False}) | ("program", {"result": ""})
        ):
            return True
    return kind == "log" and str(output).startswith(GIVES_NONE)


def _texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        yield from _texts_in([it for name, it in data.items() if name not in _UNREAD])
    elif isinstance(data, list):
        for each in data:
            yield from _texts_in(each)
    elif isinstance(data, str):
        yield data
