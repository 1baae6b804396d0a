"""Which files a user's code reads, so that a policy can notice when one of them changes."""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

_ASSAY = f"{Path(__file__).parent.parent}{os.sep}"
_CALLS_THE_USER = ("spec.py", "flow.py", "functions.py")  # a strategy, its branches, and its file
_NO_INPUT = (
    *(sysconfig.get_path(each) for each in ("stdlib", "purelib", "platlib")),
    *("/proc/", "/sys/", "/dev/", "/etc/"),
)
_watching: ContextVar["FilesRead | None"] = ContextVar("assay_files_read", default=None)


class FilesRead:
    """What code opens while it is `watching`. A file that it also writes is no input."""

    def __init__(self) -> None:
        self._read, self._written = set[str](), set[str]()

    @contextmanager
    def watching(self) -> Iterator[None]:
        _listen()
        token = _watching.set(self)
        try:
            yield
        finally:
            _watching.reset(token)

    def digests(self) -> dict[str, str]:
        """By each path as the code gave it."""
        written = set(map(os.path.abspath, self._written))
        inputs = (each for each in sorted(self._read) if os.path.abspath(each) not in written)
        return {path: digest for path in inputs if (digest := digest_of_file(Path(path)))}


def digest_of_file(path: Path) -> str:
    """Empty if it cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


@cache
def _listen() -> None:
    def hook(event: str, arguments: Any) -> None:
        if event != "open" or not (files := _watching.get()) or isinstance(arguments[0], int):
            return
        path, writes = os.fsdecode(arguments[0]), arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if writes:
            files._written.add(path)
        elif not path.startswith(_NO_INPUT) and _by_user(sys._getframe(1)):
            files._read.update([path] if os.path.isfile(path) else [])

    sys.addaudithook(hook)


def _by_user(frame: FrameType | None) -> bool:
    """Not by an import, nor by Assay, whose checks and tools read whole folders."""
    while frame:
        if (file := frame.f_code.co_filename).startswith((_ASSAY, "<frozen importlib")):
            return os.path.basename(file) in _CALLS_THE_USER
        frame = frame.f_back
    return True
