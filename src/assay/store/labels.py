"""What people said of answers. `LabelData` is a stored format."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy.dialects import postgresql, sqlite

from assay.core.describe import one_line
from assay.store.database import Database
from assay.store.rows import AskedColumns
from assay.store.tables import labels, rows

# How the answer came to be labelled.
# audit     its turn came in the random audit of a batch's answered rows
# unsure    its turn came among the rows that abstained or failed
# picked    a person chose it in the viewer
# feedback  `assay feedback`, the function or the route
LabelSource = Literal["audit", "unsure", "picked", "feedback"]

OF_A_ROW = ""  # the key of the label of a batch's row

# A label and the row that it is of, whether or not the row's answer has changed since.
OF_THE_ROW = sa.and_(labels.c.run_id == rows.c.run_id, labels.c.key == OF_A_ROW)
STILL_HOLDS = sa.and_(OF_THE_ROW, labels.c.answer_digest == rows.c.answer_digest)


class LabelData(BaseModel):
    """The `right` answer, if it is known, to a question that was `given` another or the same.

    `asked` is None if the run kept only a part of the question. `task` tells apart questions that
    want different sorts of answer. `namespace` is the memory that was taught, and `lesson` what it
    gained. `before` is the label that this one replaced. `draw` is that of its row.
    """

    version: Literal[1] = 1
    asked: AskedColumns | None
    task: str
    given: str
    right: str | None
    is_record: bool = False
    draw: int | None = None
    tests_drift: bool = False
    namespace: str | None = None
    lesson: str | None = None
    before: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class KeptLabel:
    """A person's verdict on the answer that has this digest."""

    run_id: str
    key: str
    job: str | None
    answer_digest: str
    source: LabelSource
    correct: bool
    labelled_at: float
    data: LabelData

    @property
    def in_words(self) -> str:
        if self.correct or not self.data.right:
            return "right" if self.correct else "wrong"
        return f"wrong; the right answer is {one_line(self.data.right, 200)}"

    def as_columns(self) -> dict[str, Any]:
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        return own | {"data": self.data.model_dump()}

    @classmethod
    def of(cls, columns: Any) -> "KeptLabel":
        return cls(**{**columns, "data": LabelData.model_validate(columns["data"])})


def put_label(database: Database, label: KeptLabel) -> None:
    values = label.as_columns()
    with database.transaction(write=True) as connection:
        insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(labels)
        replacing = insert.on_conflict_do_update(index_elements=labels.primary_key, set_=values)
        connection.execute(replacing, values)


def remove_label(database: Database, run_id: str, key: str) -> None:
    with database.transaction(write=True) as connection:
        connection.execute(labels.delete().where(labels.c.run_id == run_id, labels.c.key == key))


def labels_of_run(database: Database, run_id: str) -> dict[str, KeptLabel]:
    """By their keys."""
    query = labels.select().where(labels.c.run_id == run_id).order_by(labels.c.labelled_at)
    with database.transaction() as connection:
        return {it["key"]: KeptLabel.of(it) for it in connection.execute(query).mappings()}


def all_labels(database: Database, run_id: str | None = None) -> Iterator[KeptLabel]:
    """Oldest first. A job has its members'."""
    query = labels.select().order_by(labels.c.labelled_at)
    if run_id:
        query = query.where(sa.or_(labels.c.run_id == run_id, labels.c.job == run_id))
    with database.transaction() as connection:
        found = connection.execute(query, execution_options={"yield_per": 200})
        yield from map(KeptLabel.of, found.mappings())
