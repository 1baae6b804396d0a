"""The user's files that a check needs beside it in its throwaway folder."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from assay.core.errors import UsageError

MAX_COPY_BYTES = 8 * 2**20


@dataclass
class Files:
    """Small files are copied, so the originals stay safe. Folders and large files are linked."""

    copies: dict[str, bytes] = field(default_factory=dict)
    links: dict[str, Path] = field(default_factory=dict)
    executable: set[str] = field(default_factory=set)

    def plus(self, copies: dict[str, bytes]) -> "Files":
        links = {name: target for name, target in self.links.items() if name not in copies}
        return Files(self.copies | copies, links, self.executable)

    def digest(self) -> dict[str, str]:
        return {name: hashlib.sha256(data).hexdigest() for name, data in self.copies.items()}

    def lay_out(self, folder: Path) -> None:
        for name, data in self.copies.items():
            (folder / name).write_bytes(data)
            if name in self.executable:
                (folder / name).chmod(0o700)
        for name, target in self.links.items():
            (folder / name).symlink_to(target)


def read_limited(path: Path, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_COPY_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {what} {path}: {error.strerror}.") from None
    if len(data) > MAX_COPY_BYTES:
        raise UsageError(f"Cannot read {what} {path}: it is over {MAX_COPY_BYTES // 2**20} MB.")
    return data


def mentioned_files(folder: Path, text: str, *, ignore: tuple[str, ...] = ()) -> Files:
    """The entries of `folder` that `text` names, and those that they name in turn.

    A Python module counts as named without its suffix.
    """
    files = Files()
    try:
        entries = {entry for entry in folder.iterdir() if entry.name not in ignore}
    except OSError as error:
        raise UsageError(f"Cannot read the folder {folder}: {error.strerror}.") from None
    texts = [text]
    while texts:
        text = texts.pop()
        for entry in [entry for entry in entries if _names(text, entry)]:
            entries.remove(entry)
            if entry.is_file() and entry.stat().st_size <= MAX_COPY_BYTES:
                data = files.copies[entry.name] = read_limited(entry, "the file")
                if entry.stat().st_mode & 0o100:
                    files.executable.add(entry.name)
                if entry.suffix in (".py", ".sh", ".js") or data.startswith(b"#!"):
                    texts.append(data.decode(errors="replace"))
            else:
                files.links[entry.name] = entry
    return files


def _names(text: str, entry: Path) -> bool:
    name = entry.stem if entry.suffix == ".py" else entry.name
    return name in text and bool(re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", text))
