"""Open a store and bring it to the current version, safely beside other processes."""

import asyncio
import functools
import sqlite3
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from assay.core.errors import StoreError, UsageError, missing_extra
from assay.store.tables import VERSION, VERSION_TABLE

T = TypeVar("T")

_BUSY_SECONDS = 60
_MIGRATION_LOCK = int.from_bytes(b"assay")
_alembic_lock = threading.Lock()  # Alembic keeps its context in module globals


class Database:
    """One store. Methods block; async callers send them to `worker`, which keeps their order."""

    def __init__(self, location: str) -> None:
        url = _parse(location)
        self._sqlite = url.get_backend_name() == "sqlite"
        self.name = location if self._sqlite else url.set(query={}).render_as_string()
        self._path = Path(location)
        self._current = False
        self._spare = _spare_engines(url)
        try:
            self._engine = self._spare.pop()
        except IndexError:
            self._engine = _new_engine(url)
        self.worker = ThreadPoolExecutor(1, "assay-store")

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sa.Connection]:
        try:
            if not self._current:
                self._migrate()
            with self._begin(write) as connection:
                yield connection
        except (sa.exc.DBAPIError, OSError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise StoreError(
                f"The store at {self.name} cannot be used: {cause}. ASSAY_STORE sets its place."
            ) from error

    async def ask(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function that blocks on the store, in its turn."""
        return await asyncio.wrap_future(self.worker.submit(function, *arguments))

    def close(self) -> None:
        self.worker.shutdown()
        self._engine.dispose()
        self._spare.append(self._engine)

    @contextmanager
    def _begin(self, write: bool) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            if self._sqlite:
                # A reader that turns into a writer fails at once if another wrote meanwhile.
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection

    def _migrate(self) -> None:
        if self._sqlite:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if not self._path.exists():
                self._path.touch(0o600)  # prompts and replies are private
        with self._begin(write=False) as connection:
            found = _version(connection)
        if found is not None and found > VERSION:
            raise StoreError(
                f"The store at {self.name} has format {found}, and this Assay reads up to "
                f"{VERSION}. Upgrade Assay, or point ASSAY_STORE elsewhere."
            )
        if found != VERSION:
            from alembic import command, config  # slow to import, and seldom needed

            with _alembic_lock, self._begin(write=True) as connection:
                if not self._sqlite:
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                settings = config.Config(attributes={"connection": connection})
                settings.set_main_option("script_location", "assay.store:migrations")
                command.upgrade(settings, "head")
        self._current = True


_open: dict[str, Database] = {}
_users: Counter[str] = Counter()
_open_lock = threading.Lock()


@contextmanager
def open_database(location: str) -> Iterator[Database]:
    """The store at a SQLite path or a `postgresql://` URL. Concurrent runs share one handle."""
    location = located(location)
    with _open_lock:
        if location not in _open:
            _open[location] = Database(location)
        _users[location] += 1
    try:
        yield _open[location]
    finally:
        with _open_lock:
            _users[location] -= 1
            if not _users[location]:
                del _users[location]
                _open.pop(location).close()


def located(location: str) -> str:
    return location if "://" in location else str(Path(location).expanduser().absolute())


def _parse(location: str) -> sa.URL:
    scheme, separator, _ = location.partition("://")
    if not separator:
        return sa.URL.create("sqlite", database=location)
    if scheme.partition("+")[0] not in ("postgresql", "postgres"):
        raise UsageError(
            f"The store must be a SQLite file's path or a postgresql:// URL, not a {scheme}:// URL."
        )
    try:
        return sa.make_url(location).set(drivername="postgresql+psycopg")
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError("The store's URL should read postgresql://user@host:port/name.") from None


@functools.lru_cache(8)
def _spare_engines(url: sa.URL) -> deque[sa.Engine]:
    """A closed store's engine holds no connection, and has its statements compiled already."""
    return deque(maxlen=2)


def _new_engine(url: sa.URL) -> sa.Engine:
    sqlite = url.get_backend_name() == "sqlite"
    try:
        engine = sa.create_engine(
            url,
            hide_parameters=True,
            pool_pre_ping=not sqlite,
            connect_args={"timeout": _BUSY_SECONDS} if sqlite else {},
        )
    except (ImportError, sa.exc.NoSuchModuleError):
        raise UsageError(missing_extra("A PostgreSQL store", "postgres")) from None
    if sqlite:
        sa.event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # `_begin` opens transactions, around DDL too
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            break
        except sqlite3.OperationalError as error:
            # Two processes that switch to WAL at once get SQLITE_BUSY with no wait.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous=NORMAL")
    connection.execute("PRAGMA foreign_keys=ON")


def _version(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    table = sa.table(VERSION_TABLE, sa.column("version_num", sa.String))
    version: str | None = connection.scalar(sa.select(table.c.version_num))
    return version
