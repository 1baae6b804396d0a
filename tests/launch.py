"""Ways to run `python -m assay` or `python -c`, each in a process of its own.

A fork has Assay loaded already, and skips the interpreter's start and exit, which are most of a
short command's time. So each kind of program also needs a test in a new interpreter.
"""

import functools
import multiprocessing.forkserver
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from subprocess import PIPE

import pytest

TIMEOUT = 600
CAN_FORK = sys.platform == "linux"


def spawned(*arguments, stdin=b""):
    """In a new interpreter, as a user runs it."""
    command = [sys.executable, "-m", "assay", *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=TIMEOUT)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def forked(*arguments, stdin=b""):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        paths = [Path(folder, name) for name in ("in", "out", "err")]
        paths[0].write_bytes(stdin)
        files = map(stack.enter_context, map(open, paths, ("rb", "wb", "wb")))
        child = _Fork(["-m", "assay", *arguments], *files)
        try:
            child.wait(TIMEOUT)
        finally:
            child.kill()
        written = [each.read_bytes().decode() for each in paths[1:]]
    return subprocess.CompletedProcess(child.args, child.returncode, *written)


def python(*arguments, fork=True, **options):
    """`Popen([sys.executable, *arguments], text=True)`, with `cwd` and the streams as options."""
    if fork and CAN_FORK:
        return _Fork(arguments, **options)
    return subprocess.Popen([sys.executable, *arguments], text=True, **options)


def ended(process, timeout=120):
    out, err = process.communicate(timeout=timeout)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


class _Fork:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, stdin=None, stdout=None, stderr=None, cwd="."):
        self.args = list(map(os.fsdecode, arguments))
        self._pipes, ours, theirs = ExitStack(), [None] * 3, {}
        for number, stream in enumerate([stdin, stdout, stderr]):
            if stream == PIPE:
                read, write = os.pipe()
                near, far, mode = (read, write, "r") if number else (write, read, "w")
                ours[number] = self._pipes.enter_context(os.fdopen(near, mode, encoding="utf-8"))
                theirs[number] = Connection(far)
            elif stream:
                theirs[number] = Connection(os.dup(stream.fileno()))
        self.stdin, self.stdout, self.stderr = ours
        given = self.args, dict(os.environ), cwd, theirs
        self._process = _forkserver().Process(target=_become, args=given)
        self._process.start()
        for each in theirs.values():
            each.close()

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, number)

    terminate = functools.partialmethod(send_signal, signal.SIGTERM)
    kill = functools.partialmethod(send_signal, signal.SIGKILL)

    def wait(self, timeout=TIMEOUT):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def communicate(self, timeout=TIMEOUT):
        with self, ThreadPoolExecutor() as pool:
            texts = pool.map(lambda each: each and each.read(), [self.stdout, self.stderr])
            try:
                self.wait(timeout)
            finally:
                self.kill()
            return tuple(texts)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._pipes.close()
        try:
            self.wait()
        finally:
            self.kill()


@functools.cache
def _forkserver():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["launch", "preloaded"])
    with pytest.MonkeyPatch.context() as patch:  # not every Python hands on its `sys.path`
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        multiprocessing.forkserver.ensure_running()
    return context


def _become(arguments, environment, folder, streams):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for number, stream in streams.items():
        with stream:
            os.dup2(stream.fileno(), number)
    sys.stdin = os.fdopen(0, encoding="utf-8")
    flag, program, *sys.argv[1:] = arguments
    if flag == "-m":
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        exec(program, {"__name__": "__main__"})
