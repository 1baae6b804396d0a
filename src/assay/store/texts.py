"""Write long JSON as chunks, so that a passage is stored once however often it is repeated."""

from typing import Any

import sqlalchemy as sa

from assay.store.chunks import SHORTEST_TEXT, compressed, cut
from assay.store.contents import CHUNKS
from assay.store.json_columns import ColumnText, encoded


class LongTexts:
    """The chunks of what one run writes to `LongJson` columns in one transaction."""

    def __init__(self) -> None:
        self._chunks: dict[str, bytes] = {}

    def packed(self, row: dict[str, Any], *names: str) -> dict[str, Any]:
        """The row to write, with a reference in place of each of these values that is long."""
        return row | {name: self._text(row[name]) for name in names if row.get(name) is not None}

    def keep(self, connection: sa.Connection, run_id: str) -> None:
        """In the transaction that writes the rows, once the run's own row is locked."""
        if self._chunks:
            CHUNKS.keep(connection, run_id, self._chunks, lambda it: compressed(self._chunks[it]))

    def _text(self, value: Any) -> ColumnText:
        text = encoded(value)
        if len(text) >= SHORTEST_TEXT:
            text, chunks = cut(text)
            self._chunks |= chunks
        return ColumnText(text)
