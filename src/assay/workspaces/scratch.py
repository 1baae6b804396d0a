"""Temporary folders that a later process removes if their owner was killed."""

import functools
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

FOLDER_PREFIX = "assay-check-"
_LOCK = ".lock"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty private folder. Its owner holds the lock that is beside it."""
    from filelock import FileLock  # slow to import

    parent = Path(tempfile.gettempdir()).resolve()
    _sweep(parent)
    folder = parent / f"{FOLDER_PREFIX}{secrets.token_hex(6)}"
    with FileLock(f"{folder}{_LOCK}", thread_local=False, mode=0o600):
        try:
            folder.mkdir(0o700)
            yield folder
        finally:
            _discard(folder)


def remove_folder(folder: Path) -> None:
    """Code may have left folders that cannot be entered or changed."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, names, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not inner.is_symlink():
                    inner.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _discard(folder: Path) -> None:
    remove_folder(folder)
    with suppress(OSError):
        os.unlink(f"{folder}{_LOCK}")


@functools.cache
def _sweep(parent: Path) -> None:
    from filelock import FileLock

    for lock in parent.glob(f"{FOLDER_PREFIX}*{_LOCK}"):
        folder = lock.with_suffix("")
        with suppress(OSError):  # it is in use, or is another user's
            if folder.is_dir() and not folder.is_symlink():
                with FileLock(lock, timeout=0):
                    _discard(folder)
