"""Files that go with a question. Each is known by its content, and read only when it is sent."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from assay.core.describe import one_line
from assay.core.errors import BadFile, Unreadable, UsageError
from assay.core.file_facts import MAX_BYTES, FileFacts, facts_of
from assay.core.recent import RecentValues

MAX_FILES = 100
MAX_TOTAL_BYTES = 100 * 2**20
NAME_CHARS = 200

_REMEMBERED = 4096
_SETTLED_NS = 2 * 10**9  # a file that changed more lately could change again and keep its times

_digests, _facts = RecentValues[str](_REMEMBERED), RecentValues[FileFacts](_REMEMBERED)


@dataclass(frozen=True)
class AttachedFile:
    """A text file, a picture or a PDF that goes with a question.

    `name` has no folder, and `digest` is the SHA-256 of the content. `read()` gives that content,
    and never a later one. `path` is None if it came from no file on this machine.
    """

    name: str
    digest: str
    facts: FileFacts = field(compare=False, repr=False)
    read: Callable[[], bytes] = field(compare=False, repr=False)
    path: Path | None = field(default=None, compare=False, repr=False)

    @property
    def identity(self) -> dict[str, str]:
        """All that an answer can depend on. It is part of stored digests."""
        return {"name": self.name, "sha256": self.digest}

    def in_memory(self) -> "AttachedFile":
        """The same, but proof against a change on disk."""
        return replace(self, read=partial(bytes, self.read()))


FileChoice = str | os.PathLike[str] | AttachedFile
Files = FileChoice | Iterable[FileChoice]


def attached(path: FileChoice) -> AttachedFile:
    """The file, checked and hashed, or `BadFile`. Asking again for an unchanged one is a `stat`."""
    if isinstance(path, AttachedFile):
        return path
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"files is a list of paths, and a {type(path).__name__} is not one.")
    place = Path(os.path.expanduser(path)).absolute()
    try:
        now, state = time.time_ns(), _state(place)
        digest = (
            _digests.get((place, state), lambda: _sha256(_bytes(place)))
            if now - max(state[-2:]) > _SETTLED_NS
            else _sha256(_bytes(place))
        )
        facts = _facts.get(digest, lambda: facts_of(_unchanged(place, digest)))
    except Unreadable as why:
        raise bad_file(os.fspath(path), why) from None
    return AttachedFile(_name(place.name), digest, facts, partial(_read, place, digest), place)


def attached_bytes(name: str, data: bytes) -> AttachedFile:
    try:
        facts = _facts.get(digest := _sha256(data), partial(facts_of, data))
    except Unreadable as why:
        raise bad_file(name, why) from None
    return AttachedFile(_name(name), digest, facts, partial(bytes, data))


def files_of(given: Any) -> tuple[AttachedFile, ...]:
    """The `files` argument."""
    listed = _listed(given)
    _require_few(listed)
    return within_limits(map(attached, listed))


def within_limits(files: Iterable[AttachedFile]) -> tuple[AttachedFile, ...]:
    """All the files of one question. It stops at the first that is too much."""
    taken, size = [], 0
    for each in files:
        taken.append(each)
        _require_few(taken)
        if (size := size + each.facts.size) > MAX_TOTAL_BYTES:
            raise BadFile(f"A question's files can have at most {MAX_TOTAL_BYTES // 2**20} MB.")
    return tuple(taken)


def joined(first: Sequence[AttachedFile], more: Iterable[AttachedFile]) -> tuple[AttachedFile, ...]:
    """`first`, and those of `more` that are not among them."""
    return within_limits([*first, *(each for each in more if each not in first)])


def contents_of(given: Any) -> tuple[str, ...]:
    """What tells two questions in the same words apart. A bad file stands as its path."""

    def content(path: FileChoice) -> str:
        try:
            return attached(path).digest
        except BadFile:
            return str(path)

    return tuple(map(content, _listed(given)))


def bad_file(name: str, why: Unreadable) -> BadFile:
    return BadFile(one_line(f"Cannot use the file {name}: {why}") + "." * ("Run: " not in str(why)))


def _listed(given: Any) -> list[Any]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        return [] if given is None else [given]
    return list(given)


def _require_few(files: Sequence[object]) -> None:
    if len(files) > MAX_FILES:
        raise BadFile(f"A question can have at most {MAX_FILES} files.")


def _name(given: str) -> str:
    return one_line(given, NAME_CHARS) or "file"


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _state(path: Path) -> tuple[int, ...]:
    """What changes when a file does. The time of the last change cannot be set back."""
    try:
        found = path.stat()
    except (OSError, ValueError) as error:
        raise Unreadable(getattr(error, "strerror", None) or "that is not a path") from None
    if not stat.S_ISREG(found.st_mode):
        raise Unreadable("it is a folder" if path.is_dir() else "it is not an ordinary file")
    if found.st_size > MAX_BYTES:
        raise Unreadable(f"it is over {MAX_BYTES // 2**20} MB")
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _bytes(path: Path) -> bytes:
    _state(path)
    try:
        return path.read_bytes()
    except OSError as error:
        raise Unreadable(error.strerror) from None


def _unchanged(path: Path, digest: str) -> bytes:
    if _sha256(data := _bytes(path)) != digest:
        raise Unreadable("it changed while it was in use. Ask again")
    return data


def _read(path: Path, digest: str) -> bytes:
    try:
        return _unchanged(path, digest)
    except Unreadable as why:
        raise bad_file(str(path), why) from None
