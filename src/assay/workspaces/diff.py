"""Changes as a patch that `git apply` takes."""

import base64
import difflib
import hashlib
import os
import re
import stat
import string
import zlib
from collections.abc import Iterator

from assay.workspaces.changes import Changes, FileState

# Matching takes time that grows with the square of this. Longer files are replaced whole.
MAX_MATCHED_LINES = 20_000
_NOTHING = FileState(0)


def diff_of(changes: Changes) -> str:
    parts: list[str] = []
    for name in changes.files:
        change = changes.paths[name]
        old, new = (it if it and not it.is_folder else None for it in (change.before, change.after))
        if old and new and stat.S_IFMT(old.mode) != stat.S_IFMT(new.mode):
            parts += [*_file(name, old, None), *_file(name, None, new)]
        elif not (old and new and (old.data, _mode(old)) == (new.data, _mode(new))):
            parts += _file(name, old, new)
    return "".join(parts)


def _file(name: str, old: FileState | None, new: FileState | None) -> Iterator[str]:
    left, right = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    yield f"diff --git {left} {right}\n"
    if old and new:
        if _mode(old) != _mode(new):
            yield f"old mode {_mode(old)}\nnew mode {_mode(new)}\n"
    else:
        yield f"{'new' if new else 'deleted'} file mode {_mode(new or old or _NOTHING)}\n"
    before, after = old or _NOTHING, new or _NOTHING
    if before.data == after.data:
        return
    if before.text is None or after.text is None:
        yield f"index {_blob(old)}..{_blob(new)}\nGIT binary patch\n"
        yield from _literal(after.data)
        return
    yield f"--- {left if old else '/dev/null'}\n+++ {right if new else '/dev/null'}\n"
    for line in _hunks(*(re.findall(r"[^\n]*\n|[^\n]+", it) for it in (before.text, after.text))):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _hunks(old: list[str], new: list[str]) -> list[str]:
    if min(len(old), len(new)) <= MAX_MATCHED_LINES:
        return list(difflib.unified_diff(old, new))[2:]
    heading = f"@@ -1,{len(old)} +1,{len(new)} @@\n"
    return [heading, *(f"-{line}" for line in old), *(f"+{line}" for line in new)]


def _literal(data: bytes) -> Iterator[str]:
    yield f"literal {len(data)}\n"
    packed, lengths = zlib.compress(data), string.ascii_uppercase + string.ascii_lowercase
    for start in range(0, len(packed), len(lengths)):
        piece = packed[start : start + len(lengths)]
        yield f"{lengths[len(piece) - 1]}{base64.b85encode(piece, pad=True).decode()}\n"
    yield "\n"


def _mode(state: FileState) -> str:
    return "120000" if stat.S_ISLNK(state.mode) else "100755" if state.mode & 0o100 else "100644"


def _blob(state: FileState | None) -> str:
    if state is None:
        return "0" * 40
    whole = b"blob %d\0" % len(state.data) + state.data
    return hashlib.sha1(whole, usedforsecurity=False).hexdigest()


def _quoted(name: str) -> str:
    if name.isprintable() and not set(name) & set(' "\\'):
        return name
    plain = set(range(32, 127)) - set(b'"\\')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in os.fsencode(name)) + '"'
