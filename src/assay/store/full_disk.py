"""Work on a SQLite store whose disk is full, by way of a copy on another disk.

SQLite needs room to delete, and even to read. While the copy is in use, the store is locked as
SQLite would lock it. While the copy is written back, the store's first bytes say where the copy is,
so a process that is killed then leaves an error that says how to finish, and no damaged database.
"""

import errno
import os
import shlex
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from assay.core.errors import StoreError

_NOTE = b"Assay is copying this store back from\n"
_HEAD = 4096  # the bytes that the note takes the place of
_SPARE_BYTES = 16 * 2**20
_IN_MEMORY = "/dev/shm"
_NO_ROOM = {
    *("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_SHMOPEN"),
    "SQLITE_IOERR",  # all that VACUUM says of a write that failed
    "53100",  # PostgreSQL's
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG),
}


class NoRoom(StoreError):
    """The store cannot be used, and a full disk may be why."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


def lacks_room(error: BaseException) -> bool:
    cause = getattr(error, "orig", error)
    return any(
        getattr(cause, it, 0) in _NO_ROOM for it in ("sqlite_errorname", "sqlstate", "errno")
    )


def unfinished_rewrite(path: Path, error: BaseException) -> str | None:
    """What to do, if the error is that of a store which was being written back."""
    if getattr(getattr(error, "orig", None), "sqlite_errorcode", 0) == sqlite3.SQLITE_NOTADB:
        with suppress(OSError), path.open("rb") as file:
            if (head := file.read(_HEAD)).startswith(_NOTE):
                return _how_to_finish(os.fsdecode(head[len(_NOTE) :].rstrip(b"\0")), path)
    return None


def size_of_file(path: Path) -> int:
    """In bytes, with its log."""
    return sum(each.stat().st_size for each in (path, _log_of(path)) if each.exists())


@contextmanager
def copy_elsewhere(path: Path, *, write_back: bool) -> Iterator[Path]:
    """A copy of the store. This process must have neither open when the block starts or ends."""
    path = path.resolve()
    with path.open("r+b", buffering=0) as store:
        _lock(store, path)
        folder = Path(tempfile.mkdtemp(prefix="assay-store-", dir=_roomy_place(path)))
        copy, is_needed = folder / "store.db", False
        try:
            with copy.open("wb") as file:
                shutil.copyfileobj(store, file)  # closing a second handle would drop the lock
            if _log_of(path).exists():
                shutil.copyfile(_log_of(path), _log_of(copy))
            yield copy
            if write_back:
                _require_fit(copy, path)
                is_needed = True
                _write_back(copy, store, path)
                is_needed = False
        except OSError as error:
            rest = _how_to_finish(str(copy), path) if is_needed else "The store is as it was."
            raise StoreError(
                f"The store at {path} cannot be pruned by way of {folder}: {error.strerror}. {rest}"
            ) from None
        finally:
            if not is_needed:
                shutil.rmtree(folder, ignore_errors=True)


def _lock(store: BinaryIO, path: Path) -> None:
    """Whoever has a store open has locked some of its bytes, so a lock on all shuts them out."""
    import fcntl

    try:
        fcntl.lockf(store, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        raise StoreError(
            f"The disk of {path} is full, and another process has the store open. Stop that "
            "process, which may be `assay serve`, and try again."
        ) from None


def _roomy_place(path: Path) -> Path:
    """With room for the copy, and for rebuilding it."""
    needed = 2 * size_of_file(path) + _SPARE_BYTES
    for place in filter(None, [os.environ.get("TMPDIR"), "/var/tmp", "/tmp", _IN_MEMORY]):
        with suppress(OSError):
            if os.access(place, os.W_OK) and shutil.disk_usage(place).free >= needed:
                return Path(place).absolute()
    raise StoreError(
        f"The disk of {path} is full, and no other has room for a copy. Set TMPDIR to a folder "
        f"with {needed // 10**6 + 1:,} MB free, or make some room, and try again."
    )


def _require_fit(copy: Path, path: Path) -> None:
    """The copy must be whole in one file, and safe on its disk, before the store is touched."""
    import resource

    size, (limit, _) = copy.stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    room = size_of_file(path) + shutil.disk_usage(path).free
    if size < size_of_file(copy) or size > room or 0 <= limit < size:
        raise OSError(errno.ENOSPC, "what is left of it does not fit its disk")
    with copy.open("rb") as file:
        os.fsync(file.fileno())


def _write_back(copy: Path, store: BinaryIO, path: Path) -> None:
    """The log goes first, since SQLite would apply it to the copy's pages."""
    _write_head(store, (_NOTE + os.fsencode(copy)).ljust(_HEAD, b"\0"))
    for ending in ("-wal", "-shm"):
        Path(f"{path}{ending}").unlink(missing_ok=True)
    with copy.open("rb") as source, open(store.fileno(), "wb", closefd=False) as target:
        head = source.read(_HEAD)
        shutil.copyfileobj(source, target)
        target.truncate()
    os.fsync(store.fileno())
    _write_head(store, head)


def _write_head(store: BinaryIO, head: bytes) -> None:
    store.seek(0)
    store.write(head)
    os.fsync(store.fileno())


def _how_to_finish(copy: str, path: Path) -> str:
    command = shlex.join(["rm", "-f", str(_log_of(path))]), shlex.join(["cp", copy, str(path)])
    return f"A prune was stopped while it wrote the store. To finish, run: {' && '.join(command)}"


def _log_of(path: Path) -> Path:
    return Path(f"{path.resolve()}-wal")
