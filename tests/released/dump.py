"""Save a store's tables, and put them into an empty database. Assay has no part in either.

A release's store is its rows, with the statements by which it made its tables in each database.
"""

import base64
import functools
from contextlib import contextmanager

import sqlalchemy as sa
from released import records


@contextmanager
def connected(location):
    engine = sa.create_engine(location if "://" in location else f"sqlite:///{location}")
    try:
        with engine.begin() as connection:
            yield connection
    finally:
        engine.dispose()


def save_rows(location, release):
    tables = {}
    with connected(location) as connection:
        (metadata := sa.MetaData()).reflect(connection)
        for table in metadata.sorted_tables:
            rows = connection.execute(table.select().order_by(*table.primary_key)).mappings()
            tables[table.name] = [{name: _text(each) for name, each in r.items()} for r in rows]
    for run in tables["assay_runs"]:
        run.update(host="released.invalid", pid=1)
    records.write(release / "store.json.gz", tables)


@contextmanager
def saving_schema(release):
    """Keep the statements that make and change tables meanwhile, in a file for each database."""

    def keep(connection, cursor, statement, *_):
        if statement.split()[0] in ("CREATE", "ALTER", "DROP"):
            lines = (line.rstrip() for line in statement.strip().splitlines())
            with _schema_file(release, connection).open("a") as file:
                file.write("\n".join(lines) + ";\n\n")

    sa.event.listen(sa.Engine, "before_cursor_execute", keep)
    try:
        yield
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", keep)


def load(release, location):
    with connected(location) as connection:
        for statement in filter(
            str.strip, _schema_file(release, connection).read_text().split(";")
        ):
            connection.exec_driver_sql(statement)
        for name, rows in _rows(release).items():
            connection.execute(sa.table(name, *map(sa.column, rows[0])).insert(), rows)
        if connection.dialect.name == "postgresql":  # rows that bring their ids move no sequence
            connection.exec_driver_sql(
                "SELECT setval(pg_get_serial_sequence('assay_spaces', 'id'), max(id)) "
                "FROM assay_spaces"
            )


@functools.cache
def _rows(release):
    return {
        name: [{column: _value(each) for column, each in row.items()} for row in rows]
        for name, rows in records.read(release / "store.json.gz").items()
        if rows
    }


def _schema_file(release, connection):
    return release / f"schema.{connection.dialect.name}.sql"


def _text(value):
    return {"base64": base64.b64encode(value).decode()} if isinstance(value, bytes) else value


def _value(text):
    return base64.b64decode(text["base64"]) if isinstance(text, dict) else text
