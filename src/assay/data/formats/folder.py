"""A folder as data: a row for each file in it, or in the folders below it."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from assay.core.errors import UsageError
from assay.data.row import Row

FILE, FOLDER = "file", "folder"  # the columns: a path from the top folder, and its start

_NOT_DOCUMENTS = ("thumbs.db", "desktop.ini", "__macosx")


def folder_rows(folder: Path, without: Collection[Path]) -> Iterator[Row]:
    """In order of path. Hidden files and those that a system leaves behind are no rows."""
    for path in _files(folder, frozenset()):
        if path.resolve() not in without:
            inner = path.relative_to(folder)
            cells = {FILE: inner.as_posix(), FOLDER: "/".join(inner.parts[:-1])}
            yield Row.of(str(path), cells.items())


def _files(folder: Path, inside: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in inside:  # a link to a folder above it
        return
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise UsageError(f"{folder} cannot be read: {error.strerror}.") from None
    for name in names:
        if not name.startswith((".", "~$")) and name.lower() not in _NOT_DOCUMENTS:
            path = folder / name
            yield from _files(path, inside | {real}) if path.is_dir() else [path]
