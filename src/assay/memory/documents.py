"""Read users' files as notes."""

import json
from pathlib import Path
from typing import Any

from assay.core.errors import UsageError
from assay.core.files import MAX_FILE_BYTES, read_text
from assay.memory.notes import notes_from

MAX_BYTES = 25 * MAX_FILE_BYTES
_IN_FOLDERS = (".md", ".txt", ".rst")


def read_notes(path: Path, title: str | None) -> list[Any]:
    """A text file is one note. JSON, JSON Lines and a folder of text files hold many."""
    if path.is_dir():
        found = sorted(each for each in path.rglob("*") if each.suffix.lower() in _IN_FOLDERS)
        shown = [f for f in found if not any(p.startswith(".") for p in f.relative_to(path).parts)]
        files = [each for each in shown if each.is_file() and _text(each).strip()]
        if not files:
            raise UsageError(f"{path} holds no {', '.join(_IN_FOLDERS)} file.")
        return [note for each in files for note in read_notes(each, title)]
    text, suffix = _text(path), path.suffix.lower()
    if not text.strip():
        raise UsageError(f"{path} is empty.")
    if suffix not in (".json", ".jsonl", ".ndjson"):
        return [{"title": title or path.stem.replace("_", " "), "text": text}]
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


def _text(path: Path) -> str:
    text = read_text(path, "the notes", MAX_BYTES)
    if "\0" in text or text.startswith("%PDF"):
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
