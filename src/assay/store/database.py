"""Open a store and bring it to the current version, safely beside other processes."""

import asyncio
import functools
import sqlite3
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from assay.core.errors import StoreError, UsageError, missing_extra
from assay.store.full_disk import NoRoom, lacks_room, unfinished_rewrite
from assay.store.outages import PostgresServer, cause_of
from assay.store.shrinking import is_mostly_free, shrink_file
from assay.store.tables import VERSION, VERSION_TABLE

T = TypeVar("T")

_BUSY_SECONDS = 60
_CONNECT_SECONDS = 10
_LOOK_AGAIN_SECONDS = 0.1
_THREAD = "assay-store"
_MIGRATION_LOCK = int.from_bytes(b"assay")
_alembic_lock = threading.Lock()  # Alembic keeps its context in module globals


class Database:
    """One store. Methods block; async callers send them to `worker`, which keeps their order.

    With PostgreSQL, `worker` is `repeating`. So a function that is sent to it must be able to start
    again for as long as it has committed nothing.
    """

    def __init__(self, location: str) -> None:
        url = _parse(location)
        is_file = url.get_backend_name() == "sqlite"
        self.name = location if is_file else url.set(query={}).render_as_string()
        self.path = Path(location) if is_file else None
        self._current = False
        self._spare = _spare_engines(url)
        try:
            self._engine = self._spare.pop()
        except IndexError:
            self._engine = _new_engine(url)
        self._server = None if is_file else PostgresServer(self._engine, self.name)
        self.worker = (
            _RepeatingWorker(self._server) if self._server else ThreadPoolExecutor(1, _THREAD)
        )

    @property
    def is_away(self) -> bool:
        """Whether its server is being waited for."""
        return bool(self._server and self._server.is_away)

    @contextmanager
    def transaction(self, *, write: bool = False, migrate: bool = True) -> Iterator[sa.Connection]:
        """Without `migrate`, the store may have any older format."""
        try:
            if migrate and not self._current:
                self.repeating(self._migrate)
            with self._begin(write, receipt=migrate) as connection:
                yield connection
        except (sa.exc.DBAPIError, OSError) as error:
            raise self._unusable(error) from error

    @contextmanager
    def maintenance(self) -> Iterator[sa.Connection]:
        """A connection for the statements that cannot be inside a transaction."""
        try:
            with self._server.connect() if self._server else self._engine.connect() as connection:
                if self._server:
                    connection.execution_options(isolation_level="AUTOCOMMIT")
                yield connection
        except (sa.exc.DBAPIError, OSError) as error:
            raise self._unusable(error) from error

    def repeating(self, function: Callable[[], T]) -> T:
        """Call a function again if the server goes away before it has committed anything."""
        return self._server.repeating(function) if self._server else function()

    async def ask(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function that blocks on the store, in its turn."""
        future = asyncio.wrap_future(self.worker.submit(function, *arguments))
        if self._server and (task := asyncio.current_task()) and task.cancelling():
            await self.unless_away(future)
        return await future

    async def unless_away(self, future: asyncio.Future[T]) -> None:
        """Wait for what a cancelled task still has to write: Ctrl-C must not wait for a server."""
        while not (await asyncio.wait([future], timeout=_LOOK_AGAIN_SECONDS))[0]:
            if self.is_away:
                future.add_done_callback(asyncio.Future.exception)  # nobody will ask for it
                raise StoreError(f"The store at {self.name} is away.")

    def format(self) -> str | None:
        """The one that it has now, which must not be a newer one. None if it is empty."""
        with self.transaction(migrate=False) as connection:
            found = _version(connection)
        if found is not None and found > VERSION:
            raise StoreError(
                f"The store at {self.name} has format {found}, and this Assay reads up to "
                f"{VERSION}. Upgrade Assay, or point ASSAY_STORE elsewhere."
            )
        return found

    def close(self) -> None:
        if self._server:
            self._server.stop_waiting()
        self.worker.shutdown()
        self._engine.dispose()
        self._spare.append(self._engine)

    def _begin(self, write: bool, receipt: bool) -> AbstractContextManager[sa.Connection]:
        if self._server:
            return self._server.transaction(write, receipt)
        return self._begin_in_file(write)

    @contextmanager
    def _begin_in_file(self, write: bool) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            # A reader that turns into a writer fails at once if another wrote meanwhile.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection

    def _migrate(self) -> None:
        """In one transaction, so a store whose migration fails or is killed stays as it was."""
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(0o600)  # prompts and replies are private
        if (found := self.format()) != VERSION:
            from alembic import command, config  # slow to import, and seldom needed

            with _alembic_lock, self._begin(write=True, receipt=False) as connection:
                if self._server:
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                settings = config.Config(attributes={"connection": connection})
                settings.set_main_option("script_location", "assay.store:migrations")
                command.upgrade(settings, "head")
            if found and self.path:
                with suppress(StoreError), self.maintenance() as connection:  # it works unshrunk
                    if is_mostly_free(connection):
                        shrink_file(connection)
        self._current = True

    def _unusable(self, error: Exception) -> StoreError:
        cause = cause_of(error)
        start = f"The store at {self.name} cannot be used: {cause}."
        if self.path and (advice := unfinished_rewrite(self.path, error)):
            return StoreError(f"{start} {advice}")
        if lacks_room(error):
            return NoRoom(f"{start} If its disk is full, `assay runs prune` makes room.", cause)
        return StoreError(f"{start} ASSAY_STORE sets its place.")


class _RepeatingWorker(ThreadPoolExecutor):
    def __init__(self, server: PostgresServer) -> None:
        super().__init__(1, _THREAD)
        self._server = server

    def submit(self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        return super().submit(self._server.repeating, function, *arguments, **keywords)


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
    patience = {} if "connect_timeout" in url.query else {"connect_timeout": _CONNECT_SECONDS}
    try:
        engine = sa.create_engine(
            url,
            hide_parameters=True,
            pool_pre_ping=not sqlite,
            connect_args={"timeout": _BUSY_SECONDS} if sqlite else patience,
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
            if connection.execute("PRAGMA page_count").fetchone() == (0,):
                # Only a new file takes this, which lets it shrink with no room for a second copy.
                connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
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
