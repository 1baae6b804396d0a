"""Two ways to run `python -m assay` to its end, each in a process of its own."""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

TIMEOUT = 600
# Importing and unloading these is most of a short command's time. Assay itself is imported afresh.
LIBRARIES = [
    *("aiohttp", "alembic.command", "click", "genai_prices.data", "numpy", "pydantic.main"),
    *("pytest", "rich.console", "rich.markdown", "sqlalchemy.dialects.sqlite", "tomlkit"),
]


def spawned(*arguments, stdin=b""):
    """In a new interpreter, as a user runs it."""
    command = [sys.executable, "-m", "assay", *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=TIMEOUT)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def forked(*arguments, stdin=b""):
    """From a process that has the libraries loaded, without the interpreter's start and exit."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LIBRARIES)
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_bytes(stdin)
        words = list(map(os.fsdecode, arguments))
        child = context.Process(target=_become_assay, args=(words, dict(os.environ), streams))
        child.start()
        try:
            child.join(TIMEOUT)
            if (code := child.exitcode) is None:
                raise subprocess.TimeoutExpired(words, TIMEOUT)
        finally:
            child.kill()
        written = [each.read_bytes().decode() for each in streams[1:]]
    return subprocess.CompletedProcess(words, code, *written)


def _become_assay(words, environment, streams):
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT if number else os.O_RDONLY), number)
    sys.stdin = os.fdopen(0, encoding="utf-8")
    sys.argv[1:] = words
    runpy.run_module("assay", run_name="__main__", alter_sys=True)
