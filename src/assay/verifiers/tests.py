"""A pytest file as a verifier. An answer passes only on evidence that the tests ran and passed.

A dry run against a stand-in solution comes first. It finds a broken test file before any model is
paid, and records which tests exist and which of them the file itself makes optional.
"""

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
from assay.core.fences import extract_python
from assay.core.files import read_limited
from assay.core.log import logger
from assay.core.task import Verdict
from assay.verifiers.base import STRICTNESS, Verifier
from assay.verifiers.files import Project
from assay.verifiers.interpreter import Interpreter, PythonChoice
from assay.verifiers.project_tests import ProjectTests
from assay.verifiers.pytest_run import PytestReport, last_line, run_pytest, verdict_of
from assay.verifiers.sandbox import Sandbox
from assay.workspaces.protection import Protection

HINT = "Reply with the complete Python code in one code block, with no tests or examples."

_PROJECT_MARKS = ("pyproject.toml", "pytest.ini", "setup.cfg", "setup.py", "tox.ini", ".git")
_FRAME = re.compile(r'(?m)^(?:E +File ")?([\w/-][\w./-]*\.py)(?::|", line )\d+')
_OWN_FAULT = re.compile(
    r"(?m)^E +((?:\w*(?:Syntax|Indentation|Tab|Import|NotFound|Name)Error: |fixture ').*)"
)


_USES_SOLUTION = re.compile(
    rb"""(?mx) \bfrom \s+ \.?solution (?:\.\w+)* \s+ import\b | \bsolution\.py\b
    | (?:^|[;:'"]) \W* (?:from\s+\.\s+)? import \s+ (?:[\w. ]+,\s*)* solution\b
    | (?:import_module|__import__|importorskip|run_module|-m) \W{1,5} solution\b"""
)


def pytest_file(
    path: str | Path,
    *,
    sandbox: Sandbox | None = None,
    folder: str | Path | None = None,
    python: PythonChoice = None,
    protect: Iterable[str] = (),
) -> Verifier:
    """Pass if the tests in `path`, a file or a folder, all run and pass.

    A file that imports `solution` tests the answer. Any other tests are those of the project in
    `folder`, and judge what tools did to its files. They run with `python`, by default that of the
    project's `.venv`. `protect` has patterns of more files that tools must leave alone.
    """
    path, sandbox = Path(path).expanduser(), sandbox or Sandbox()
    given = None if folder is None else Path(folder).expanduser().resolve()
    if not path.is_dir() and _tests_an_answer(path):
        return PytestFile(path, given or Path.cwd(), sandbox, python, protect)
    return ProjectTests(path, given or _project_of(path.resolve()), sandbox, python, protect)


def _tests_an_answer(path: Path) -> bool:
    """Whether it uses `solution`, itself or through its fixtures or a module beside it."""
    source, path = read_limited(path, "the test file"), path.absolute()
    if path.suffix != ".py" or path.name == "solution.py" or b"\0" in source:
        return True  # which reports the fault
    imports = b" ".join(re.findall(rb"(?m)^\s*(?:import|from)\s.*", source))
    names = {each.decode() for each in re.findall(rb"\w+", imports)}
    others = [parent / f"{name}.py" for parent in path.parents for name in {"conftest", *names}]
    sources = (read_limited(each, "the fixtures") for each in others if os.path.isfile(each))
    return any(map(_USES_SOLUTION.search, [source, *sources]))


def _project_of(tests: Path) -> Path:
    here = Path.cwd().resolve()
    for folder in (tests, *tests.parents):
        if folder == here or any((folder / mark).exists() for mark in _PROJECT_MARKS):
            return folder
    return here


