"""Which files a model may touch: those in the workspace, after every link has been followed."""

import os
from collections.abc import Iterator
from pathlib import Path

from assay.core.tool import ToolFailure
from assay.kernel.context import workspace
from assay.workspaces.copy import current_copy
from assay.workspaces.listing import SNAPSHOTS, holds_secrets, is_open_database

_NOT_THE_PROJECT = ("node_modules", "__pycache__", SNAPSHOTS)


def locate(path: str) -> Path:
    """The real location of a path that the model gave."""
    root = workspace().resolve()
    target = Path(os.path.realpath(root / path))
    if (copy := current_copy()) and copy.has_folder and not target.is_relative_to(root):
        target = copy.located(target)  # it was named by its full path, or is shared by a link
        if Path(os.path.realpath(target)) != target and target.is_relative_to(root):
            raise ToolFailure(
                f"{path} is off limits: it may hold keys, or is installed, very large or in use."
            )
    # At a loop of links, `realpath` gives up and leaves the rest of the path unresolved.
    if not target.is_relative_to(root) or any(map(os.path.islink, (target, *target.parents))):
        raise ToolFailure(f"{path} is outside the workspace. Use a path inside it, such as `.`.")
    if any(_is_private(part) for part in target.relative_to(root).parts):
        raise ToolFailure(f"{path} is off limits: it may hold keys, or belongs to git.")
    if is_open_database(target):
        raise ToolFailure(f"{path} is a database that is in use.")
    return target


def shown(target: Path) -> str:
    return target.relative_to(workspace().resolve()).as_posix()


def files_under(start: Path) -> Iterator[Path]:
    """The files that a search covers, in a fixed order. Links to folders are not followed."""
    if not start.exists():
        raise ToolFailure(f"There is no file or folder {shown(start)}.")
    if not start.is_dir():
        yield start
    for folder, folders, names in os.walk(start):
        folders[:] = sorted(name for name in folders if _is_project(Path(folder, name)))
        for name in sorted(names):
            try:
                if locate(os.path.join(folder, name)).is_file():
                    yield Path(folder, name)
            except ToolFailure:
                continue


def _is_private(name: str) -> bool:
    """Case is ignored because on macOS it makes no difference."""
    return name.casefold() == ".git" or holds_secrets(name.casefold())


def _is_project(folder: Path) -> bool:
    tooling = folder.name.startswith(".") and folder.name != ".github"
    return not (tooling or folder.name in _NOT_THE_PROJECT or os.path.exists(folder / "pyvenv.cfg"))
