"""The git work behind worktrees. Everything here blocks."""

import os
import subprocess
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from assay.core.errors import UsageError

# Inside a git hook these are set, and would send every command to the hook's repository.
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}


@dataclass(frozen=True)
class Repository:
    """The git repository that holds a workspace.

    `common` is the `.git` folder; `inner` leads from the checkout's top to the workspace.
    """

    common: Path
    inner: str
    head: str

    @classmethod
    def at(cls, folder: Path) -> "Repository":
        try:
            found = _git(folder, "rev-parse", "--git-common-dir", "--show-prefix", "HEAD")
        except UsageError as error:
            raise UsageError(
                f'isolation="worktree" needs a git repository with a commit at {folder}. {error}'
            ) from None
        common, inner, head = found.splitlines()
        return cls((folder / common).resolve(), inner, head)

    def path(self, name: str) -> Path:
        """Inside `.git`, so that no checkout gains a folder that it would have to ignore."""
        return self.common / "assay" / name

    def ensure(self, name: str, base: str) -> None:
        """Make the worktree, unless an earlier execution has."""
        path = self.path(name)
        with self._lock():
            # git holds this file until the checkout is whole, so it marks one that was cut short.
            half_made = self._records(name) / "locked"
            if half_made.exists() and half_made.read_text().strip() == "initializing":
                _git(self.common, "worktree", "remove", "--force", "--force", str(path))
            if not (path / ".git").exists():
                start = [branch(name)] if self._tip(name) else ["-b", branch(name), base]
                _git(self.common, "worktree", "add", "--force", str(path), *start)
        (path / self.inner).mkdir(parents=True, exist_ok=True)

    def remove_if_untouched(self, name: str, base: str) -> bool:
        """Returns whether there is work to keep. A file that git ignores is work, too."""
        path = self.path(name)
        if not path.exists():
            return False
        # Named outright: the agent could have rewritten the `.git` file that points to it.
        own = (f"--git-dir={self._records(name)}", f"--work-tree={path}")
        listed = _git(
            path, *own, "status", "--porcelain", "-z", "--untracked-files=all", "--ignored"
        )
        changed = any(
            not (entry.startswith("!!") and _CACHES & set(entry[3:].split("/")))
            for entry in filter(None, listed.split("\0"))
        )
        if changed or {_git(path, *own, "rev-parse", "HEAD").strip(), self._tip(name)} != {base}:
            return True
        with self._lock(), suppress(UsageError):  # what git will not remove is kept
            _git(self.common, "worktree", "remove", "--force", str(path))
            _git(self.common, "branch", "-D", branch(name))
        return path.exists()

    def _records(self, name: str) -> Path:
        return self.common / "worktrees" / name

    def _tip(self, name: str) -> str:
        ref = f"refs/heads/{branch(name)}"
        return _git(self.common, "for-each-ref", "--format=%(objectname)", ref).strip()

    def _lock(self) -> AbstractContextManager[object]:
        """git fails if it meets a worktree that another command is still making."""
        from filelock import FileLock  # slow to import

        return FileLock(self.common / "assay.lock")


def branch(name: str) -> str:
    return f"assay/{name}"


def _git(folder: Path, *arguments: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments],
            env=environment | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise UsageError("git is not installed.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise UsageError(f"git says: {said}")
    return os.fsdecode(done.stdout)


@dataclass(frozen=True)
class Worktree:
    """A checkout that an agent changed. Assay commits nothing, so look in `path`."""

    path: Path
    branch: str
    label: str | None
