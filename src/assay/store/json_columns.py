"""The types of the columns that hold JSON."""

import json
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

from assay.core.keys import masked_data
from assay.store.chunks import MARK, joined

_compact = json.JSONEncoder(separators=(",", ":")).encode


class ColumnText(str):
    """What a column is to hold, already masked and encoded."""

    __slots__ = ()


def encoded(value: Any) -> str:
    """All JSON that is stored passes through here, so this is where keys are kept out."""
    return _compact(masked_data(value))


class JsonText(sa.TypeDecorator[Any]):
    """JSON kept as ASCII text: PostgreSQL refuses NUL in text and NaN in its JSON types."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        if isinstance(value, ColumnText):
            return str(value)
        return None if value is None else encoded(value)

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


class LongJson(JsonText):
    """JSON, or a reference to its chunks if it was written through `texts.LongTexts`.

    A query gets the JSON either way. The chunks come in the same statement, so that a deletion
    cannot get between the two. A condition in SQL sees only the reference.
    """

    cache_ok = True

    def column_expression(self, column: Any) -> Any:
        return sa.type_coerce(_WithChunks(column), self)

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        if value is not None and value.startswith(MARK):
            reference, *parts = value.split(" ")
            pairs = (each.partition(":") for each in parts)
            value = joined(reference, {digest: bytes.fromhex(data) for digest, _, data in pairs})
        return super().process_result_value(value, dialect)


class _WithChunks(sa.FunctionElement[str]):
    """A column's text. After a reference come its chunks, each as ` DIGEST:HEX`."""

    inherit_cache = True


@compiles(_WithChunks)
def _as_sql(element: _WithChunks, compiler: Any, **options: Any) -> str:
    column = compiler.process(element.clauses, **options)
    digests = f"substr({column}, {len(MARK) + 1})"
    if compiler.dialect.name == "postgresql":
        listed = "string_agg(' ' || chunk.digest || ':' || encode(chunk.data, 'hex'), '')"
        among = f"= ANY(ARRAY(SELECT json_array_elements_text(CAST({digests} AS json))))"
    else:
        listed = "group_concat(' ' || chunk.digest || ':' || hex(chunk.data), '')"
        among = f"IN (SELECT value FROM json_each({digests}))"
    chunks = f"SELECT coalesce({listed}, '') FROM assay_chunks AS chunk WHERE chunk.digest {among}"
    is_reference = f"substr({column}, 1, {len(MARK)}) = '{MARK}'"
    return f"CASE WHEN {is_reference} THEN {column} || ({chunks}) ELSE {column} END"
