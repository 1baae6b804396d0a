"""Read users' files as notes."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from assay.core.attached import bad_file
from assay.core.describe import pages
from assay.core.errors import Unreadable, UsageError
from assay.core.file_facts import text_of
from assay.core.files import MAX_FILE_BYTES, read_limited
from assay.core.log import logger
from assay.core.pdf import is_pdf, pdf_pages
from assay.memory.notes import notes_from

MAX_BYTES = 25 * MAX_FILE_BYTES
_IN_FOLDERS = (".md", ".txt", ".rst", ".pdf")


def with_files_read(given: Any) -> Any:
    """The notes, with those of a file or a folder in place of each `Path`."""
    given = [given] if isinstance(given, Path) else given
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        return given
    read = (read_notes(it.expanduser(), None) if isinstance(it, Path) else [it] for it in given)
    return [note for notes in read for note in notes]


def read_notes(path: Path, title: str | None) -> list[Any]:
    """A text file or a PDF is one note. JSON, JSON Lines and a folder hold many."""
    if path.is_dir():
        found = sorted(each for each in path.rglob("*") if each.suffix.lower() in _IN_FOLDERS)
        shown = [f for f in found if not any(p.startswith(".") for p in f.relative_to(path).parts)]
        texts = ((each, _text(each)) for each in shown if each.is_file())
        if not (whole := [_note(each, text, title) for each, text in texts if text.strip()]):
            raise UsageError(f"{path} holds no {', '.join(_IN_FOLDERS)} file.")
        return whole
    text, suffix = _text(path), path.suffix.lower()
    if not text.strip():
        raise UsageError(f"{path} is empty.")
    if suffix not in (".json", ".jsonl", ".ndjson"):
        return [_note(path, text, title)]
    notes, is_whole = [], suffix == ".json" or text.lstrip().startswith("[")
    for number, line in enumerate([text] if is_whole else text.split("\n"), 1):
        try:
            data = json.loads(line) if line.strip() else []
        except (ValueError, RecursionError) as error:
            where = path if is_whole else f"{path}, line {number},"
            raise UsageError(f"{where} is not valid JSON: {error}.") from None
        notes += data if isinstance(data, list) else [data]
    if notes and isinstance(notes[0], dict) and notes[0].get("format") == "assay-memory":
        raise UsageError(f"{path} is an export. Use `assay memory import`.")
    notes = [
        {k.strip().lower(): v for k, v in n.items()} if isinstance(n, dict) else n for n in notes
    ]
    try:
        notes_from(notes)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return notes


def _note(path: Path, text: str, title: str | None) -> dict[str, str]:
    return {"title": title or path.stem.replace("_", " "), "text": text}


def _text(path: Path) -> str:
    if is_pdf(data := read_limited(path, "the notes", MAX_BYTES)):
        return _text_of_pdf(path, data)
    if (text := text_of(data)) is None:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def _text_of_pdf(path: Path, data: bytes) -> str:
    try:
        found = pdf_pages(data)
    except Unreadable as why:
        raise bad_file(str(path), why) from None
    if not any(each.text and each.sort != "unread" for each in found):
        raise UsageError(f"{path} has no text, or only a little on scans. Run OCR on it first.")
    if unread := [number for number, each in enumerate(found, 1) if each.sort == "unread"]:
        logger.warning(
            "%s has little or no text on %s. Pictures are not read.", path, pages(unread)
        )
    return "\n\n".join(each.text for each in found if each.text)
