"""Runs inside the sandbox, as `sitecustomize`: imports of a project come from its copy.

An editable install names the original folder, in `sys.path` or in a finder of its own. This file
imports nothing from Assay, and runs on a project's Python, which may be older.
"""

from __future__ import annotations

import json
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REWRITER = "_pytest.assertion.rewrite"


class CopyFinder:
    """Asks the other finders, and moves what they find in the original to the copy."""

    def __init__(self, original: str, copy: str) -> None:
        self._original, self._copy = os.path.join(original, ""), os.path.join(copy, "")
        prefixes = (os.path.join(os.path.realpath(it), "") for it in (sys.prefix, sys.base_prefix))
        self._kept = (self._copy, *(it for it in prefixes if not self._original.startswith(it)))

    def moved(self, path: str) -> str:
        if path.startswith(self._copy):
            return path
        real = os.path.join(os.path.realpath(path), "")
        if not real.startswith(self._original) or real.startswith(self._kept):
            return path
        return os.path.normpath(self._copy + real[len(self._original) :])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: ModuleSpec | None = getattr(finder, "find_spec", _nothing)(name, path, target)
            if spec:
                return self._in_the_copy(spec)
        return None

    def _in_the_copy(self, spec: ModuleSpec) -> ModuleSpec | None:
        folders = [*(spec.submodule_search_locations or ())]
        moved = [self.moved(each) for each in folders]
        if spec.has_location and spec.origin and self.moved(spec.origin) != spec.origin:
            if not os.path.exists(self.moved(spec.origin)):
                raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
            return spec_from_file_location(
                spec.name, self.moved(spec.origin), submodule_search_locations=moved or None
            )
        if moved != folders:
            spec.submodule_search_locations = moved
        return spec


class PytestWatcher:
    """Has pytest, if it is ever imported, guard its tests against objects that match anything."""

    def __init__(self, guard: str, suspects: list[str]) -> None:
        self._guard, self._suspects = guard, suspects

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == _REWRITER else None
        if spec:
            self._load, spec.loader.exec_module = spec.loader.exec_module, self._load_guarded
        return spec  # type: ignore[no-any-return]

    def _load_guarded(self, module: Any) -> None:
        self._load(module)
        spec: Any = spec_from_file_location("assay_equality", self._guard)
        spec.loader.exec_module(guard := module_from_spec(spec))
        guard.guard_pytest(module, self._suspects)


def _nothing(*_: object) -> None:
    return None


def _install() -> None:
    here = os.path.dirname(__file__)
    with open(os.path.join(here, "folders.json")) as file:
        original, copy, suspects = json.load(file)
    finder = CopyFinder(original, copy)
    sys.path[:] = [finder.moved(each) for each in sys.path if each != here]
    sys.meta_path.insert(0, finder)
    if suspects:
        sys.meta_path.insert(0, PytestWatcher(os.path.join(here, "equality.py"), suspects))
    hidden = PathFinder.find_spec("sitecustomize")
    if hidden and hidden.loader:
        hidden.loader.exec_module(module_from_spec(hidden))


if __name__ == "sitecustomize":
    _install()
