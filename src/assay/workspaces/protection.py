"""Which files judge a model's work, and so are not its to change."""

import configparser
import os
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from assay.core.errors import UsageError
from assay.workspaces.changes import FileChange, FileState

_TESTS = ("test_*.py", "*_test.py", "tests.py", "*_test.go", "*.test.*", "*.spec.*")
_TEST_FOLDERS = ("tests", "test", "__tests__")
# These steer a run of tests, even if they are new.
_STEERING = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", ".coveragerc"),
    *("sitecustomize*", "usercustomize*", "*.pth", "entry_points.txt"),
)
# A new module at the top would be imported in place of these.
_RUNNERS = ("pytest", "_pytest", "pluggy", "unittest", "doctest", "coverage")
_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_RECIPES = {
    "make": ("Makefile", "makefile", "GNUmakefile", "*.mk"),
    "just": ("justfile", "Justfile"),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
    **dict.fromkeys(("npm", "yarn", "pnpm"), ("package.json",)),
}
_RUN = re.compile(
    r"""(?mx) (?: (?:^|[;&|(]) [ \t@]* (?:\w+=\S*\s+)* (?=[\w.-]*/)
        | (?:python[\d.]*|PYTHON[)}]|\b(?:ba|z|da)?sh|node|ruby|perl|source)
          (?:[ ]+-[a-ln-zA-Z]+)* [ ]+
        | make\b [^\n;&|]* -f[ ]* ) ["']? ([\w./][\w./-]*)"""
)
_PLUGINS = re.compile(
    r"""pytest_plugins\s*=\s*(?:[\[(]([^\])]*)|(.*))|(?<![\w-])-p[ "',]*([\w.]+)"""
)


@dataclass(frozen=True)
class Protection:
    """The files under `root` that one check relies on.

    `globs` are the user's, of which the last that matches decides. `named` are files and folders
    that the check runs. `tools` have their sections of shared settings files protected.
    """

    root: Path
    globs: tuple[str, ...] = ()
    named: frozenset[str] = frozenset()
    tools: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls, root: Path, globs: Iterable[str], line: str = "", tests: Iterable[Path] = ()
    ) -> "Protection":
        """For a check that runs the command `line`, or else these `tests`."""
        named, texts = set[str](), [line]
        for text in texts:  # it grows by each script that is found
            words = set(re.findall(r"[\w-]+", text))
            recipes = [name for word in words & _RECIPES.keys() for name in _RECIPES[word]]
            scripts = (PurePosixPath(each).as_posix() for each in _RUN.findall(text))
            for name in {*recipes, *(it for it in scripts if (root / it).is_file())} - named:
                if (script := _text_of(root / name)) or name in recipes:  # not a built program
                    named.add(name)
                    texts += [script] * (not name.endswith((".py", ".js")))
        arguments = " ".join(re.findall(r"pytest([^\n;&|]*)", "\n".join(texts)))
        given = [*tests, *map(Path, re.findall(r"(?<![\w/:-])[\w.][\w./-]*", arguments))]
        for path in (each for each in given if os.path.exists(root / each)):
            if (root / path).is_file() or re.search("(?i)test|check|spec", path.name):
                named.add(path.as_posix())  # any other folder may hold the code too
        sources = [*_SETTINGS, "pytest.ini", "conftest.py", "tests/conftest.py", "test/conftest.py"]
        settings = "\n".join([*texts, *(_text_of(root / each) for each in sources)])
        for patterns in re.findall(r"python_files\s*=\s*(\[[^\]]*|.*)", settings):
            own = set(re.findall(r"[\w*.-]+", patterns)) - {"*.py", *_TESTS}
            named |= {*own, *(f"*/{each}" for each in own)}
        for found in _PLUGINS.findall(settings):
            for module in re.findall(r"[\w.]+", " ".join(found)):
                named |= {f"{top}{module.replace('.', '/')}.py" for top in ("", "src/")}
        tools = {"pytest", "coverage", *re.findall(r"[\w-]+", " ".join(texts))}
        return cls(root, checked_globs(globs), frozenset(named), frozenset(tools))

    def forbids(self, file: Path, change: FileChange) -> bool:
        if not file.is_relative_to(self.root) or change.is_of_a_folder:
            return False
        path = PurePosixPath(file.relative_to(self.root).as_posix())
        for glob in reversed(self.globs):
            if _matches(path, glob.removeprefix("!")):
                return not glob.startswith("!")
        if _is_any(path.name, _STEERING) or _is_any(str(path), self.named):
            return True
        if path.name in _SETTINGS:
            return self._settings(path, change.before) != self._settings(path, change.after)
        among_tests = any(it.name in _TEST_FOLDERS or str(it) in self.named for it in path.parents)
        if change.before:
            return among_tests or is_test(path.name)
        if among_tests and path.suffix in (".py", ".pyc"):  # it could stand in for what is tested
            return not is_test(path.name) and bool(change.after and change.after.data.strip())
        return str(path).removeprefix("src/").partition("/")[0].partition(".")[0] in _RUNNERS

    def _settings(self, path: PurePosixPath, state: FileState | None) -> dict[str, Any]:
        """The sections that are for the check's tools."""
        text = (state and state.text) or ""
        try:
            if path.suffix == ".toml":
                tables = dict(tomllib.loads(text).get("tool", {}))
            else:
                parser = configparser.ConfigParser(interpolation=None, strict=False)
                parser.read_string(text)
                tables = {name: dict(parser[name]) for name in parser.sections()}
        except (ValueError, TypeError, configparser.Error):
            return {}
        return {name: it for name, it in tables.items() if self.tools & set(name.split(":"))}


def is_test(name: str) -> bool:
    return _is_any(name, _TESTS)


def checked_globs(given: str | Iterable[str]) -> tuple[str, ...]:
    globs = (given,) if isinstance(given, str) else tuple(given)
    for each in globs:
        bare = each.removeprefix("!") if isinstance(each, str) else ""
        if not bare.strip("./") or bare.startswith("/") or ".." in bare.split("/"):
            raise UsageError(
                f"protect takes patterns of paths inside the project, such as data/*.csv, "
                f"not {each!r}."
            )
    return globs


def _matches(path: PurePosixPath, glob: str) -> bool:
    """A pattern covers all that is in a folder. With no slash, it is a name at any depth."""
    glob = glob.removeprefix("./").rstrip("/")
    names = [str(each) for each in (path, *path.parents[:-1])] if "/" in glob else path.parts
    return any(_is_any(name, (glob, glob.replace("**/", ""))) for name in names)


def _is_any(name: str, globs: Iterable[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in globs)


def _text_of(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        start = file.read(2**20)
        return "" if b"\0" in start else start.decode(errors="replace")
    return ""
