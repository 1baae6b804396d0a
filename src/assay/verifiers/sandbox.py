"""Run untrusted code under limits. docs/verifiers.md says exactly what is confined."""

import asyncio
import functools
import math
import os
import re
import selectors
import shutil
import signal
import site
import stat
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from assay.core.arguments import require_integer, require_number
from assay.core.errors import UsageError
from assay.core.files import MAX_FILE_BYTES
from assay.core.log import logger
from assay.verifiers.files import Project
from assay.verifiers.interpreter import Interpreter
from assay.workspaces.copy import current_copy
from assay.workspaces.scratch import scratch_folder

MAX_OUTPUT_BYTES = 8 * 2**20
MAX_WRITTEN_BYTES = 64 * 2**20

# /run is hidden because a read-only mount does not stop a connection to a socket in it.
_BUBBLEWRAP = (
    "--unshare-all --die-with-parent --cap-drop ALL --ro-bind / / --dev /dev --proc /proc "
    "--tmpfs /run --ro-bind-try /run/current-system /run/current-system"
)
_INHERITED = ("LANG", "LC_ALL", "LC_CTYPE", "TZ", "LD_LIBRARY_PATH")


@dataclass(frozen=True)
class Finished:
    """A program that has ended.

    `stopped` says which limit ended the program, if one did. `files` are those asked for.
    """

    code: int
    output: str
    stopped: str | None
    files: dict[str, bytes | None]


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """Limits on code: seconds in all, megabytes a process, and whether to use bubblewrap."""

    timeout: float = 60.0
    memory_mb: int = 2048
    bubblewrap: bool = True

    def __post_init__(self) -> None:
        require_number("A check's timeout", self.timeout, zero=False, most=86_400)
        require_integer("A check's memory_mb", self.memory_mb, least=64)


async def run_confined(
    sandbox: Sandbox,
    argv: Sequence[str],
    project: Project | Path,
    *,
    stdin: bytes = b"",
    read_back: Sequence[str] = (),
) -> Finished:
    """Run in a copy of a `Project`, or else in a folder itself, where what it writes stays."""
    if os.name != "posix":
        raise UsageError("Running a model's code needs Linux or macOS. On Windows, use WSL.")
    cancelled = threading.Event()

    copy = current_copy()

    def run() -> Finished:
        with scratch_folder() as home:
            environment, command = _environment(home), [*argv]
            if isinstance(project, Project):
                original, top = project.top, home / "project"
                folder = project.lay_out(top)
                suspects = [folder / each for each in project.suspects]
                environment = project.interpreter.prepare(
                    environment, home, original, top, suspects
                )
                command = _redirected(command, original, top) if project.snapshot else command
            else:
                folder = top = project.resolve()
                if copy and copy.has_folder and folder.is_relative_to(copy.folder()):
                    original, top = copy.origin.root, copy.folder()
                    own = Interpreter.of(original, copy.rules.python)
                    environment = own.prepare(environment, home, original, top)
                    command = _redirected(command, original, top)
                    if own.program and command[0] == sys.executable:
                        command[0] = str(own.program)
            code, output, stopped = _supervise(
                sandbox, command, environment, folder, home, stdin, cancelled
            )
            found = {name: _read_plain_file(folder / name) for name in read_back}
            text = output.decode(errors="replace").replace(f"{folder}/", "")
            if copy and copy.has_folder and top == copy.folder():
                text = text.replace(str(folder), ".")
            return Finished(code, text.replace(str(home), ".."), stopped, found)

    job = _pool().submit(run)
    result = asyncio.wrap_future(job)
    try:
        return await asyncio.shield(result)
    except asyncio.CancelledError:
        cancelled.set()
        job.cancel()
        await asyncio.wait([result])  # the program is dead and its folder gone before Assay exits
        raise


