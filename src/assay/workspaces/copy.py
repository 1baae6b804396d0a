"""The copy of a workspace that one piece of work writes in.

A copy is a snapshot and the changes made since. Its folder is only a view of those, which is laid
out when a tool first needs it. So a resume that replays each call's changes has the same copy.
"""

import os
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from assay.core.errors import UsageError
from assay.workspaces.changes import Changes, FileChange, FileState
from assay.workspaces.listing import is_open_database, walk
from assay.workspaces.protection import Protection
from assay.workspaces.scratch import scratch_folder
from assay.workspaces.snapshot import Snapshot

MAX_CHANGED_BYTES = 32 * 2**20


@dataclass
class Origin:
    """A workspace and its snapshot, which `take` makes when it is first needed.

    `strays` are the files that tools have written in the workspace itself.
    """

    root: Path
    take: Callable[[], Snapshot]
    taken: Snapshot | None = None
    strays: list[str] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def snapshot(self) -> Snapshot:
        with self._lock:
            self.taken = self.taken or self.take()
            return self.taken


@dataclass(frozen=True)
class Findings:
    """What was done in a folder: `changes` that count, and paths that are `protected` or `lost`."""

    changes: Changes = field(default_factory=Changes)
    protected: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()


@dataclass(frozen=True)
class CopyRules:
    """What holds in all the copies of one task.

    The tools named in `contained` affect nothing but the copy. If `in_place`, tools work in the
    workspace itself, and only checks get a copy.
    """

    protections: tuple[Protection, ...] = ()
    contained: frozenset[str] = frozenset()
    in_place: bool = False
    python: Path | None = None


class WorkingCopy:
    """A snapshot with the `changes` made since. Methods that touch files block.

    It `is_used` once a tool has asked for its place.
    One that `awaits_strategy` is a trial's. Afterwards, `versions` has its attempts' changes.
    """

    def __init__(self, origin: Origin, rules: CopyRules, changes: Changes | None = None) -> None:
        self.origin, self.rules, self.changes = origin, rules, changes or Changes()
        self._folder: Path | None = None
        self._seen: dict[str, tuple[int, ...] | None] = {}
        self._stack, self._lock = ExitStack(), threading.RLock()
        self._closed = False
        self.awaits_strategy = self.is_used = False
        self.versions: dict[str | None, Changes] = {}

    @property
    def has_folder(self) -> bool:
        return self._folder is not None

    def folder(self) -> Path:
        with self._lock:
            if self._closed:
                raise UsageError("The work that this copy of the workspace was for has ended.")
            if self._folder is None:
                snapshot = self.origin.snapshot()
                folder = self._stack.enter_context(scratch_folder()) / (snapshot.root.name or "top")
                try:
                    snapshot.lay_out(folder, self.changes, secrets=True)
                except OSError as error:
                    raise UsageError(f"The workspace cannot be copied: {error}.") from None
                self._folder, self._seen = folder, self._look(folder)
            return self._folder

    def located(self, path: Path) -> Path:
        """The place in the copy that stands for a place in the workspace."""
        root, self.is_used = self.origin.root, True
        if self.rules.in_place or not path.is_relative_to(root):
            return path
        return path if ".git" in (inner := path.relative_to(root)).parts else self.folder() / inner

    def move_to(self, changes: Changes) -> None:
        with self._lock:
            if changes != self.changes:
                self.changes = changes
                self.release()

    def replay(self, later: Changes) -> None:
        with self._lock:
            self.changes = self.changes.then(later)
            if self._folder:
                later.write(self._folder, disposable=True)

    def capture(self) -> Findings:
        """Take in what was done in the folder since the last time, and undo what is forbidden."""
        with self._lock:
            if self._folder is None:
                return Findings()
            now = self._look(self._folder)
            # A second write can come too soon after the first to change a file's times.
            touched = {name for name, _ in now.items() ^ self._seen.items()} | {*self.changes.paths}
            found = self._findings(self._folder, now, touched)
            self.changes, self._seen = self.changes.then(found.changes), now
            if found.protected:
                self.release()
            return found

    def survey(self) -> Findings:
        """How the workspace itself differs from the snapshot."""
        snapshot = self.origin.snapshot()
        now = self._look(snapshot.root)
        return self._findings(snapshot.root, now, {*now, *snapshot.entries} - snapshot.shared)

    def release(self) -> None:
        """Remove the folder until it is next needed."""
        with self._lock:
            self._folder = None
            self._stack.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self.release()

    def _look(self, folder: Path) -> dict[str, tuple[int, ...] | None]:
        return {
            name: it and (it.st_mtime_ns, it.st_ctime_ns, it.st_size, it.st_mode, it.st_ino)
            for name, it in walk(
                folder, self.origin.snapshot().shared if self.rules.in_place else ()
            )
        }

    def _findings(
        self, folder: Path, now: dict[str, tuple[int, ...] | None], touched: set[str]
    ) -> Findings:
        snapshot, room = self.origin.snapshot(), MAX_CHANGED_BYTES - self.changes.size
        paths, protected, lost = dict[str, FileChange](), list[str](), list[str]()
        apart = snapshot.shared | {name for name, it in now.items() if it is None}
        for name in sorted(touched, key=lambda name: (now.get(name) or (0,), name)):
            if not apart.isdisjoint([name, *map(str, PurePosixPath(name).parents)]):
                lost += [] if is_open_database(snapshot.root / name) else [name]
                continue
            known = self.changes.paths.get(name)
            before = known.after if known else snapshot.state_of(name)
            change = FileChange(before, FileState.at(folder / name) if name in now else None)
            if change.before == change.after or self._is_the_same_link(name, now):
                continue
            whole = replace(change, before=known.before) if known else change
            if any(it.forbids(snapshot.root / name, whole) for it in self.rules.protections):
                protected.append(name)
            elif (grown := _size(change.after) - _size(before if known else None)) > room:
                lost.append(name)
            else:
                paths[name], room = change, room - grown
        for name in protected:  # the folders that hold it stay too
            if name in snapshot.entries:
                for parent in map(str, PurePosixPath(name).parents):
                    paths.pop(parent, None)
        return Findings(Changes(paths), tuple(sorted(protected)), tuple(sorted(lost)))

    def _is_the_same_link(self, name: str, now: dict[str, tuple[int, ...] | None]) -> bool:
        """A copy's link has another target than the original, though nothing has changed it."""
        status = now.get(name)
        return bool(status and stat.S_ISLNK(status[3]) and status == self._seen.get(name))


def _size(state: FileState | None) -> int:
    return len(state.data) if state else 0


_CURRENT: ContextVar[WorkingCopy | None] = ContextVar("assay_working_copy", default=None)


def current_copy() -> WorkingCopy | None:
    return _CURRENT.get()


@contextmanager
def working_in(copy: WorkingCopy) -> Iterator[WorkingCopy]:
    """Tools and checks in this block see the copy. Its folder is removed afterwards."""
    token = _CURRENT.set(copy)
    try:
        yield copy
    finally:
        _CURRENT.reset(token)
        copy.close()


def located(path: Path) -> Path:
    """Where the current work finds a folder of the workspace. It may block."""
    copy = _CURRENT.get()
    return copy.located(Path(os.path.realpath(path))) if copy else path
