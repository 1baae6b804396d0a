"""Notice a tool that writes in the workspace itself, when it should write in a copy."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from assay.workspaces.listing import SNAPSHOTS
from assay.workspaces.scratch import FOLDER_PREFIX

STRAY = (
    "A tool wrote to {} in the workspace itself, which all trials share, so one could pass on "
    "another's work. Have the tool write under workspace(), or outside the workspace."
)
_watching: ContextVar[tuple[Path, list[str]] | None] = ContextVar("assay_strays", default=None)


@contextmanager
def noting_writes(root: Path, paths: list[str]) -> Iterator[None]:
    """Add to `paths` the first file under `root` that this block writes, if it is no log."""
    _listen()
    token = _watching.set((root, paths))
    try:
        yield
    finally:
        _watching.reset(token)


@cache
def _listen() -> None:
    def hook(event: str, arguments: Any) -> None:
        if event not in ("open", "os.rename") or not (watch := _watching.get()):
            return
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            return
        if not isinstance(name := arguments[0 if event == "open" else 1], int):
            root, paths = watch
            path = Path(os.path.realpath(os.fsdecode(name)))
            if not paths and path.is_relative_to(root) and path.suffix != ".log":
                inner, own = path.relative_to(root), (FOLDER_PREFIX, SNAPSHOTS, "__pycache__", ".")
                if not any(each.startswith(own) for each in inner.parts):
                    paths.append(inner.as_posix())

    sys.addaudithook(hook)