class PytestFile(Verifier):
    name = "tests"
    kind = "code"
    hint = HINT

    def __init__(
        self,
        path: Path,
        folder: Path,
        sandbox: Sandbox,
        python: PythonChoice = None,
        protect: Iterable[str] = (),
    ) -> None:
        source = read_limited(path, "the test file")
        if path.suffix != ".py" or path.name == "solution.py":
            raise UsageError(f"The test file {path} must be a .py file, and not solution.py.")
        self._path, self._sandbox = path, sandbox
        self.tests_source = source.decode("utf-8-sig", errors="replace")
        located = path.absolute().parent.resolve() / path.name
        root = _project_root(located, folder.resolve())
        self._tests, self.folder = located.relative_to(root), root
        self._guarded = {str(self._tests): source} | {
            str(conftest): read_limited(root / conftest, "the fixtures")
            for conftest in (parent / "conftest.py" for parent in self._tests.parents)
            if (root / conftest).is_file()
        }
        own = Interpreter() if python is None else Interpreter.of(root, python)
        self._project = Project(root, self._tests.parent, omit=("solution.py",), interpreter=own)
        self.protections = (Protection.of(root, protect, tests=[self._tests]),)
        sources = [hashlib.sha256(data).hexdigest() for data in self._guarded.values()]
        self.identity = [self.name, sources, asdict(sandbox)]
        if python or self.protections[0].globs:
            self.identity.append([python and os.fspath(python), self.protections[0].globs])
        self._dry: PytestReport | None = None
        self._preparing: WeakKeyDictionary[object, asyncio.Lock] = WeakKeyDictionary()

    def surroundings(self) -> str:
        return STRICTNESS + self._project.state()

    def extract(self, reply: str) -> str:
        return extract_python(reply)

    async def prepare(self) -> None:
        async with self._preparing.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            self._dry = self._dry or await self._dry_run()

    async def _dry_run(self) -> PytestReport:
        await asyncio.to_thread(self._project.warn_if_large)
        dry = await self._run("--dry", "")
        if problem := self._problem(dry):
            raise UsageError(f"The test file {self._path} {problem}")
        if skipped := [name for name in dry.events["skipped"] if name in dry.events["optional"]]:
            logger.warning("These tests are skipped, and check nothing: %s", ", ".join(skipped[:9]))
        if names := dry.events["needs"]:
            self.hint = f"{HINT} It must define {', '.join(names)}."
        return dry

    async def check(self, answer: str) -> Verdict:
        await self.prepare()
        assert self._dry is not None
        real = await self._run("--real", answer + "\n")
        if any(real.process.files[name] != data for name, data in self._guarded.items()):
            return Verdict(False, "The code changed the test files. It must leave them alone.", 0.0)
        return verdict_of(self._dry, real)

    async def _run(self, mode: str, solution: str) -> PytestReport:
        places = ["solution.py", str(self._tests.with_name("solution.py"))]
        extra = {**self._guarded, **dict.fromkeys(places, solution.encode())}
        project = replace(await self._project.as_edited(), extra=extra)
        python = str(self._project.interpreter.program or sys.executable)
        # The project's addopts could select, reorder or distribute the tests.
        options = ["-p", "no:cacheprovider", "-o", "addopts=", os.path.join(".", self._tests)]
        suspects = [*places, *project.changed_files()]
        return await run_pytest(
            self._sandbox, python, project, mode, options, suspects, [*self._guarded]
        )

    def _problem(self, dry: PytestReport) -> str | None:
        """What is wrong with the test file, whatever the solution."""
        events = dry.events
        sources = b"\n".join(self._guarded.values())
        starred = re.search(rb"solution\s+import\s+\*", sources)
        for name, text in (events["unloadable"] | events["failed"]).items():
            if text.startswith("async def functions are not natively supported"):
                return "has async tests, which need a plugin such as pytest-asyncio, and its mark."
            fault = _OWN_FAULT.search(text)
            if fault and starred and fault[1].startswith("NameError"):
                if not name:
                    return None
            elif name and name in events["optional"]:
                continue
            elif fault or not (name or events["needs"]):
                cause = fault[1] if fault else last_line(text)
                last = [self._path.name, *_FRAME.findall(text)][-1]
                if Path(last).name != self._path.name:
                    return f"uses {last}, which is broken{_line_of(Path(last), text)}: {cause}"
                return f"is broken{_line_of(self._path, text)}: {cause}"
            elif not name:
                return None  # it uses the solution while loading, which a stand-in cannot serve
        if not events["loaded"]:
            return f"cannot be loaded: {dry.process.stopped or last_line(dry.process.output)}"
        if not events["collected"].keys() - events["optional"].keys():
            return "has no test that must pass. A test's name starts with test_."
        if not events["imported"] and not (events["failed"] and b"solution" in sources):
            return (
                "never imports `solution`, which is where the answer is put: write `from solution "
                "import ...`."
            )
        return None


def _project_root(tests: Path, folder: Path) -> Path:
    """The working folder if the tests are in it, and else the project that they belong to."""
    if tests.is_relative_to(folder):
        return folder
    marked = (p for p in tests.parents if any((p / mark).exists() for mark in _PROJECT_MARKS))
    return next(marked, tests.parent)


def _line_of(tests: Path, traceback: str) -> str:
    found = re.findall(rf'{re.escape(tests.name)}(?::|"?, line )(\d+)', traceback)
    return f" at line {found[-1]}" if found else ""
