"""The two queues of a batch's review. Each has its rows in a random order that never changes.

So the rows up to the last that was labelled in its turn are a random sample of the queue.
"""

from collections.abc import Set
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from assay.store.database import Database
from assay.store.labels import OF_THE_ROW, STILL_HOLDS
from assay.store.rows import ANSWERED, ROWS, UNANSWERED, ListedRow, row_of
from assay.store.tables import labels, rows

QueueName = Literal["unsure", "audit"]

STATUSES: dict[QueueName, tuple[str, ...]] = {"unsure": UNANSWERED, "audit": ANSWERED}


@dataclass(frozen=True)
class QueueProgress:
    """Of a queue's `size` rows, `reached` have had their turn.

    Of those, `labelled` have a verdict on the answer that they have now, and `wrong` a bad one.
    `gone` has the verdicts, true if right, on rows that have since left the batch.
    """

    size: int
    reached: int
    labelled: int
    wrong: int
    gone: tuple[bool, ...] = ()

    @property
    def passed_over(self) -> int:
        """They were skipped, or were added or answered anew after their turn."""
        return self.reached - self.labelled


def queue_progress(database: Database, job: str, queue: QueueName) -> QueueProgress:
    is_in = rows.c.status.in_(STATUSES[queue])
    # From the labels, which are few, to their rows.
    draw = sa.select(rows.c.draw).where(STILL_HOLDS, sa.case((is_in, 1), else_=0) == 1).limit(1)
    own = sa.select(draw.scalar_subquery().label("draw"), labels.c.correct)
    in_turn = labels.c.job == job, labels.c.source == queue
    done = own.where(*in_turn).subquery()
    wrong = sa.func.count(sa.case((~done.c.correct, done.c.draw)))
    size = sa.select(sa.func.count()).where(rows.c.job == job, is_in)
    with database.transaction() as connection:
        sums = sa.select(sa.func.count(done.c.draw), wrong, sa.func.max(done.c.draw))
        labelled, wrongs, last = connection.execute(sums).one()
        last = -1 if last is None else last
        reached = connection.execute(size.where(rows.c.draw <= last)).scalar_one()
        orphans = sa.select(labels.c.correct).where(*in_turn, ~sa.exists().where(OF_THE_ROW))
        gone = tuple(connection.scalars(orphans))
        return QueueProgress(connection.execute(size).scalar_one(), reached, labelled, wrongs, gone)


def first_without(database: Database, job: str, run_ids: Set[str]) -> tuple[int, int] | None:
    """The draw and the number of the first row, in either queue, that is not of these runs."""
    query = sa.select(rows.c.draw, rows.c.number, rows.c.run_id).order_by(rows.c.draw)
    query = query.where(rows.c.job == job, rows.c.status.in_([*ANSWERED, *UNANSWERED]))
    with database.transaction() as connection:
        found = connection.execute(query.limit(len(run_ids) + 1)).all()
    return next(((it.draw, it.number) for it in found if it.run_id not in run_ids), None)


def next_in_queue(database: Database, job: str, queue: QueueName, after: int) -> ListedRow | None:
    """The first row past that draw which has not been labelled in its turn."""
    waiting = ~sa.exists().where(STILL_HOLDS, labels.c.source == queue)
    query = ROWS.where(rows.c.job == job, rows.c.draw > after, waiting).order_by(rows.c.draw)
    with database.transaction() as connection:
        firsts: list[Any] = [  # one status at a time, which the index has in order
            connection.execute(query.where(rows.c.status == each).limit(1)).first()
            for each in STATUSES[queue]
        ]
    return min(map(row_of, filter(None, firsts)), key=lambda row: row.draw, default=None)
