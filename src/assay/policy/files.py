"""What a policy pins of files: those that every question shared, and whether each had its own."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from assay.core.attached import AttachedFile, attached
from assay.core.errors import BadFile
from assay.core.task import Task
from assay.policy.document import Setup, SharedFile


def file_pins(shared: Sequence[AttachedFile], tasks: Sequence[Task]) -> dict[str, Any]:
    """The fields of a `Setup`. Each task has the shared files, and then any of its own."""
    own = [len(each.files) > len(shared) for each in tasks]
    return {
        "shared_files": [{"path": _portable(each), "sha256": each.digest} for each in shared],
        "own_files": "all" if all(own) else "some" if any(own) else "none",
    }


def with_pinned(
    setup: Setup, given: Sequence[AttachedFile], folder: Path
) -> tuple[AttachedFile, ...]:
    """The shared files that can be found, as they were, and then the rest of the `given` ones.

    One that is not given is looked for in the current folder, and in the policy's `folder`.
    """
    rest, found = list(given), []
    for pinned in setup.shared_files:
        if twin := next((each for each in rest if each.digest == pinned.sha256), None):
            rest.remove(twin)
        found.append(twin or next(_on_disk(pinned, folder), None))
    return (*filter(None, found), *rest)


def file_changes(setup: Setup, files: Sequence[AttachedFile]) -> Iterator[tuple[str, str]]:
    """Why these files would void the promise, each time with the cure."""
    rest = [each.digest for each in files]
    for pinned in setup.shared_files:
        if pinned.sha256 in rest:
            rest.remove(pinned.sha256)
        else:
            why = f"it was tuned with the file {pinned.path}, which has changed or is not here"
            yield why, "Pass the same again (--file)"
    if rest and setup.own_files == "none":
        yield f"it was tuned with no {'other ' * bool(setup.shared_files)}files", "Undo that"
    if not rest and setup.own_files == "all":
        yield "each question that it was tuned on had a file of its own", "Give one (--file)"


def _on_disk(pinned: SharedFile, folder: Path) -> Iterator[AttachedFile]:
    for path in (Path(pinned.path), folder / pinned.path, folder / Path(pinned.path).name):
        with suppress(BadFile):
            if (file := attached(path)).digest == pinned.sha256:
                yield file


def _portable(file: AttachedFile) -> str:
    path, here = file.path or Path(file.name), Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()
