"""A few lines of Python assertions as a verifier, as data sets of coding problems give them."""

import ast
import json
import sys
import tempfile
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from assay.core.errors import UsageError
from assay.core.fences import extract_python, parse_python
from assay.core.task import Verdict
from assay.verifiers.base import Verifier
from assay.verifiers.files import Project
from assay.verifiers.sandbox import Sandbox, run_confined
from assay.verifiers.tests import HINT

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
        self.identity = ["asserts", source, setup, asdict(sandbox)]

    def extract(self, reply: str) -> str:
        return extract_python(reply)

    async def check(self, answer: str) -> Verdict:
        with tempfile.TemporaryDirectory() as empty:
            probe = Path(__file__).with_name("asserts_probe.py").read_bytes()
            process = await run_confined(
                self._sandbox,
                [sys.executable, "../probe.py"],
                Project(Path(empty), extra={"../probe.py": probe}),
                stdin=json.dumps([self._setup, answer, self._source]).encode(),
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
