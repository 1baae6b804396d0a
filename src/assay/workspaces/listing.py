"""Which entries of a workspace are copied, which are shared by a link, and which are left out."""

import os
import stat
import subprocess
import tempfile
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from assay.core.errors import UsageError
from assay.core.files import MAX_FILE_BYTES
from assay.workspaces.scratch import FOLDER_PREFIX

MAX_ENTRIES = 20_000
MAX_BYTES = 256 * 2**20
SNAPSHOTS = "assay-snapshots"

_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")
_LEFT_OUT = (*_CACHES, ".git", SNAPSHOTS)
_INSTALLED = ("node_modules", ".tox", ".nox", ".hg", ".svn")


class WorkspaceTooLarge(UsageError):
    """A workspace is over the limits of what is copied."""


def holds_secrets(name: str) -> bool:
    return name == ".env" or name.startswith(".env.")


def is_open_database(path: Path) -> bool:
    """Closing any handle on an open SQLite file would drop this process's locks on the store."""
    return path.name.endswith(("-wal", "-shm")) or os.path.exists(f"{path}-wal")


def walk(root: Path, shared: Container[str] = ()) -> Iterator[tuple[str, os.stat_result | None]]:
    """Each entry's path and status, a folder before what it holds. A shared one has no status."""
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        with suppress(FileNotFoundError):
            names = sorted(os.listdir(root / folder))
            for name in names:
                if name in _LEFT_OUT or name.startswith(FOLDER_PREFIX):
                    continue
                with suppress(FileNotFoundError):
                    path = f"{folder}{name}"
                    status = (root / path).lstat()
                    if path in shared or _is_shared(root / path, status):
                        yield path, None
                        continue
                    yield path, status
                    waiting += [f"{path}/"] * stat.S_ISDIR(status.st_mode)


def entries_to_copy(root: Path) -> list[tuple[str, os.stat_result | None]]:
    """If there is too much, the folders that git ignores are shared too."""
    if (found := _within_limits(root, ())) is None:
        found = _within_limits(root, _ignored_folders(root))
    if found is None:
        raise WorkspaceTooLarge(
            f"The workspace {root} is too large to copy: the limit is {MAX_ENTRIES:,} files and "
            f"folders, and {MAX_BYTES // 2**20} MB. Choose a smaller workspace, or have git ignore "
            "its large folders."
        )
    return found


def _within_limits(
    root: Path, shared: Container[str]
) -> list[tuple[str, os.stat_result | None]] | None:
    found, size = [], 0
    for path, status in walk(root, shared):
        found.append((path, status))
        size += status.st_size if status and stat.S_ISREG(status.st_mode) else 0
        if len(found) > MAX_ENTRIES or size > MAX_BYTES:
            return None
    return found


def _is_shared(path: Path, status: os.stat_result) -> bool:
    if stat.S_ISLNK(status.st_mode):
        return False
    if holds_secrets(path.name) or not os.access(path, os.R_OK):
        return True
    if stat.S_ISDIR(status.st_mode):
        installed = path.name in _INSTALLED or any(
            os.path.exists(path / mark) for mark in ("pyvenv.cfg", "conda-meta")
        )
        return installed or os.path.ismount(path) or str(path) == tempfile.gettempdir()
    plain = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES
    return not plain or is_open_database(path)


def _ignored_folders(root: Path) -> set[str]:
    command = "git ls-files -z --others --ignored --exclude-standard --directory"
    with suppress(OSError):
        done = subprocess.run(command.split(), cwd=root, capture_output=True)
        return {each[:-1] for each in os.fsdecode(done.stdout).split("\0") if each.endswith("/")}
    return set()
