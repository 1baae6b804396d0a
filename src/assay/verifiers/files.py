"""The copy of the user's project that a check runs in.

Every entry is there, so that a test which lists a folder finds all its cases. Entries are copied
as far as that is cheap, which keeps the originals safe, and linked beyond that.
"""

import asyncio
import hashlib
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from stat import S_ISREG
from typing import Literal

from assay.core.errors import UsageError
from assay.core.files import MAX_FILE_BYTES
from assay.core.log import logger
from assay.verifiers.interpreter import Interpreter
from assay.workspaces.changes import Changes
from assay.workspaces.copy import current_copy
from assay.workspaces.listing import SNAPSHOTS, holds_secrets, is_open_database
from assay.workspaces.scratch import FOLDER_PREFIX
from assay.workspaces.snapshot import Snapshot

MAX_COPIED_BYTES = 32 * 2**20
MAX_COPIED_ENTRIES = 2000

How = Literal["folder", "copy", "link", "overflow"]


@dataclass(frozen=True)
class Project:
    """The files that a check runs in a copy of.

    `focus` is copied first, `extra` is written on top, and names in `omit` are left out. With a
    `snapshot`, the files that it covers are as it has them, with the `changes`.
    """

    root: Path
    focus: Path = Path()
    extra: dict[str, bytes] = field(default_factory=dict)
    omit: tuple[str, ...] = ()
    interpreter: Interpreter = field(default_factory=Interpreter)
    snapshot: Snapshot | None = None
    changes: Changes = field(default_factory=Changes)
    suspects: tuple[str, ...] = ()  # what the model wrote, for a command that may run pytest

    async def as_edited(self) -> "Project":
        """As the current work has it, but with the user's own version of each protected file."""
        if not (snapshot := self._current_snapshot()) or not (copy := current_copy()):
            return self
        changes = copy.changes
        if copy.rules.in_place:
            changes = (await asyncio.to_thread(copy.survey)).changes
        return replace(self, root=self.root.resolve(), snapshot=snapshot, changes=changes)

    def changed_files(self) -> list[str]:
        """Those that were written, by their paths from the `root`."""
        top = self.snapshot.root if self.snapshot else self.root
        written = (n for n, it in self.changes.paths.items() if it.after and S_ISREG(it.after.mode))
        kept = (name for name in written if Path(name).name not in self.omit)
        return [os.path.relpath(top / name, self.root) for name in kept]

    @property
    def top(self) -> Path:
        """The folder that is laid out, which is the whole workspace if the `root` is in it."""
        inside = self.snapshot and self.root.is_relative_to(self.snapshot.root)
        return self.snapshot.root if self.snapshot and inside else self.root.resolve()

    def lay_out(self, top: Path) -> Path:
        """Returns the copy of the `root`."""
        folder = top / self.root.resolve().relative_to(self.top)
        if self.snapshot is None or self.top != self.snapshot.root:
            self._copy_files(folder)
        if self.snapshot:
            inner = top / self.snapshot.root.relative_to(self.top)
            self.snapshot.lay_out(inner, self.changes, secrets=False)
            for name in (*self.snapshot.entries, *self.changes.paths) if self.omit else ():
                if Path(name).name in self.omit and not (inner / name).is_dir():
                    (inner / name).unlink(missing_ok=True)
        for name, data in self.extra.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).unlink(missing_ok=True)  # never write through a link
            (folder / name).write_bytes(data)
        return folder

    def _current_snapshot(self) -> Snapshot | None:
        if not (copy := current_copy()) or not (snapshot := copy.origin.taken):
            return None
        root = self.root.resolve()
        if root.is_relative_to(snapshot.root):
            entry = snapshot.entries.get(root.relative_to(snapshot.root).as_posix())
            return snapshot if root == snapshot.root or (entry and entry.mode) else None
        return snapshot if snapshot.root.is_relative_to(root) else None

    def _copy_files(self, folder: Path) -> None:
        for each in self._way():
            (folder / each.relative_to(self.root)).mkdir(parents=True, exist_ok=True)
        for source, how in self._entries():
            target = folder / source.relative_to(self.root)
            if how == "folder":
                target.mkdir()
            elif how == "copy":
                with suppress(FileNotFoundError):
                    shutil.copy(source, target)
            else:
                target.symlink_to(source)

    def state(self) -> str:
        """Changes whenever a copied file does."""
        snapshot, copy = self._current_snapshot(), current_copy()
        if snapshot and copy and not copy.rules.in_place:
            return snapshot.digest
        digest = hashlib.sha256()
        for source, how in self._entries():
            with suppress(FileNotFoundError):
                if how == "copy":
                    status = source.stat()
                    digest.update(ascii((source, status.st_size, status.st_mtime_ns)).encode())
        return digest.hexdigest()

    def warn_if_large(self) -> None:
        if not self._current_snapshot() and any(how == "overflow" for _, how in self._entries()):
            logger.warning(
                "%s is too large to copy for each check, so part of it is linked, unless tools "
                "write in it. A smaller folder is quicker and safer.",
                self.root,
            )

    def _way(self) -> list[Path]:
        """The folders that lead to the `focus`, and to a workspace that is inside."""
        way = [self.root / part for part in (self.focus, *self.focus.parents)]
        if self.snapshot:
            way += [each for each in self.snapshot.root.parents if each.is_relative_to(self.root)]
            way = [each for each in way if not each.is_relative_to(self.snapshot.root)]
        return list(dict.fromkeys(way))

    def _entries(self) -> Iterator[tuple[Path, How]]:
        way = self._way()
        entries = size = 0
        for start in way:
            waiting = deque([start])
            while waiting:
                for entry in self._listed(waiting.popleft()):
                    if entry in way or (self.snapshot and entry == self.snapshot.root):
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
        left_out = ("__pycache__", SNAPSHOTS, *self.omit)
        return [
            folder / name
            for name in names
            if name not in left_out
            and not holds_secrets(name)
            and not name.startswith(FOLDER_PREFIX)
        ]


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
