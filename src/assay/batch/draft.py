"""An output file while it is being written, beside any other process that writes the same one."""

import fcntl
import glob
import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from assay.core.errors import UsageError
from assay.core.files import replacing


class OutputDraft:
    """A `file` that only this process writes, and that takes the place of `path` when told to.

    Its owner holds a lock on it, so one that nobody holds was left by a process that was killed.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.is_shown = path, False
        self._place = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
        try:
            self._found = _status_of(path)
            self._remove_abandoned()
            mode = self._found.st_mode & 0o777 if self._found else 0o666
            descriptor = os.open(self._place, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
        except OSError as error:
            raise self.unwritable(error) from None
        self.file = os.fdopen(descriptor, "r+b")
        with suppress(OSError):  # not every file system has locks, or modes
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if self._found:
                os.fchmod(descriptor, mode)

    @property
    def was_overtaken(self) -> bool:
        """Whether another process has put a file at `path` since this one began."""
        now = _status_of(self.path)
        return bool(now and not (self._found and _is_same(now, self._found)))

    def show_if_as_long(self) -> None:
        """Once it holds as much as the file that it found, unless it `was_overtaken`."""
        is_as_long = self.file.tell() >= (self._found.st_size if self._found else 0)
        if is_as_long and not self.is_shown and not self.was_overtaken:
            self.show()

    def show(self) -> None:
        """Make it the file at `path`, even if another process has replaced it there meanwhile."""
        self.file.flush()
        with suppress(FileNotFoundError):
            self._place.replace(self.path)
        now, own = _status_of(self.path), os.fstat(self.file.fileno())
        if not (now and os.path.samestat(now, own)):
            self.file.seek(0)
            with replacing(self.path) as second, second.open("wb") as target:
                os.fchmod(target.fileno(), own.st_mode & 0o777)
                shutil.copyfileobj(self.file, target)
        self.is_shown = True

    def close(self) -> None:
        self._place.unlink(missing_ok=True)
        self.file.close()

    def unwritable(self, error: OSError) -> UsageError:
        return UsageError(f"{self.path} cannot be written: {error.strerror or error}.")

    def _remove_abandoned(self) -> None:
        for other in self.path.parent.glob(f".{glob.escape(self.path.name)}.{'?' * 8}.partial"):
            with suppress(OSError), other.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                other.unlink()


def _status_of(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _is_same(one: os.stat_result, other: os.stat_result) -> bool:
    """A new file can have the number of one that is gone, and an old one can still be growing."""
    return os.path.samestat(one, other) and one.st_mtime_ns == other.st_mtime_ns
