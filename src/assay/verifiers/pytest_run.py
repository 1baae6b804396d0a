"""One run of pytest in the sandbox: what it reported, and the verdict that follows."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from assay.core.condense import condense
from assay.core.task import Verdict
from assay.verifiers.files import Project
from assay.verifiers.sandbox import Finished, Sandbox, run_confined

_REPORT, _PROBE = "../report.jsonl", "../assay_probe.py"
_FAILURES_SHOWN = 4
_NOISE = re.compile(
    r"(?m)^(?:\.\./|/|<frozen ).*:\d+: in .*\n(?:    .*\n)*"  # frames in pytest and the library
    r"|^(?:ImportError while importing|Hint: make sure|Traceback:).*\n"
    r"|^E? +(?:[~^]+|Use -v to get more diff)? *(?:\n|\Z)"
)


@dataclass(frozen=True)
class PytestReport:
    """What a run of pytest did.

    `events[kind]` maps each test, in order, to the text that came with that event.
    """

    process: Finished
    events: defaultdict[str, dict[str, str]]


def probes(name: str) -> dict[str, bytes]:
    """A probe and the guard that it uses, as files beside a check's folder."""
    here = Path(__file__).parent
    return {
        _PROBE: (here / name).read_bytes(),
        "../assay_equality.py": (here / "equality_probe.py").read_bytes(),
    }


async def run_pytest(
    sandbox: Sandbox,
    python: str,
    project: Project,
    mode: str,
    arguments: Sequence[str],
    suspects: Sequence[str],
    read_back: Sequence[str] = (),
) -> PytestReport:
    """`suspects` are the files that the model wrote."""
    extra = {**project.extra, **probes("pytest_probe.py")}
    extra["../pytest.ini"] = b""  # ends pytest's search for settings
    process = await run_confined(
        sandbox,
        [python, _PROBE, mode, *arguments],
        replace(project, extra=extra),
        stdin=json.dumps(suspects).encode(),
        read_back=[_REPORT, *read_back],
    )
    events: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for line in (process.files[_REPORT] or b"").splitlines():
        with suppress(ValueError, TypeError, RecursionError):  # the code can write here too
            event, name, text = map(str, json.loads(line))
            events[event].setdefault(name, _NOISE.sub("", text).strip())
    return PytestReport(process, events)


def verdict_of(dry: PytestReport, real: PytestReport) -> Verdict:
    """`dry` says which tests there are, and which of them may be skipped."""
    events, process = real.events, real.process
    if events["unloadable"]:
        return Verdict(False, f"The code cannot be imported:\n{events['unloadable']['']}", 0.0)
    if not events["loaded"] and "while loading conftest" in process.output:
        return Verdict(False, f"The code cannot be imported:\n{process.output.strip()}", 0.0)

    failed = events["failed"]
    passed = events["passed"].keys() - failed.keys()
    excused = dry.events["optional"].keys() & events["skipped"].keys()
    if dry.events["unloadable"] or not dry.events["loaded"]:  # it could not tell, so marks decide
        excused |= events["marked"].keys() - dry.events["collected"].keys()
    # Parameters may be random or come from the solution, so only test functions are compared.
    present = {name.partition("[")[0] for name in events["collected"]}
    required = [name for name in events["collected"] if name not in excused] + [
        name for name in dry.events["collected"] if name.partition("[")[0] not in present
    ]
    required += [
        name
        for name in events["left out"]
        if name not in dry.events["left out"] and name not in required
    ]
    unrun = [name for name in required if name not in passed and name not in failed]
    unrun += [name for name in events["skipped in part"] if name not in dry.events["optional"]]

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


def last_line(text: str) -> str:
    return re.sub(r"^E +", "", text.strip().rpartition("\n")[2])
