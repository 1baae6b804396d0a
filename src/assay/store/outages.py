"""Wait for a PostgreSQL server that has gone away, and repeat what it lost.

A transaction ends in one of three ways. It is committed. Or it is known not to be, and `Undone` is
raised. Or the wait runs out, and nothing is repeated. Each write leaves a receipt in its own
transaction, which tells the first two apart when the answer to a commit was lost.
"""

import math
import os
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from assay.core.errors import StoreError, UsageError
from assay.core.log import logger
from assay.store.tables import receipts

T = TypeVar("T")

WAIT_SECONDS, LONGEST_WAIT = 120, 3600
_PAUSE = 0.2
_MOST_TRIES = 5
_RECEIPT_SECONDS = 24 * LONGEST_WAIT
_RESTARTING = re.compile("the database system is")  # starting up, shutting down, or recovering
_PASSING_CODES = ("08", "57P01", "57P02", "57P03", "40P01")  # the last is a deadlock

_new = postgresql.insert(receipts)
_WRITE_RECEIPT = _new.on_conflict_do_update(
    index_elements=[receipts.c.connection],
    set_={name: _new.excluded[name] for name in ("number", "written_at")},
)
# As a write, it waits for the end of the transaction in question, which a read would not.
_READ_RECEIPT = _new.on_conflict_do_update(
    index_elements=[receipts.c.connection], set_={"written_at": _new.excluded.written_at}
).returning(receipts.c.number)

_reached: set[sa.URL] = set()  # a server that has never answered is more likely misaddressed
_swept: set[sa.URL] = set()


class Undone(StoreError):
    """A transaction was ended by the server, and none of it was committed."""


class _Commits(threading.local):
    count = 0


class PostgresServer:
    """The transactions of one store in PostgreSQL. `name` is the store's, for messages."""

    def __init__(self, engine: sa.Engine, name: str) -> None:
        self._engine, self._name, self._patience = engine, name, _patience()
        self._away_since: float | None = None
        self._noting, self._closed = threading.Lock(), threading.Event()
        self._commits = _Commits()

    @property
    def is_away(self) -> bool:
        return self._away_since is not None

    def stop_waiting(self) -> None:
        self._closed.set()

    def repeating(self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> T:
        """Call it again if it is `Undone`, unless an earlier write of that call was committed."""
        before = self._commits.count
        for _ in range(_MOST_TRIES - 1):
            try:
                return function(*arguments, **keywords)
            except Undone:
                if self._commits.count != before:
                    raise
        return function(*arguments, **keywords)

    @contextmanager
    def transaction(self, write: bool, has_receipts: bool) -> Iterator[sa.Connection]:
        receipt, committing = None, False
        with self.connect() as connection:
            try:
                with connection.begin():
                    yield connection
                    if write and has_receipts:
                        receipt = self._write_receipt(connection)
                    committing = write
            except sa.exc.DBAPIError as error:
                if not _is_passing(error) or (committing and not receipt):
                    raise
                connection.invalidate()
                if not (receipt and self._was_committed(receipt)):
                    raise Undone(
                        f"The store at {self._name} cannot be used: {cause_of(error)}. "
                        "The transaction that this broke off wrote nothing, so try again."
                    ) from error
        self._commits.count += write

    def connect(self) -> sa.Connection:
        while True:
            try:
                connection = self._engine.connect()
            except sa.exc.OperationalError as error:
                if self._engine.url not in _reached and not _RESTARTING.search(str(error.orig)):
                    raise
                self._wait(error)
            else:
                _reached.add(self._engine.url)
                self._away_since = None
                return connection

    def _wait(self, error: sa.exc.DBAPIError) -> None:
        """All who wait share one limit, or each write that is queued would wait in its turn."""
        with self._noting:
            if (since := self._away_since) is None:
                _reached.add(self._engine.url)
                since = self._away_since = time.monotonic()
                if self._patience:
                    text = "The store at %s is away. Waiting up to %g s for it."
                    logger.warning(text, self._name, self._patience)
        if time.monotonic() - since >= self._patience or self._closed.wait(_PAUSE):
            raise StoreError(
                f"The store at {self._name} did not come back within {self._patience:g} s: "
                f"{cause_of(error)}. What it had recorded is kept, so resume once it is back. "
                "ASSAY_STORE_WAIT sets how long to wait."
            ) from error

    def _write_receipt(self, connection: sa.Connection) -> dict[str, Any]:
        if self._engine.url not in _swept:
            _swept.add(self._engine.url)
            old = receipts.c.written_at < time.time() - _RECEIPT_SECONDS
            free = sa.select(receipts.c.connection).where(old).with_for_update(skip_locked=True)
            connection.execute(receipts.delete().where(receipts.c.connection.in_(free)))
        last = connection.info.get("receipt") or {"connection": secrets.token_hex(16), "number": 0}
        receipt: dict[str, Any] = last | {"number": last["number"] + 1, "written_at": time.time()}
        connection.info["receipt"] = receipt
        connection.execute(_WRITE_RECEIPT, receipt)
        return receipt

    def _was_committed(self, receipt: dict[str, Any]) -> bool:
        limit = sa.func.set_config("lock_timeout", f"{math.ceil(self._patience) + 1}s", True)
        tries = 0
        while True:
            with self.connect() as connection:
                try:
                    connection.execute(sa.select(limit))
                    number = connection.scalar(_READ_RECEIPT, receipt | {"number": 0})
                    connection.rollback()
                    return bool(number == receipt["number"])
                except sa.exc.DBAPIError as error:
                    if not _is_passing(error) or (tries := tries + 1) == _MOST_TRIES:
                        raise
                    connection.invalidate()


def cause_of(error: BaseException) -> str:
    return str(getattr(error, "orig", error)).strip().partition("\n")[0].rstrip(".")


def _is_passing(error: sa.exc.DBAPIError) -> bool:
    code = getattr(error.orig, "sqlstate", None) or ""
    return error.connection_invalidated or code.startswith(_PASSING_CODES)


def _patience() -> float:
    text = os.environ.get("ASSAY_STORE_WAIT", "").strip()
    try:
        if 0 <= (seconds := float(text or WAIT_SECONDS)) <= LONGEST_WAIT:
            return seconds
    except ValueError:
        pass
    raise UsageError(f"ASSAY_STORE_WAIT should be from 0 to {LONGEST_WAIT} seconds, not {text!r}.")
