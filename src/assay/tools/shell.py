"""Run a command or Python in the workspace, under the limits that checks have."""

import sys
from collections.abc import Awaitable, Callable

from assay.core.condense import condense
from assay.core.keys import masked
from assay.core.tool import tool
from assay.kernel.context import workspace
from assay.verifiers.sandbox import Sandbox, run_confined

OUTPUT_CHARS = 10_000

Runner = Callable[[str], Awaitable[str]]


def confined(sandbox: Sandbox) -> tuple[Runner, Runner]:
    """`run_command` and `run_python`, with other limits than the default ones."""

    async def run(argv: list[str], stdin: str = "") -> str:
        done = await run_confined(sandbox, argv, workspace(), stdin=stdin.encode())
        output = condense(masked(done.output.rstrip()), OUTPUT_CHARS)
        if done.stopped:
            return f"{output}\n[It {done.stopped}, and was stopped.]".lstrip()
        if done.code:
            return f"{output}\n[Exit status {done.code}.]".lstrip()
        return output or "[It ran, and printed nothing.]"

    @tool(effect="unsafe")
    async def run_command(command: str) -> str:
        """Run a shell command in the workspace, and get what it prints."""
        return await run(["/bin/sh", "-c", command])

    @tool(effect="unsafe")
    async def run_python(code: str) -> str:
        """Run a Python program in the workspace, and get what it prints. Use print()."""
        return await run([sys.executable, "-u", "-"], code)

    for each in (run_command, run_python):
        vars(each)["sandbox"] = sandbox
    return run_command, run_python


run_command, run_python = confined(Sandbox())
