"""A shell command as a verifier: the answer is its input, and exit status 0 passes."""

import asyncio
import os
import re
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from assay.core.arguments import require_text
from assay.core.errors import UsageError
from assay.core.task import Verdict
from assay.kernel.scope import active_scope
from assay.verifiers.base import STRICTNESS, Verifier
from assay.verifiers.files import Project
from assay.verifiers.interpreter import Interpreter, PythonChoice
from assay.verifiers.sandbox import Sandbox, run_confined
from assay.workspaces.protection import Protection

# Parses the command and looks up its first word, without running it.
_PREFLIGHT = """/bin/sh -n -c "$1" || exit
case $2 in "") ;; */*) test -x "$2" ;; *) command -v -- "$2" >/dev/null ;; esac"""
_FIRST_WORD = re.compile(r"\s*([\w./+-]+)(\s+[^\s(]|\s*$)")
_SAVED = re.compile(r"(?:>|\btee)\s*([\w./-]+\.py)\b")  # where the command writes the answer
_SCRIPT = re.compile(r"\s*\S*?(?:python[\d.]*|sh|node|ruby|perl)\s+([\w./-]+\.\w+)(\s|$)")


def command(
    line: str,
    *,
    folder: str | Path = ".",
    sandbox: Sandbox | None = None,
    extract: bool = True,
    python: PythonChoice = None,
    protect: Iterable[str] = (),
) -> Verifier:
    """Pass if `line` exits 0 with the answer on standard input. Its output is the feedback.

    It runs in a throwaway copy of `folder`. With `extract=False` it gets the whole reply. `python`,
    by default that of the folder's `.venv`, comes first on its PATH. `protect` has patterns of
    files that tools must leave alone, beside the tests and the script that `line` runs.
    """
    return _Command(line, Path(folder).absolute(), sandbox or Sandbox(), extract, python, protect)


class _Command(Verifier):
    name = "command"

    def __init__(
        self,
        line: str,
        folder: Path,
        sandbox: Sandbox,
        extract: bool,
        python: PythonChoice,
        protect: Iterable[str],
    ) -> None:
        require_text("The check's command", line)
        if re.search(r"""(^|[\s'"=])\.\./""", line):
            raise UsageError(
                "The check runs in a copy of this folder, where ../ leads nowhere. "
                "Use an absolute path."
            )
        first, script = _FIRST_WORD.match(line), _SCRIPT.match(line)
        self._line, self._sandbox, self._program = line, sandbox, first[1] if first else ""
        self.interpreter, self.folder = Interpreter.of(folder, python), folder.resolve()
        self._project = Project(folder, interpreter=self.interpreter)
        self.protections = (Protection.of(self.folder, protect, line),)
        self.unfences = extract
        self.identity = [self.name, line, asdict(sandbox)]
        if script or self._program.startswith("./"):
            source = folder / (script[1] if script else self._program)
            if not source.exists():
                raise UsageError(f"The check's command cannot run: there is no file {source}.")
            self.identity.append(source.stat().st_mtime_ns)
        if python or self.protections[0].globs:
            self.identity.append([python and os.fspath(python), self.protections[0].globs])

    def surroundings(self) -> str:
        return STRICTNESS + self._project.state()

    async def prepare(self) -> None:
        await asyncio.to_thread(self._project.warn_if_large)
        argv = ["/bin/sh", "-c", _PREFLIGHT, "sh", self._line, self._program]
        trial = await run_confined(self._sandbox, argv, self._project)
        if trial.code:
            cause = trial.output.strip() or f"{self._program} was not found, or is not executable."
            raise UsageError(f"The check's command cannot run: {cause}")

    async def check(self, answer: str) -> Verdict:
        stdin = (answer.removesuffix("\n") + "\n").encode()
        argv = ["/bin/sh", "-c", self._line]
        project = await self._project.as_edited()
        saved = _SAVED.findall(self._line)
        project = replace(project, suspects=(*project.changed_files(), *saved))
        done = await run_confined(self._sandbox, argv, project, stdin=stdin)
        output = done.output.strip()
        if done.stopped:
            return Verdict(False, f"{output}\nThe check {done.stopped}.".lstrip())
        if (
            done.code == 0
            and project.changes
            and "pytest" in self._line
            and (scope := active_scope())
        ):
            scope.run.warn_once(
                "--check goes by the exit status, which is 0 also if the changes skip a test or "
                "end the process. --tests FOLDER makes sure that every test ran and passed."
            )
        return Verdict(done.code == 0, output)
