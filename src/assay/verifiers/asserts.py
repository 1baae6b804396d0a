"""A few lines of Python assertions as a verifier, as data sets of coding problems give them."""

import ast
import json
import re
import sys
import tempfile
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from assay.core.errors import UsageError
from assay.core.fences import extract_python, parse_python
from assay.core.task import Verdict
from assay.verifiers.base import STRICTNESS, Verifier
from assay.verifiers.files import Project
from assay.verifiers.interpreter import Interpreter
from assay.verifiers.pytest_run import probes
from assay.verifiers.sandbox import Sandbox, run_confined
from assay.verifiers.tests import HINT
from assay.workspaces.copy import current_copy

SANDBOX = Sandbox(timeout=10)
_REPORT = "../report.jsonl"
_FAILURES_SHOWN = 4


def asserts(source: str, *, setup: str = "", sandbox: Sandbox | None = None) -> Verifier:
    """Pass if `source` runs without error after the answer, whose names it sees.

        asserts("assert double(2) == 4")

    Functions named `test...` in it are called. `setup` runs before the answer.
    """
    return _Asserts(source, setup, sandbox or SANDBOX)


class _Asserts(Verifier):
    name = "tests"
    kind = "code"
    hint = HINT

    def __init__(self, source: str, setup: str, sandbox: Sandbox) -> None:
        if problem := _problem(parse_python(source)):
            raise UsageError(f"The tests {problem}.")
        self._source, self._setup, self._sandbox = source, setup, sandbox
        self.tests_source = source
        self.identity = ["asserts", source, setup, asdict(sandbox)]

    def surroundings(self) -> str:
        return STRICTNESS

    def extract(self, reply: str) -> str:
        return extract_python(reply)

    async def check(self, answer: str) -> Verdict:
        with tempfile.TemporaryDirectory() as empty:
            project, python = Project(Path(empty)), sys.executable
            if (copy := current_copy()) and copy.origin.taken:
                project = await Project(copy.origin.root).as_edited()
                of_project = _imports_from(project, f"{self._setup}\n{self._source}")
                only_says = project.changes and not re.search(r"\b(def|class|import)\s|=", answer)
                if of_project or only_says:
                    own = Interpreter.of(project.root, copy.rules.python)
                    project, python = replace(project, interpreter=own), str(own.program or python)
                    answer = answer if re.search(r"\bsolution\b", self._source) else ""
            given = [self._setup, answer, self._source, project.changed_files()]
            process = await run_confined(
                self._sandbox,
                [python, "../assay_probe.py"],
                replace(project, extra=probes("asserts_probe.py")),
                stdin=json.dumps(given).encode(),
                read_back=[_REPORT],
            )
        events: dict[str, list[str]] = {"passed": [], "failed": [], "finished": []}
        for line in (process.files[_REPORT] or b"").splitlines():
            with suppress(ValueError, TypeError, KeyError, RecursionError):  # the code can write it
                event, text = json.loads(line)
                events[event].append(str(text))
        problems, passed = events["failed"], len(events["passed"])
        if not events["finished"]:
            problems.append(f"The code {process.stopped or 'ended the process'}.")
        if problems:
            feedback = "\n\n".join(problems[:_FAILURES_SHOWN])
            return Verdict(False, feedback, passed / (passed + len(problems)))
        return Verdict(True, "The tests passed.", 1.0)


def _imports_from(project: Project, source: str) -> bool:
    """Whether the tests are of the project's modules, and so not of the reply."""
    assert project.snapshot
    paths = (Path(it) for it in (*project.snapshot.entries, *project.changes.paths))
    own = {name for it in paths if it.suffix == ".py" for name in it.with_suffix("").parts}
    imported = set(re.findall(r"(?m)(?:^|;)\s*(?:from|import)\s+(\w+)", source))
    return bool(imported & own - {"solution", *sys.stdlib_module_names})


def _problem(statements: list[ast.stmt]) -> str | None:
    """Why these statements would pass or fail whatever the answer."""
    if not statements:
        return "are not valid Python"
    nodes = [node for each in statements for node in ast.walk(each)]
    if not any(isinstance(node, ast.Assert | ast.Raise) for node in nodes):
        return "hold no assert"
    defining = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
    for each in statements:
        if getattr(each, "name", "").lower().startswith("test") and (
            not isinstance(each, ast.FunctionDef) or each.args.args
        ):
            return "need pytest. Write plain asserts, or test functions with no arguments"
    if all(
        isinstance(each, defining) and not getattr(each, "name", "").startswith("test")
        for each in statements
    ):
        return "define functions and call none"
    return None
