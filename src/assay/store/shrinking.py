"""Give the room that deleted rows took back to the file system."""

import sqlalchemy as sa

from assay.store import tables

_INCREMENTAL = 2
_PAGES_AT_ONCE = 2000  # each turn holds the write lock, and needs up to twice this much log
_FEW_PAGES = 256
_LOCK_WAIT = "5s"
_NOT_LOCKED, _DISK_FULL = "55P03", "53100"
_OF_MEMORY = (tables.spaces, tables.entries, tables.postings, tables.experiences, tables.tallies)


def is_mostly_free(connection: sa.Connection) -> bool:
    return (
        2 * _pragma(connection, "freelist_count") > _pragma(connection, "page_count") + _FEW_PAGES
    )


def shrink_file(connection: sa.Connection) -> None:
    """Of SQLite. A file that an earlier release made is rebuilt once, which needs room."""
    if _pragma(connection, "auto_vacuum") != _INCREMENTAL:
        if _pragma(connection, "freelist_count"):
            connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
            connection.exec_driver_sql("VACUUM")
    else:
        for _ in range(0, _pragma(connection, "freelist_count"), _PAGES_AT_ONCE):
            _pragma(connection, "wal_checkpoint(PASSIVE)")
            _script(connection, f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
    _pragma(connection, "wal_checkpoint(TRUNCATE)")


def shrink_tables(connection: sa.Connection, may_lock: bool) -> bool:
    """Of PostgreSQL. False if some room is only marked for reuse, as it is unless it `may_lock`."""
    of_runs = set(tables.metadata.tables.values()) - set(_OF_MEMORY)
    names = {each.name for each in of_runs} & set(sa.inspect(connection).get_table_names())
    connection.exec_driver_sql(f"SET lock_timeout = '{_LOCK_WAIT}'")
    try:
        rebuilt = [may_lock and _vacuum(connection, f"FULL {name}") for name in sorted(names)]
        for name, is_done in zip(sorted(names), rebuilt, strict=True):
            if not is_done:
                _vacuum(connection, name)
    finally:
        connection.invalidate()  # with its setting
    return all(rebuilt)


def size_of_tables(connection: sa.Connection) -> int:
    """Of PostgreSQL, in bytes, with their indexes."""
    sizes = (
        sa.func.pg_total_relation_size(sa.func.to_regclass(it)) for it in tables.metadata.tables
    )
    return sum(filter(None, connection.execute(sa.select(*sizes)).one()))


def _vacuum(connection: sa.Connection, what: str) -> bool:
    try:
        connection.exec_driver_sql(f"VACUUM {what}")
    except sa.exc.DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) not in (_NOT_LOCKED, _DISK_FULL):
            raise
        return False
    return True


def _pragma(connection: sa.Connection, name: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())


def _script(connection: sa.Connection, statement: str) -> None:
    """Python's `execute` takes one step of a statement with no columns, and so frees one page."""
    driver = connection.connection.driver_connection
    assert driver is not None
    try:
        driver.executescript(statement)
    except driver.Error as error:
        raise sa.exc.OperationalError(statement, None, error) from error
