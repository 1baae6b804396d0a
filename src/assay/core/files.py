"""Read and write users' small files."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from assay.core.errors import UsageError
from assay.core.log import logger

MAX_FILE_BYTES = 8 * 2**20


def read_limited(path: Path, what: str, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {what} {path}: {error.strerror}.") from None
    if len(data) > limit:
        raise UsageError(f"Cannot read {what} {path}: it is over {limit // 2**20} MB.")
    return data


def read_text(path: Path, what: str, limit: int = MAX_FILE_BYTES) -> str:
    try:
        return read_limited(path, what, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write, which then takes that of `path`. If it fails, what was there stays."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_whole(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def text_or_file(value: str, what: str) -> str:
    """`@FILE` is the text that the file holds, and `@@` starts a text with one `@`."""
    if not value.startswith("@") and os.path.isfile(value):
        logger.warning("%s is taken as text. For what that file holds, write @%s.", value, value)
    if not value.startswith("@") or value.startswith("@@"):
        return value.removeprefix("@")
    path = Path(value[1:]).expanduser()
    if not (text := read_text(path, what).replace("\r\n", "\n").strip()):
        raise UsageError(f"{path} is empty, and should hold {what}.")
    return text
