"""The copy of the user's project that a check runs in.

Every entry is there, so that a test which lists a folder finds all its cases. Entries are copied
as far as that is cheap, which keeps the originals safe, and linked beyond that.
"""

import hashlib
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from assay.core.errors import UsageError
from assay.core.files import MAX_FILE_BYTES
from assay.core.log import logger

MAX_COPIED_BYTES = 32 * 2**20
MAX_COPIED_ENTRIES = 2000
FOLDER_PREFIX = "assay-check-"

How = Literal["folder", "copy", "link", "overflow"]


@dataclass(frozen=True)
class Project:
    """The files that a check runs in a copy of.

    `focus` is copied first, `extra` is written on top, and names in `omit` are left out.
    """

    root: Path
    focus: Path = Path()
    extra: dict[str, bytes] = field(default_factory=dict)
    omit: tuple[str, ...] = ()

    def lay_out(self, folder: Path) -> None:
        (folder / self.focus).mkdir(parents=True)
        for source, how in self._entries():
            target = folder / source.relative_to(self.root)
            if how == "folder":
                target.mkdir()
            elif how == "copy":
                with suppress(FileNotFoundError):
                    shutil.copy(source, target)
            else:
                target.symlink_to(source)
        for name, data in self.extra.items():
            (folder / name).unlink(missing_ok=True)  # never write through a link
            (folder / name).write_bytes(data)

    def state(self) -> str:
        """Changes whenever a copied file does."""
        digest = hashlib.sha256()
        for source, how in self._entries():
            with suppress(FileNotFoundError):
                if how == "copy":
                    status = source.stat()
                    digest.update(ascii((source, status.st_size, status.st_mtime_ns)).encode())
        return digest.hexdigest()

    def warn_if_large(self) -> None:
        if any(how == "overflow" for _, how in self._entries()):
            logger.warning(
                "%s is too large to copy for each check, so part of it is linked. "
                "A smaller folder is quicker and safer.",
                self.root,
            )

    def _entries(self) -> Iterator[tuple[Path, How]]:
        way = [self.root / part for part in (self.focus, *self.focus.parents)]
        entries = size = 0
        for start in way:
            waiting = deque([start])
            while waiting:
                for entry in self._listed(waiting.popleft()):
                    if entry in way:
                        continue
                    how = _how(entry)
                    entries += 1
                    with suppress(OSError):
                        size += entry.stat().st_size if how == "copy" else 0
                    if how != "link" and (entries > MAX_COPIED_ENTRIES or size > MAX_COPIED_BYTES):
                        how = "overflow"
                    if how == "folder":
                        waiting.append(entry)
                    yield entry, how

    def _listed(self, folder: Path) -> list[Path]:
        try:
            names = sorted(os.listdir(folder))
        except OSError as error:
            raise UsageError(f"Cannot read the folder {folder}: {error.strerror}.") from None
        left_out = ("__pycache__", *self.omit)
        return [
            folder / name
            for name in names
            if name not in left_out
            and not holds_secrets(name)
            and not name.startswith(FOLDER_PREFIX)
        ]


def holds_secrets(name: str) -> bool:
    return name == ".env" or name.startswith(".env.")


def is_open_database(path: Path) -> bool:
    """Closing any handle on an open SQLite file would drop this process's locks on the store."""
    return path.name.endswith(("-wal", "-shm")) or os.path.exists(f"{path}-wal")


def _how(entry: Path) -> How:
    if os.path.islink(entry) or not os.access(entry, os.R_OK):
        return "link"
    if entry.is_dir():
        tooling = entry.name.startswith(".") or entry.name == "node_modules"
        apart = os.path.ismount(entry) or str(entry) == tempfile.gettempdir()
        return "link" if tooling or apart or os.path.exists(entry / "pyvenv.cfg") else "folder"
    with suppress(OSError):
        if (
            entry.is_file()
            and not is_open_database(entry)
            and entry.stat().st_size <= MAX_FILE_BYTES
        ):
            return "copy"
    return "link"
