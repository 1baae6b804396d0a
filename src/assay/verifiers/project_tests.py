"""A project's own tests as a verifier. They judge the files that tools changed, not the reply."""

import asyncio
import hashlib
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from weakref import WeakKeyDictionary

from assay.core.errors import UsageError
from assay.core.files import read_limited
from assay.core.log import logger
from assay.core.task import Verdict
from assay.verifiers.base import STRICTNESS, Verifier
from assay.verifiers.files import Project
from assay.verifiers.interpreter import Interpreter, PythonChoice
from assay.verifiers.pytest_run import PytestReport, last_line, run_pytest, verdict_of
from assay.verifiers.sandbox import Sandbox
from assay.workspaces.changes import Changes
from assay.workspaces.protection import Protection, is_test

HINT = (
    "Change the project's files with your tools until its tests pass, and leave the tests as they "
    "are. Then say briefly what you changed."
)
OTHER_CASES = "The changes remove or alter test cases, which must stay as they are: {}."
_OUTSIDE = Path("assay_tests")  # where tests from outside the project are put
_MISSING = re.compile(r"(?m)^E +ModuleNotFoundError: No module named '(\w+)'")
_SYNTAX = re.compile(r'(?m)^E +File "([^"]+)", line (\d+)\n(?:E  .*\n)*?E +(\w+Error: .*)')


class ProjectTests(Verifier):
    """Runs a folder or a file of tests in a copy of the project at `root`."""

    name = "tests"
    hint = HINT
    unfences = False
    needs_edits = True

    def __init__(
        self, path: Path, root: Path, sandbox: Sandbox, python: PythonChoice, protect: Iterable[str]
    ) -> None:
        self._path, self._sandbox, self.folder = path, sandbox, root
        self.interpreter = Interpreter.of(root, python)
        located = path.resolve() if path.is_dir() else path.absolute().parent.resolve() / path.name
        extra: dict[str, bytes] = {}
        if located.is_relative_to(root):
            self._tests = located.relative_to(root)
        else:
            self._tests, extra = _brought_in(located)
        self._project = Project(root, extra=extra, interpreter=self.interpreter)
        self.protections = (Protection.of(root, protect, tests=[self._tests]),)
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in extra.items()}
        chosen = [python and os.fspath(python), self.protections[0].globs]
        self.identity = ["project tests", str(self._tests), digests, chosen, asdict(sandbox)]
        if path.is_file():
            self.tests_source = path.read_text(encoding="utf-8-sig", errors="replace")
        self._prepared = False
        self._baselines: dict[str, PytestReport] = {}
        self._locks: WeakKeyDictionary[object, asyncio.Lock] = WeakKeyDictionary()

    def surroundings(self) -> str:
        return STRICTNESS + self._project.state()

    def extract(self, reply: str) -> str:
        return reply.strip()

    async def prepare(self) -> None:
        async with self._lock():
            if not self._prepared:
                untouched = replace(await self._project.as_edited(), changes=Changes())
                if problem := self._problem(await self._run(untouched, "--collect-only")):
                    raise UsageError(f"The tests in {self._path} {problem}")
                self._prepared = True

    async def check(self, answer: str) -> Verdict:
        await self.prepare()
        project = await self._project.as_edited()
        # A new test runs in the same process as the user's, and could patch what they test.
        kept = (
            n for n, it in project.changes.paths.items() if it.before or not is_test(Path(n).name)
        )
        project = replace(project, changes=project.changes.only(kept))
        real = await self._run(project)
        if not (verdict := verdict_of(real, real)) or not project.changes:
            return verdict
        verdict = verdict_of(before := await self._baseline(project), real)
        if verdict and (lost := await self._lost_cases(project, before, real)):
            return Verdict(False, OTHER_CASES.format(", ".join(lost[:5])), 0.0)
        return verdict

    async def _lost_cases(
        self, project: Project, before: PytestReport, real: PytestReport
    ) -> list[str]:
        """Those that are gone or changed. Tests with random cases do not count."""
        cases, now = before.events["collected"], real.events["collected"]
        if not (lost := [name for name, case in cases.items() if now.get(name) != case]):
            return []
        again = await self._run(replace(project, changes=Changes()), "--collect-only")
        unsteady = {
            name.partition("[")[0] for name, _ in cases.items() ^ again.events["collected"].items()
        }
        return [name for name in lost if name.partition("[")[0] not in unsteady]

    async def _baseline(self, project: Project) -> PytestReport:
        """Which tests there were before any change, and which of them were skipped."""
        assert project.snapshot
        async with self._lock():
            if (key := project.snapshot.digest) not in self._baselines:
                self._baselines[key] = await self._run(replace(project, changes=Changes()))
        return self._baselines[key]

    def _lock(self) -> asyncio.Lock:
        return self._locks.setdefault(asyncio.get_running_loop(), asyncio.Lock())

    async def _run(self, project: Project, *options: str) -> PytestReport:
        python = str(self.interpreter.program or sys.executable) if self.interpreter else ""
        arguments = ["--continue-on-collection-errors", *options, os.path.join(".", self._tests)]
        return await run_pytest(
            self._sandbox, python, project, "--project", arguments, project.changed_files()
        )

    def _problem(self, found: PytestReport) -> str | None:
        """What is wrong with the tests. A fault in the project may be the very task."""
        events, output = found.events, found.process.output
        python = (self.interpreter and self.interpreter.program) or sys.executable
        if "No module named 'pytest'" in output:
            return f"need pytest, which {python} lacks. Install it there, or name another Python."
        faults = "\n".join([*events["unloadable"].values(), output])
        for file, line, cause in _SYNTAX.findall(faults):
            if is_test(name := Path(file).name) or name == "conftest.py":
                return f"are broken at line {line} of {name}: {cause}"
        if "solution" in (missing := sorted(set(_MISSING.findall(faults)))):
            return "import `solution`, so they test an answer. Name each of their files."
        if missing:
            logger.warning(
                "The tests import %s, which %s does not find. Unless the model is to write that, "
                "install it or name another Python.",
                *(", ".join(missing), python),
            )
        if events["unloadable"] or "while loading conftest" in output:
            return None
        if not events["loaded"] or found.process.code not in (0, 5):
            said = re.search(r"(?m)error: .*|^ERROR: (?!usage).*", output)
            cause = found.process.stopped or (said[0] if said else last_line(output))
            return f"cannot be loaded: {cause}"
        return None if events["collected"] else "hold no test. A test's name starts with test_."


def _brought_in(tests: Path) -> tuple[Path, dict[str, bytes]]:
    """The place of outside tests in the copy, and their files."""
    folder = tests if tests.is_dir() else tests.parent
    files = folder.rglob("*") if tests.is_dir() else [tests, folder / "conftest.py"]
    extra = {
        str(_OUTSIDE / each.relative_to(folder)): read_limited(each, "the test file")
        for each in files
        if each.is_file() and "__pycache__" not in each.parts
    }
    return _OUTSIDE / tests.relative_to(folder), extra
