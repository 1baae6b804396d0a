"""Runs inside the sandbox, as a script: runs the tests, and reports each event as a JSON line.

Lines are written as things happen, so a hang or an early exit shows where it was. This file imports
nothing from Assay. With `--dry`, `solution` is a stand-in that has every name and can do nothing.
With `--project` there is no `solution`, and the Python is the project's, which may be older.
"""

from __future__ import annotations

import gc
import hashlib
import json
import os
import sys
import types
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from typing import Any

import pytest
from _pytest.assertion import rewrite
from assay_equality import guard_pytest  # type: ignore[import-not-found]

REPORT = "../report.jsonl"
_MAX_TEXT_CHARS = 20_000


class Probe(MetaPathFinder, Loader):
    def __init__(self, mode: str) -> None:
        self._dry, self._of_project = mode == "--dry", mode == "--project"
        self._folder = os.getcwd()
        self._report = os.open(REPORT, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._called = False

    def emit(self, event: str, name: str = "", text: str = "") -> None:
        text = text.replace(self._folder + "/", "")
        if len(text) > _MAX_TEXT_CHARS:
            text = f"{text[: _MAX_TEXT_CHARS // 2]}\n[...]\n{text[-_MAX_TEXT_CHARS // 2 :]}"
        name = name if self._of_project else name.partition("::")[2] or name
        os.write(self._report, json.dumps([event, name, text]).encode() + b"\n")

    def pytest_load_initial_conftests(self, early_config: pytest.Config, args: list[str]) -> None:
        """pytest has loaded, and none of the project's code has. Collections may skip it all."""
        if early_config.pluginmanager.hasplugin("xdist"):
            args.append("-n0")  # other processes would report nothing here
        gc.freeze()
        gc.enable()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.emit("unloadable", text=report.longreprtext)
        elif report.skipped and self._of_project:
            self.emit("left out", report.nodeid)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            self.emit("collected", item.nodeid, case_of(item) if self._of_project else "")
            if item.get_closest_marker("xfail"):
                self.emit("optional", item.nodeid)
        self.emit("loaded")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._called = False
        self.emit("started", nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.emit("failed", report.nodeid, report.longreprtext)
        elif report.skipped and hasattr(report, "context"):  # a subtest, whose test still passes
            name = f"{report.nodeid} {report.head_line}"
            self.emit("skipped in part", name)
            if not self._called:
                self.emit("optional", name)
        elif report.skipped:
            self.emit("skipped", report.nodeid)
            if self._of_project and {"skip", "skipif", "xfail"} & set(report.keywords):
                self.emit("marked", report.nodeid)
            if not self._called:
                self.emit("optional", report.nodeid)
        elif report.when == "call":
            self.emit("passed", report.nodeid)

    def pytest_unconfigure(self) -> None:
        self.emit("finished")

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        """`solution` is the answer, whatever the tests do to `sys.path`."""
        if name != "solution" or self._of_project:
            return None
        if self._dry:
            return ModuleSpec(name, self, origin="solution.py")
        return spec_from_file_location(name, os.path.join(self._folder, "solution.py"))

    def exec_module(self, module: types.ModuleType) -> None:
        def refuse(*args: Any, **kwargs: Any) -> None:
            self._called = True
            raise NotImplementedError

        def stand_in(name: str) -> type:
            if name.startswith(("__", "_pytest", "pytest")):
                raise AttributeError(name)
            self.emit("needs", name)
            return type(name, (), {"__new__": refuse})

        self.emit("imported")
        vars(module).update(__getattr__=stand_in, __file__="solution.py")


def case_of(item: Any) -> str:
    """A digest of what a test takes from outside its file: parameters, or a doctest's examples."""
    examples = getattr(getattr(item, "dtest", None), "examples", ())
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    case = [[(each.source, each.want) for each in examples], parameters]
    try:
        text = json.dumps(case, default=lambda it: type(it).__name__, skipkeys=True)
    except (ValueError, RecursionError):
        return ""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


if __name__ == "__main__":
    gc.disable()
    mode, *arguments = sys.argv[1:]
    guard_pytest(rewrite, json.load(sys.stdin))
    if mode == "--project" and os.path.isdir("src") and not os.path.exists("src/__init__.py"):
        sys.path.insert(0, os.path.abspath("src"))  # before any installed release of the project
    sys.path.insert(0, os.getcwd())  # as `python -m pytest` does
    probe = Probe(mode)
    sys.meta_path.insert(0, probe)
    options = ["-q", "--tb=short", "--color=no", "--assert=rewrite", "--rootdir=."]
    sys.exit(pytest.main([*options, *arguments], plugins=[probe]))
