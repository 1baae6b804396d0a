"""Keep the notes of a file in step with it, when it is added again."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from assay.core.describe import count, one_line
from assay.core.errors import UsageError
from assay.memory import index, terms
from assay.memory.documents import NewNotes
from assay.memory.entries import FilePlace, Note
from assay.memory.index import Embedded
from assay.store.namespace import Namespace


def move_to(namespace: Namespace, files: Sequence[FilePlace], notes: Mapping[str, Note]) -> int:
    """Make these stored `notes` the only ones from those files. Returns how many were removed.

    A note that another file has too stays, for that file.
    """
    paths, names = {each.path for each in files}, {each.file for each in files}

    def is_replaced(place: FilePlace) -> bool:
        has_moved = place.file in names and not os.path.exists(place.path)
        return place.path in paths or has_moved

    rows = index.rows_with(namespace, index.FILE, set(map(os.path.basename, paths)))
    rows += namespace.rows("id", [id for id, each in notes.items() if each.places])
    removed = 0
    for row in {each.number: each for each in rows}.values():
        old = Note.model_validate(row.data)
        own = notes[old.id].places if old.id in notes else ()
        places = (*(each for each in old.places if not is_replaced(each)), *own)
        if set(places) == set(old.places):
            continue
        index.remove(namespace, row)
        if places or old.id in notes:
            moved = old.model_copy(update={"places": places})
            index.add(namespace, [replace(Embedded.of(row), entry=moved)])
        else:
            removed += 1
    return removed


def forget(namespace: Namespace, file: FilePlace) -> None:
    before = namespace.next
    if not move_to(namespace, [file], {}) and namespace.next == before:
        raise UsageError(f"Memory has no notes from the file {file.file}.")


def leftovers(namespace: Namespace, documents: NewNotes) -> Iterator[str]:
    """Warnings of notes that may be out of date, but that are not certainly from these files."""
    titles = {each.title for each in documents.notes.values() if each.places} - {""}
    rows = index.rows_with(namespace, index.EXACT, set(map(terms.canonical, titles)))
    unplaced = [
        row.id
        for row in rows
        if row.kind == "note" and row.data["title"] in titles and "places" not in row.data
    ]
    if unplaced:
        yield (
            f"Memory has {count(len(unplaced), 'other note')} with the title of an added file, and "
            "no file on record. If an older version of it was added by Assay 0.5 or earlier, run: "
            f"assay memory forget {' '.join(unplaced)}"
        )
    stored = namespace.scan(kind="note") if documents.folders else ()
    gone = {
        path
        for path in {each["path"] for row in stored for each in row.data.get("places", ())}
        if any(map(Path(path).is_relative_to, documents.folders)) and not os.path.exists(path)
    }
    if gone:
        yield (
            f"Memory still has the notes of {count(len(gone), 'file')} that the folder no longer "
            f"has: {one_line(', '.join(sorted(gone)), 300)}. To remove them: assay memory forget "
            "--file FILE"
        )
