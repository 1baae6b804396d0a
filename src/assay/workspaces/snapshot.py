"""A workspace as it was at one moment, from which any number of copies are laid out."""

import hashlib
import os
import shutil
import stat
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import platformdirs

from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.workspaces.changes import Changes, FileState
from assay.workspaces.listing import SNAPSHOTS, entries_to_copy, holds_secrets
from assay.workspaces.scratch import remove_folder

MAX_KEPT_BYTES = 2 * 2**30
MAX_KEPT_DAYS = 30
SHARED = 0  # in place of a mode


class SnapshotEntry(NamedTuple):
    """One path. `content` is a file's digest, or a link's target."""

    mode: int
    content: str = ""
    modified: int = 0


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The entries of `root`. The folder `contents` holds their files, by digest.

    A file that is missing there is taken from `root` again, if it has not changed.
    """

    root: Path
    entries: Mapping[str, SnapshotEntry]
    contents: Path

    @classmethod
    def take(cls, root: Path, contents: Path) -> "Snapshot":
        entries = {}
        try:
            for name, status in entries_to_copy(root):
                if status is None:
                    entries[name] = SnapshotEntry(SHARED)
                elif state := FileState.at(root / name):
                    is_file = stat.S_ISREG(state.mode)
                    content = _keep(contents, state.data) if is_file else os.fsdecode(state.data)
                    entries[name] = SnapshotEntry(state.mode, content, status.st_mtime_ns)
        except OSError as error:
            raise UsageError(f"The workspace {root} cannot be copied: {error}.") from None
        return cls(root, entries, contents)

    def as_data(self) -> dict[str, Any]:
        """This is a stored format."""
        rows = [
            [quote(os.fsencode(name)), it.mode, quote(os.fsencode(it.content)), it.modified]
            for name, it in self.entries.items()
        ]
        return {"version": 1, "root": quote(os.fsencode(self.root)), "entries": rows}

    @classmethod
    def of(cls, data: Mapping[str, Any], root: Path, contents: Path) -> "Snapshot":
        if data["version"] != 1:
            raise UsageError("This run was stored by a later release of Assay. Upgrade it.")
        entries = {
            _unquoted(name): SnapshotEntry(mode, _unquoted(content), modified)
            for name, mode, content, modified in data["entries"]
        }
        with suppress(OSError):
            os.utime(contents)  # it is in use
        return cls(root, entries, contents)

    @cached_property
    def digest(self) -> str:
        rows = ((name, it.mode, it.content) for name, it in self.entries.items())
        return digest_of(ascii(sorted(rows)))

    @cached_property
    def shared(self) -> frozenset[str]:
        return frozenset(name for name, it in self.entries.items() if it.mode == SHARED)

    def outdated(self) -> list[str]:
        """The files that the workspace no longer has as they were."""

        def differs(name: str, entry: SnapshotEntry) -> bool:
            with suppress(OSError):
                if (self.root / name).stat().st_mtime_ns == entry.modified:
                    return False
                return _digest((self.root / name).read_bytes()) != entry.content
            return True

        return [n for n, it in self.entries.items() if stat.S_ISREG(it.mode) and differs(n, it)]

    def state_of(self, name: str) -> FileState | None:
        if (entry := self.entries.get(name)) is None:
            return None
        if stat.S_ISREG(entry.mode):
            return FileState(entry.mode, self._file(name).read_bytes())
        return FileState(entry.mode, os.fsencode(entry.content))

    def lay_out(self, folder: Path, changes: Changes, *, secrets: bool) -> None:
        """Files keep the order of their times, by which `make` decides what to build."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, entry in self.entries.items():
            place = folder / name
            if entry.mode == SHARED:
                if secrets or not holds_secrets(place.name):
                    place.symlink_to(self.root / name)
            elif stat.S_ISDIR(entry.mode):
                place.mkdir(exist_ok=True)
            elif stat.S_ISLNK(entry.mode):
                place.symlink_to(self._target(name, folder))
            else:
                shutil.copyfile(self._file(name), place)
                place.chmod(entry.mode & 0o777)
                os.utime(place, ns=(entry.modified, entry.modified))
        changes.write(folder, disposable=True)
        now = time.time_ns()
        for number, (name, change) in enumerate(changes.paths.items(), -len(changes.paths)):
            if change.after and stat.S_ISREG(change.after.mode):
                os.utime(folder / name, ns=(now, now + number * 1000))
        _lend_repository(self.root / ".git", folder / ".git")

    def _target(self, name: str, folder: Path) -> str:
        """A link into the workspace leads into the copy, and any other where it did."""
        written = self.entries[name].content
        target = Path(os.path.normpath((self.root / name).parent / written))
        if not target.is_relative_to(self.root):
            target = Path(os.path.realpath(self.root / name))
        if not target.is_relative_to(self.root):
            return str(target)
        return os.path.relpath(folder / target.relative_to(self.root), (folder / name).parent)

    def _file(self, name: str) -> Path:
        digest = self.entries[name].content
        if not (kept := self.contents / digest).exists():
            with suppress(OSError):
                _keep(self.contents, (self.root / name).read_bytes())
            if not kept.exists():
                raise UsageError(
                    f"The file {self.root / name} is not as it was where and when the run began. "
                    "Copy that version there, or start a new run."
                )
        return kept


def snapshot_folder(store: str, run_id: str) -> Path:
    """Where a run's files are kept: beside the store, if that is a file."""
    data = platformdirs.user_data_path("assay")
    parent = data if "://" in store else Path(store).expanduser().absolute().parent
    return parent / SNAPSHOTS / quote(run_id, safe="").replace(".", "%2E")


def prune_beside(newest: Path) -> None:
    """Remove other runs' files, the longest unused first, until the rest are within the limits."""
    with suppress(OSError):  # another process is doing the same
        size, oldest = 0, time.time() - MAX_KEPT_DAYS * 86_400
        for folder in sorted(newest.parent.iterdir(), key=lambda it: -it.stat().st_mtime):
            size += sum(each.stat().st_size for each in folder.iterdir())
            if folder != newest and (size > MAX_KEPT_BYTES or folder.stat().st_mtime < oldest):
                remove_folder(folder)


def _keep(contents: Path, data: bytes) -> str:
    if not (kept := contents / _digest(data)).exists():
        contents.mkdir(0o700, parents=True, exist_ok=True)
        draft = contents / f"{os.getpid()}-{threading.get_ident()}"
        draft.write_bytes(data)
        draft.replace(kept)
    return kept.name


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _unquoted(text: str) -> str:
    return unquote(text, errors="surrogateescape")


def _lend_repository(source: Path, target: Path) -> None:
    """A repository that reads the user's history, so that git works in a copy and stays there."""
    with suppress(OSError):
        if source.is_file():  # a worktree or a submodule
            source = source.parent / source.read_text().removeprefix("gitdir:").strip()
        pointer = source / "commondir"
        common = source / pointer.read_text().strip() if pointer.exists() else source
        if not (source / "HEAD").is_file():
            return
        (target / "objects/info").mkdir(parents=True)
        (target / "objects/info/alternates").write_text(f"{(common / 'objects').resolve()}\n")
        shutil.copytree(common / "refs", target / "refs")
        own = [source / "HEAD", source / "index", *source.glob("sharedindex.*")]
        for file in (*own, common / "packed-refs", common / "shallow"):
            if file.exists():
                shutil.copyfile(file, target / file.name)
