"""Read, list, search, write and edit files in the workspace. The docstrings are for the model."""

import codecs
import os
import secrets
import shutil
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from assay.core.files import MAX_FILE_BYTES
from assay.core.keys import MASK, masked
from assay.core.tool import ToolFailure, tool
from assay.tools.paths import files_under, locate, shown

PAGE_CHARS = 20_000
MAX_LISTED = 500
MAX_MATCHES = 100
MATCH_CHARS = 300
SEARCH_SECONDS = 10

_editing = threading.Lock()  # two agents in one workspace must not undo each other's edits


@tool(effect="read")
def read_file(path: str, start_line: int = 1) -> str:
    """Read a text file. A long one comes in parts: use start_line to go on."""
    lines = _lines(masked(_text(locate(path))))
    start = max(start_line, 1)
    if start > max(len(lines), 1):
        raise ToolFailure(f"{path} has only {len(lines)} lines.")
    page: list[str] = []
    room = PAGE_CHARS
    for line in islice(lines, start - 1, None):
        if page and len(line) > room:
            following = start + len(page)
            page.append(f"[{len(lines)} lines in all. Go on with start_line={following}.]")
            break
        page.append(line if len(line) <= room else f"{line[:room]} [the line is cut here]")
        room -= len(line) + 1
    return "\n".join(page) or "[The file is empty.]"


@tool(effect="read")
def list_files(path: str = ".", pattern: str = "*") -> str:
    """List the files in a folder and below it. pattern picks by name, such as *.py."""
    return _some(map(shown, _matching(path, pattern)), MAX_LISTED, "No file matches.")


@tool(effect="read")
def search_files(query: str, path: str = ".", pattern: str = "*") -> str:
    """Find the lines that match query, a regular expression, in any case. pattern picks files."""
    import regex  # unlike `re`, it can be given a time limit

    query = normalize("NFC", query)  # an accent may be stored with its letter, or after it
    try:
        wanted = regex.compile(query, regex.IGNORECASE)
    except regex.error:
        wanted = regex.compile(regex.escape(query), regex.IGNORECASE)
    deadline = time.monotonic() + SEARCH_SECONDS

    def matches() -> Iterator[str]:
        for file in _matching(path, pattern):
            with suppress(ToolFailure):  # not text
                for number, line in enumerate(_lines(normalize("NFC", masked(_text(file)))), 1):
                    if (left := deadline - time.monotonic()) <= 0:
                        raise TimeoutError
                    if found := wanted.search(line, timeout=left, concurrent=True):
                        start = max(found.start() - MATCH_CHARS // 2, 0)
                        yield f"{shown(file)}:{number}: {line[start : start + MATCH_CHARS].strip()}"

    try:
        return _some(matches(), MAX_MATCHES, "No line matches.")
    except TimeoutError:
        raise ToolFailure("The search took too long. Use a simpler query or a folder.") from None


@tool(effect="idempotent")
def write_file(path: str, content: str) -> str:
    """Create a file, or replace all of it."""
    target = locate(path)
    if target.exists() and not target.is_file():
        raise ToolFailure(f"{path} is not a plain file.")
    with _editing:
        if MASK in content and target.exists() and masked(before := _text(target)) != before:
            raise ToolFailure(f"{path} holds a key, which you see as {MASK}. Use edit_file.")
        _save(target, content.encode())
    return f"Wrote {shown(target)}."


@tool(effect="unsafe")
def edit_file(path: str, old: str, new: str) -> str:
    """Replace the text old, which must occur exactly once in the file, with new."""
    target = locate(path)
    with _editing:
        text = _text(target)
        if "\r\n" in text:  # the model was shown plain newlines, and the file keeps its own
            windows = [part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new)]
            if windows[0] in text:
                old, new = windows
        spellings = (old, normalize("NFC", old), normalize("NFD", old))  # they look the same
        old = next((spelling for spelling in spellings if spelling in text), old)
        first = text.find(old)
        if not old or first < 0:
            raise ToolFailure(f"old is not in {path}. Read the file, and copy its text exactly.")
        if text.find(old, first + 1) >= 0:
            raise ToolFailure(f"old occurs more than once in {path}. Include more text around it.")
        with target.open("rb") as file:
            marked = file.read(3) == codecs.BOM_UTF8
        _save(target, text.replace(old, new).encode("utf-8-sig" if marked else "utf-8"))
    return f"Edited {shown(target)}."


READING = (read_file, list_files, search_files)
WRITING = (write_file, edit_file)


def _text(target: Path) -> str:
    name = shown(target)
    if not target.is_file():
        problem = "is a folder" if target.is_dir() else "does not exist, or is not a plain file"
        raise ToolFailure(f"{name} {problem}. List the files to see what is there.")
    try:
        if target.stat().st_size > MAX_FILE_BYTES:
            raise ToolFailure(f"{name} is over the limit of {MAX_FILE_BYTES // 2**20} MB.")
        return target.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ToolFailure(f"{name} is not UTF-8 text.") from None
    except OSError as error:
        raise ToolFailure(f"{name} cannot be read: {error.strerror}.") from None


def _lines(text: str) -> list[str]:
    """Split as editors do; `splitlines` also breaks at form feeds, which would shift numbers."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")


def _save(target: Path, data: bytes) -> None:
    """All or nothing, so a crash or a full disk leaves the old content whole."""
    draft = target.with_name(f".assay-{secrets.token_hex(4)}")
    try:
        if target.exists() and not os.access(target, os.W_OK):
            raise ToolFailure(f"{shown(target)} is read-only.")
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise ToolFailure(f"{shown(target)} cannot be written: {error.strerror}.") from None


def _matching(path: str, pattern: str) -> Iterator[Path]:
    start = locate(path)
    patterns = {pattern or "*", pattern.replace("**/", "")}
    for file in files_under(start):
        names = (file.name, shown(file), file.relative_to(start).as_posix())
        if any(fnmatchcase(name, each) for name in names for each in patterns):
            yield file


def _some(lines: Iterable[str], limit: int, none: str) -> str:
    found = list(islice(lines, limit + 1))
    if len(found) > limit:
        found[-1] = f"[These are the first {limit}. Narrow it down to see more.]"
    return "\n".join(found) or none