def _redirected(argv: list[str], original: Path, copy: Path) -> list[str]:
    """A shell command that names the workspace by its full path means the copy."""
    if argv[:2] != ["/bin/sh", "-c"]:
        return argv
    named = rf"(?<![\w./-]){re.escape(str(original))}(?![\w.-])"
    return [*argv[:2], re.sub(named, lambda _: str(copy), argv[2]), *argv[3:]]


def is_isolated(sandbox: Sandbox) -> bool:
    """Whether code can write nowhere but in its folder, and cannot use the network."""
    program = shutil.which("bwrap") if sandbox.bubblewrap else None
    return program is not None and _bubblewrap_works(program)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    """One check a core, so that a fan-out does not starve good answers into their timeouts."""
    return ThreadPoolExecutor(max(os.cpu_count() or 1, 2), "assay-check")


def _supervise(
    sandbox: Sandbox,
    argv: Sequence[str],
    environment: dict[str, str],
    folder: Path,
    home: Path,
    stdin: bytes,
    cancelled: threading.Event,
) -> tuple[int, bytes, str | None]:
    with tempfile.TemporaryFile() as source:
        source.write(stdin)
        source.seek(0)
        process = subprocess.Popen(
            [*_isolation(sandbox, folder, home), *_limited(sandbox), *argv],
            cwd=folder,
            env=environment,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    assert process.stdout is not None
    output, stopped = bytearray(), None
    deadline = time.monotonic() + sandbox.timeout
    with process, selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        try:
            while not stopped:
                exited = process.poll() is not None
                # The end is the program's exit, not the pipe's: a child may hold that open.
                if selector.select(0 if exited else 0.01):
                    if chunk := os.read(process.stdout.fileno(), 2**16):
                        output += chunk
                    else:
                        selector.unregister(process.stdout)
                elif exited:
                    break
                if len(output) > MAX_OUTPUT_BYTES:
                    stopped = f"printed more than {MAX_OUTPUT_BYTES // 2**20} MB"
                elif time.monotonic() > deadline or cancelled.is_set():
                    stopped = f"timed out after {sandbox.timeout:g} s"
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, bytes(output), stopped


def _limited(sandbox: Sandbox) -> list[str]:
    """A shell sets the limits, since `preexec_fn` is unsafe in a program with threads."""
    limits = {
        "c": 0,
        "d": sandbox.memory_mb * 1024,  # not address space, which Node, Go and Java reserve freely
        "f": MAX_WRITTEN_BYTES // 512,
        # Ends a busy loop even if Assay is killed and cannot.
        "t": math.ceil(sandbox.timeout * (os.cpu_count() or 1)) + 1,
    }
    script = "".join(f"ulimit -{name} {value} 2>/dev/null; " for name, value in limits.items())
    return ["/bin/sh", "-c", script + 'exec "$@"', "sh"]


def _isolation(sandbox: Sandbox, folder: Path, home: Path) -> list[str]:
    if not is_isolated(sandbox):
        return []
    mounts = ["--bind", str(home), str(home)]
    if not folder.is_relative_to(home):
        # A hook planted in .git would run later, unconfined.
        git = str(folder / ".git")
        mounts += ["--bind", str(folder), str(folder), "--ro-bind-try", git, git]
    return [str(shutil.which("bwrap")), *_BUBBLEWRAP.split(), *mounts, "--"]


@functools.cache
def _bubblewrap_works(program: str) -> bool:
    trial = subprocess.run([program, *_BUBBLEWRAP.split(), "true"], capture_output=True, text=True)
    if trial.returncode:
        logger.warning("Code runs without bubblewrap, which fails here: %s", trial.stderr.strip())
    return not trial.returncode


def _environment(folder: Path) -> dict[str, str]:
    """Built from a list of harmless names, because a secret can have any name."""
    imports = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "PATH": os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)]),
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, imports)),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "NO_COLOR": "1",
    }


def _read_plain_file(path: Path) -> bytes | None:
    """The code may have put a link, a pipe or something huge in the file's place."""
    with suppress(OSError):
        status = path.lstat()
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
            return path.read_bytes()
    return None
