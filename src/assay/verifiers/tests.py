"""A pytest file as a verifier. An answer passes only on evidence that the tests ran and passed.

A dry run against a stand-in solution comes first. It finds a broken test file before any model is
paid, and records which tests exist and which of them the file itself makes optional.
"""

import asyncio
import hashlib
import json
import re
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from weakref import WeakKeyDictionary

from assay.core.condense import condense
from assay.core.errors import UsageError
from assay.core.fences import extract_python
from assay.core.files import read_limited
from assay.core.log import logger
from assay.core.task import Verdict
from assay.verifiers.base import Verifier
from assay.verifiers.files import Project
from assay.verifiers.sandbox import Finished, Sandbox, run_confined

HINT = "Reply with the complete Python code in one code block, with no tests or examples."

_REPORT, _PROBE = "../report.jsonl", "../assay_probe.py"
_PROJECT_MARKS = ("pyproject.toml", "pytest.ini", "setup.cfg", "setup.py", "tox.ini", ".git")
_FAILURES_SHOWN = 4
_NOISE = re.compile(
    r"(?m)^(?:\.\./|/|<frozen ).*:\d+: in .*\n(?:    .*\n)*"  # frames in pytest and the library
    r"|^(?:ImportError while importing|Hint: make sure|Traceback:).*\n"
    r"|^E? +(?:[~^]+|Use -v to get more diff)? *(?:\n|\Z)"
)
_FRAME = re.compile(r'(?m)^(?:E +File ")?([\w/-][\w./-]*\.py)(?::|", line )\d+')
_OWN_FAULT = re.compile(
    r"(?m)^E +((?:\w*(?:Syntax|Indentation|Tab|Import|NotFound|Name)Error: |fixture ').*)"
)


def pytest_file(path: str | Path, *, sandbox: Sandbox | None = None) -> Verifier:
    """Pass if the tests in `path`, which import the answer from `solution`, all run and pass."""
    return PytestFile(Path(path).expanduser(), Path.cwd(), sandbox or Sandbox())


@dataclass(frozen=True)
class _Report:
    """What a run of pytest did.

    `events[kind]` maps each test, in order, to the text that came with that event.
    """

    process: Finished
    events: defaultdict[str, dict[str, str]]


class PytestFile(Verifier):
    name = "tests"
    kind = "code"
    hint = HINT

    def __init__(self, path: Path, folder: Path, sandbox: Sandbox) -> None:
        source = read_limited(path, "the test file")
        if path.suffix != ".py" or path.name == "solution.py":
            raise UsageError(f"The test file {path} must be a .py file, and not solution.py.")
        self._path, self._sandbox = path, sandbox
        located = path.absolute().parent.resolve() / path.name
        root = _project_root(located, folder.resolve())
        self._tests, self.folder = located.relative_to(root), root
        self._guarded = {str(self._tests): source} | {
            str(conftest): read_limited(root / conftest, "the fixtures")
            for conftest in (parent / "conftest.py" for parent in self._tests.parents)
            if (root / conftest).is_file()
        }
        self._project = Project(root, self._tests.parent, omit=("solution.py",))
        sources = [hashlib.sha256(data).hexdigest() for data in self._guarded.values()]
        self.identity = [self.name, sources, asdict(sandbox)]
        self._dry: _Report | None = None
        self._preparing: WeakKeyDictionary[object, asyncio.Lock] = WeakKeyDictionary()

    def surroundings(self) -> str:
        return self._project.state()

    def extract(self, reply: str) -> str:
        return extract_python(reply)

    async def prepare(self) -> None:
        async with self._preparing.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            self._dry = self._dry or await self._dry_run()

    async def _dry_run(self) -> _Report:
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
        return _verdict(self._dry, real)

    async def _run(self, mode: str, solution: str) -> _Report:
        places = ["solution.py", str(self._tests.with_name("solution.py"))]
        extra = {
            **self._guarded,
            **dict.fromkeys(places, solution.encode()),
            _PROBE: Path(__file__).with_name("pytest_probe.py").read_bytes(),
            "../pytest.ini": b"",  # ends pytest's search for settings
        }
        process = await run_confined(
            self._sandbox,
            [sys.executable, _PROBE, mode, str(self._tests)],
            replace(self._project, extra=extra),
            read_back=[_REPORT, *self._guarded],
        )
        events: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for line in (process.files[_REPORT] or b"").splitlines():
            with suppress(ValueError, TypeError, RecursionError):  # the code can write here too
                event, name, text = map(str, json.loads(line))
                events[event].setdefault(name, _NOISE.sub("", text).strip())
        return _Report(process, events)

    def _problem(self, dry: _Report) -> str | None:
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
                cause = fault[1] if fault else _last_line(text)
                last = [self._path.name, *_FRAME.findall(text)][-1]
                if Path(last).name != self._path.name:
                    return f"uses {last}, which is broken{_line_of(Path(last), text)}: {cause}"
                return f"is broken{_line_of(self._path, text)}: {cause}"
            elif not name:
                return None  # it uses the solution while loading, which a stand-in cannot serve
        if not events["loaded"]:
            return f"cannot be loaded: {dry.process.stopped or _last_line(dry.process.output)}"
        if not events["collected"].keys() - events["optional"].keys():
            return "has no test that must pass. A test's name starts with test_."
        if not events["imported"] and not (events["failed"] and b"solution" in sources):
            return (
                "never imports `solution`, which is where the answer is put: write `from solution "
                "import ...`. Or have the model change your files, with --tool read --tool write "
                '--check "python -m pytest".'
            )
        return None


