"""Runs inside the sandbox, as a script: runs the tests, and reports each event as a JSON line.

Lines are written as things happen, so a hang or an early exit shows where it was. This file imports
nothing from Assay. With `--dry`, `solution` is a stand-in that has every name and can do nothing.
"""

import gc
import json
import os
import sys
import types
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from typing import Any

import pytest

REPORT = "../report.jsonl"
_MAX_TEXT_CHARS = 20_000


class Probe(MetaPathFinder, Loader):
    def __init__(self, dry: bool) -> None:
        self._dry = dry
        self._folder = os.getcwd()
        self._report = os.open(REPORT, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._called = False

    def emit(self, event: str, name: str = "", text: str = "") -> None:
        text = text.replace(self._folder + "/", "")
        if len(text) > _MAX_TEXT_CHARS:
            text = f"{text[: _MAX_TEXT_CHARS // 2]}\n[...]\n{text[-_MAX_TEXT_CHARS // 2 :]}"
        name = name.partition("::")[2] or name
        os.write(self._report, json.dumps([event, name, text]).encode() + b"\n")

    def pytest_load_initial_conftests(self) -> None:
        """pytest has loaded, and none of the project's code has. Collections may skip it all."""
        gc.freeze()
        gc.enable()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.emit("unloadable", text=report.longreprtext)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            self.emit("collected", item.nodeid)
            if item.get_closest_marker("xfail"):
                self.emit("optional", item.nodeid)
        self.emit("loaded")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._called = False
        self.emit("started", nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.emit("failed", report.nodeid, report.longreprtext)
        elif report.skipped:
            self.emit("skipped", report.nodeid)
            if not self._called:
                self.emit("optional", report.nodeid)
        elif report.when == "call":
            self.emit("passed", report.nodeid)

    def pytest_unconfigure(self) -> None:
        self.emit("finished")

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        """`solution` is the answer, whatever the tests do to `sys.path`."""
        if name != "solution":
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


if __name__ == "__main__":
    gc.disable()
    mode, tests = sys.argv[1:]
    sys.path.insert(0, os.getcwd())  # as `python -m pytest` does
    probe = Probe(dry=mode == "--dry")
    sys.meta_path.insert(0, probe)
    # The project's addopts could select, reorder or distribute the tests.
    options = "-q --tb=short -p no:cacheprovider -o addopts= --rootdir=."
    sys.exit(pytest.main([*options.split(), os.path.join(".", tests)], plugins=[probe]))
