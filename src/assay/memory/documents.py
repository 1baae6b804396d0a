"""Read users' files as notes."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from assay.core.attached import bad_file
from assay.core.describe import pages
from assay.core.errors import Unreadable, UsageError
from assay.core.file_facts import text_of
from assay.core.files import MAX_FILE_BYTES, read_limited
from assay.core.log import logger
from assay.core.pdf import is_pdf, pdf_pages
from assay.memory.entries import FilePlace, Note
from assay.memory.notes import notes_from

MAX_BYTES = 25 * MAX_FILE_BYTES
_IN_FOLDERS = (".md", ".txt", ".rst", ".pdf")
_OF_RECORDS = (".json", ".jsonl", ".ndjson")


@dataclass
class NewNotes:
    """Notes to add, by id, and the `files` and `folders` that they were read from."""

    notes: dict[str, Note] = field(default_factory=dict)
    files: list[FilePlace] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)

    @classmethod
    def of(cls, given: Any, title: str | None = None) -> Self:
        """Each `Path` is a file or a folder. `title` is for those, in place of their names."""
        given = [given] if isinstance(given, Path | str | Mapping) else given
        if not isinstance(given, Iterable):
            raise UsageError(f"Notes come as a list, not as {type(given).__name__}.")
        documents, listed = cls(), list(given)
        notes_from(listed)  # for its errors, which number the notes
        for each in listed:
            if isinstance(each, Path):
                documents._read(each.expanduser(), title)
            else:
                documents._add(notes_from([each]))
        return documents

    def _read(self, path: Path, title: str | None) -> None:
        files = _files_in(path) if path.is_dir() else [path]
        self.folders += [path.resolve()] * path.is_dir()
        self.files += map(place_of, files)
        notes = [note for each in files for note in _notes_in(each, title)]
        if not notes and path.is_dir():
            raise UsageError(f"{path} holds no {', '.join(_IN_FOLDERS)} file.")
        if not notes and path.suffix.lower() not in _OF_RECORDS:
            raise UsageError(f"{path} is empty.")
        self._add(notes)

    def _add(self, notes: list[Note]) -> None:
        for note in notes:
            before = self.notes.get(note.id, note).places
            places = tuple(dict.fromkeys([*before, *note.places]))
            self.notes[note.id] = note.model_copy(update={"places": places})


def place_of(path: Path, page: int | None = None) -> FilePlace:
    return FilePlace(file=str(path), path=str(path.resolve()), page=page)


def _files_in(folder: Path) -> list[Path]:
    found = sorted(each for each in folder.rglob("*") if each.suffix.lower() in _IN_FOLDERS)
    shown = (f for f in found if not any(p.startswith(".") for p in f.relative_to(folder).parts))
    return [each for each in shown if each.is_file()]


def _notes_in(path: Path, title: str | None) -> list[Note]:
    """No passage of a PDF crosses a page, so that each can name its own."""
    data, title = read_limited(path, "the notes", MAX_BYTES), title or path.stem.replace("_", " ")
    texts: Mapping[Any, str] = _pages(path, data) if is_pdf(data) else {None: _text(path, data)}
    if path.suffix.lower() in _OF_RECORDS and None in texts:
        return _records(path, texts[None])
    return [
        note
        for page, text in texts.items()
        if text.strip()
        for note in notes_from([{"title": title, "text": text}], place_of(path, page))
    ]


def _records(path: Path, text: str) -> list[Note]:
    if not text.strip():
        raise UsageError(f"{path} is empty.")
    notes, is_whole = [], path.suffix.lower() == ".json" or text.lstrip().startswith("[")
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
        return notes_from(notes, place_of(path))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _text(path: Path, data: bytes) -> str:
    if (text := text_of(data)) is None:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def _pages(path: Path, data: bytes) -> dict[int, str]:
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
    return {number: each.text for number, each in enumerate(found, 1)}
