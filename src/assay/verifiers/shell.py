"""A shell command as a verifier: the answer is its input, and exit status 0 passes."""

import re
from dataclasses import asdict
from pathlib import Path

from assay.core.arguments import require_text
from assay.core.errors import UsageError
from assay.core.task import Verdict
from assay.verifiers.base import Verifier
from assay.verifiers.files import mentioned_files
from assay.verifiers.sandbox import Sandbox, run_confined

# Parses the command and looks up its first word, without running it.
_PREFLIGHT = '/bin/sh -n -c "$1" || exit; [ -z "$2" ] || command -v -- "$2" >/dev/null'


def command(line: str, *, folder: str | Path = ".", sandbox: Sandbox | None = None) -> Verifier:
    """Pass if `line` exits 0 with the answer on standard input. Its output is the feedback.

    It runs in a throwaway folder, which is given the files of `folder` that it names.
    """
    return _Command(line, Path(folder).absolute(), sandbox or Sandbox())


class _Command(Verifier):
    name = "command"

    def __init__(self, line: str, folder: Path, sandbox: Sandbox) -> None:
        require_text("The check's command", line)
        if re.search(r"""(^|[\s'"=])\.\./""", line):
            raise UsageError(
                "The check runs in a throwaway folder, where ../ leads nowhere. "
                "Use an absolute path."
            )
        self._line, self._sandbox = line, sandbox
        self._files = mentioned_files(folder, line)
        self.identity = [self.name, line, self._files.digest(), asdict(sandbox)]

    async def prepare(self) -> None:
        first = re.match(r"\s*([\w./+-]+)(\s+[^\s(]|\s*$)", self._line)
        program = first[1] if first else ""
        argv = ["/bin/sh", "-c", _PREFLIGHT, "sh", self._line, program]
        trial = await run_confined(self._sandbox, argv, self._files)
        if trial.code:
            cause = trial.output.strip() or f"{program} was not found, or is not executable."
            raise UsageError(f"The check's command cannot run: {cause}")

    async def check(self, answer: str) -> Verdict:
        stdin = (answer.removesuffix("\n") + "\n").encode()
        argv = ["/bin/sh", "-c", self._line]
        done = await run_confined(self._sandbox, argv, self._files, stdin=stdin)
        output = done.output.strip()
        if done.stopped:
            return Verdict(False, f"{output}\nThe check {done.stopped}.".lstrip())
        return Verdict(done.code == 0, output)
