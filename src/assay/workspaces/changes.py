"""Changes to the files of a workspace: as a value, as stored data, and written to a folder."""

import base64
import hashlib
import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.core.keys import sealed, unsealed


@dataclass(frozen=True)
class FileState:
    """What is at a path: a file and its content, a link and its target, or a folder."""

    mode: int
    data: bytes = b""

    @classmethod
    def at(cls, path: Path) -> "FileState | None":
        try:
            mode = path.lstat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISLNK(mode):
            return cls(stat.S_IFLNK, os.fsencode(os.readlink(path)))
        return cls(mode, path.read_bytes()) if stat.S_ISREG(mode) else cls(stat.S_IFMT(mode))

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(b"%o " % self.mode + self.data).hexdigest()

    @property
    def text(self) -> str | None:
        """None if the content is binary."""
        with suppress(UnicodeDecodeError):
            return None if b"\0" in self.data else self.data.decode()
        return None

    def write(self, path: Path) -> None:
        """All or nothing, and never through a link that is at the path."""
        if self.is_folder:
            path.mkdir(parents=True, exist_ok=True)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".assay-{secrets.token_hex(4)}")
        try:
            if stat.S_ISLNK(self.mode):
                draft.symlink_to(os.fsdecode(self.data))
            else:
                draft.write_bytes(self.data)
                draft.chmod(self.mode & 0o777)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class FileChange:
    """One path before and after. None means that nothing is there."""

    before: FileState | None
    after: FileState | None

    @property
    def is_of_a_folder(self) -> bool:
        return all(each.is_folder for each in (self.before, self.after) if each)


@dataclass(frozen=True, eq=False)
class Changes:
    """Changes by path, with the latest last. Two are equal if they leave the same files."""

    paths: Mapping[str, FileChange] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.paths)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Changes) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @cached_property
    def digest(self) -> str | None:
        """None if nothing is changed."""
        left = sorted(
            (ascii(name), it.after and it.after.digest) for name, it in self.paths.items()
        )
        return digest_of(left)[:16] if left else None

    @property
    def size(self) -> int:
        return sum(len(it.after.data) for it in self.paths.values() if it.after)

    @property
    def files(self) -> list[str]:
        return sorted(name for name, it in self.paths.items() if not it.is_of_a_folder)

    def then(self, later: "Changes") -> "Changes":
        paths = dict(self.paths)
        for name, change in later.paths.items():
            before = paths.pop(name, change).before
            if before != change.after:
                paths[name] = FileChange(before, change.after)
        return Changes(paths)

    def only(self, names: Iterable[str]) -> "Changes":
        wanted = set(names)
        return Changes({name: it for name, it in self.paths.items() if name in wanted})

    def reversed(self) -> "Changes":
        return Changes({name: FileChange(it.after, it.before) for name, it in self.paths.items()})

    def as_data(self) -> dict[str, Any]:
        """This is a stored format. It holds no provider's key."""
        paths = [
            [_stored_bytes(os.fsencode(name)), _stored(it.before), _stored(it.after)]
            for name, it in self.paths.items()
        ]
        return {"version": 1, "paths": paths}

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> "Changes":
        if data["version"] != 1:
            raise UsageError("These changes were stored by a later release of Assay. Upgrade it.")
        paths = {
            os.fsdecode(_read_bytes(name)): FileChange(_read(before), _read(after))
            for name, before, after in data["paths"]
        }
        for name in map(PurePosixPath, paths):
            if name.is_absolute() or {"..", ".git"} & set(name.parts):
                raise UsageError(f"The stored changes name {name}, which is not in the workspace.")
        return cls(paths)

    def conflicts_in(self, root: Path) -> list[str]:
        """The paths that are neither as these changes found them nor as they leave them."""

        def is_in_the_way(name: str, change: FileChange) -> bool:
            for parent in PurePosixPath(name).parents[:-1]:
                place = root / parent
                if place.is_symlink() or place.is_file():
                    return str(parent) not in self.paths
            now = FileState.at(root / name)
            if now and now.is_folder and change.after and not change.after.is_folder:
                inside = (each.relative_to(root).as_posix() for each in (root / name).rglob("*"))
                return any(each not in self.paths for each in inside)
            return now not in (change.before, change.after)

        return sorted(name for name, it in self.paths.items() if is_in_the_way(name, it))

    def write(self, root: Path, *, disposable: bool = False) -> None:
        """A folder that still holds something is removed only if `root` is `disposable`."""
        for name in sorted(self.paths, reverse=True):
            place, after = root / name, self.paths[name].after
            if any((root / each).is_symlink() for each in PurePosixPath(name).parents[:-1]):
                continue
            if place.is_dir() and not place.is_symlink():
                if not (after and after.is_folder):
                    with suppress(OSError):
                        shutil.rmtree(place) if disposable else place.rmdir()
            elif os.path.lexists(place) and (after is None or after.is_folder):
                place.unlink()
        for name, change in self.paths.items():
            if change.after:
                change.after.write(root / name)

    def apply(self, root: Path) -> str | None:
        """Make all the changes in the user's folder, or none. Returns why it made none."""
        try:
            if conflicts := self.conflicts_in(root):
                return f"{listed(conflicts)} changed in the meantime"
            due = self.only(n for n, it in self.paths.items() if FileState.at(root / n) != it.after)
        except OSError as error:
            return f"{error.filename} cannot be read: {error.strerror}"
        try:
            due.write(root)
        except OSError as error:
            made = (n for n, it in due.paths.items() if FileState.at(root / n) != it.before)
            due.only(made).reversed().write(root)
            return f"{root} cannot be written: {error.strerror}"
        return None


def listed(names: Iterable[str]) -> str:
    """The first few, in words."""
    first = [os.fsencode(each).decode(errors="replace") for each in names]
    return ", ".join(first[:5]) + (f" and {len(first) - 5:,} more" if len(first) > 5 else "")


def _stored(state: FileState | None) -> Any:
    return state and [state.mode, _stored_bytes(state.data)]


def _read(data: Any) -> FileState | None:
    return data and FileState(data[0], _read_bytes(data[1]))


def _stored_bytes(data: bytes) -> Any:
    text = FileState(0, data).text
    if text is not None and sealed(text) == text:
        return text
    return [base64.b64encode(sealed(data.decode("latin-1")).encode("latin-1")).decode()]


def _read_bytes(data: Any) -> bytes:
    if isinstance(data, str):
        return data.encode()
    return unsealed(base64.b64decode(data[0]).decode("latin-1")).encode("latin-1")