def _verdict(dry: _Report, real: _Report) -> Verdict:
    events, process = real.events, real.process
    if events["unloadable"]:
        return Verdict(False, f"The code cannot be imported:\n{events['unloadable']['']}", 0.0)

    failed = events["failed"]
    passed = events["passed"].keys() - failed.keys()
    excused = dry.events["optional"].keys() & events["skipped"].keys()
    # Parameters may be random or come from the solution, so only test functions are compared.
    present = {name.partition("[")[0] for name in events["collected"]}
    required = [name for name in events["collected"] if name not in excused] + [
        name for name in dry.events["collected"] if name.partition("[")[0] not in present
    ]
    unrun = [name for name in required if name not in passed and name not in failed]

    problems = [
        f"{name} failed:\n{condense(text, 1200)}"
        for name, text in list(failed.items())[:_FAILURES_SHOWN]
    ]
    if len(failed) > _FAILURES_SHOWN:
        problems.append(f"{len(failed) - _FAILURES_SHOWN} more tests failed.")
    if process.stopped or not events["finished"]:
        where = next((f"in {name}" for name in reversed(events["started"])), "on import")
        problems.append(f"The code {process.stopped or 'ended the process'} {where}.")
    elif unrun:
        problems.append(f"The code skipped or ended tests that must run: {', '.join(unrun[:5])}.")
    elif not problems and (process.code or not passed):
        problems.append(f"The tests did not pass:\n{process.output.strip()}")
    if problems:
        return Verdict(False, "\n\n".join(problems), len(passed) / max(len(required), 1))
    return Verdict(True, f"{len(passed)} of {len(events['collected'])} tests passed.", 1.0)


def _project_root(tests: Path, folder: Path) -> Path:
    """The working folder if the tests are in it, and else the project that they belong to."""
    if tests.is_relative_to(folder):
        return folder
    marked = (p for p in tests.parents if any((p / mark).exists() for mark in _PROJECT_MARKS))
    return next(marked, tests.parent)


def _line_of(tests: Path, traceback: str) -> str:
    found = re.findall(rf'{re.escape(tests.name)}(?::|"?, line )(\d+)', traceback)
    return f" at line {found[-1]}" if found else ""


def _last_line(text: str) -> str:
    return re.sub(r"^E +", "", text.strip().rpartition("\n")[2])
