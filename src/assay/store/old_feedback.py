"""Find the runs that were given feedback before labels had a table of their own.

Memory has a record under the key of each answer that taught it. A check can teach too, but then the
run has a step that says so.
"""

from typing import Any

import sqlalchemy as sa

from assay.store.json_columns import JsonText
from assay.store.steps import family
from assay.store.tables import chunks, entries, experiences, spaces, steps


class OldFeedback:
    """What memory holds of people's verdicts. `tables` are the names of those in the store."""

    def __init__(self, connection: sa.Connection, tables: set[str]) -> None:
        self._has_chunks = chunks.name in tables
        self._taught: dict[str, bool] = {}  # by the answer's key: whether it counted as correct
        self._by_people: set[str] = set()
        records = sa.select(spaces.c.name, experiences.c.key, experiences.c.counts).join_from(
            experiences, spaces, spaces.c.id == experiences.c.space
        )
        for name, key, counts in connection.execute(records, execution_options=_STREAMED):
            if counts and name.startswith("policy/"):
                self._by_people.add(key)
            elif counts:
                self._taught[key] = not any(each.get("errors") for each in counts.values())
        examples = sa.select(entries.c.data).where(entries.c.kind == "example")
        found = connection.scalars(examples, execution_options=_STREAMED)
        self._by_people.update(each["case"] for each in found if each.get("case"))

    def is_about(self, connection: sa.Connection, run_id: str) -> bool:
        """Whether any is about an answer of this run, or of one of its members."""
        if not (self._taught or self._by_people):
            return False
        columns = [self._readable(each) for each in (steps.c.input, steps.c.output)]
        query = sa.select(steps.c.kind, *columns).where(
            steps.c.run_id.in_(family(run_id)), steps.c.kind.in_(("case", "learn"))
        )
        taught, checked = set[str](), dict[str, Any]()
        with connection.execute(query, execution_options=_STREAMED) as found:
            for kind, request, output in found:
                if kind == "learn":  # its request is beside the files, if there were any
                    named = request[0] if isinstance(request[0], list) else request
                    checked[named[1]] = output["correct"]
                elif output["key"] in self._by_people:
                    return True
                elif output["key"] in self._taught:
                    taught.add(output["key"])
        return any(checked.get(key) != self._taught[key] for key in taught)

    def _readable(self, column: sa.Column[Any]) -> Any:
        return column if self._has_chunks else sa.type_coerce(column, JsonText)


_STREAMED = {"yield_per": 100}
