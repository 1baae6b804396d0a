"""Whether two formulas are equal, by `math-verify`.

It runs in a process of its own: a model's formula can take for ever to work out, and the library's
time limit works only on a main thread.
"""

import asyncio
import atexit
import functools
import json
import select
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from assay.answers.base import Same
from assay.core.errors import UsageError
from assay.kernel.scope import active_scope, current_scope
from assay.kernel.step import journaled

START_SECONDS = 120
PAIR_SECONDS = 5
# It is part of the journaled request. Raise it when a verdict could change.
RULES_VERSION = 3
_THREAD = ThreadPoolExecutor(1, "assay-maths")


async def formulas_equal(first: str, second: str) -> Same:
    """None for a pair that cannot be read or takes too long. A run keeps the verdict on record."""

    async def ask() -> Same:
        return await asyncio.wrap_future(_THREAD.submit(_equal, first, second))

    if not active_scope():
        return await ask()
    request = {"formulas": [first, second], "rules": RULES_VERSION}
    verdict: Same = await journaled(current_scope("ShortAnswer"), "match", request, ask, "equal")
    return verdict


@functools.lru_cache(4096)
def _equal(*formulas: str) -> Same:
    worker = _worker()
    assert worker.stdin is not None
    with suppress(BrokenPipeError):
        worker.stdin.write(json.dumps(formulas).encode() + b"\n")
    if not (said := _read(worker, PAIR_SECONDS)):
        _worker.cache_clear()
        _end(worker)
    return {b"true": True, b"false": False}.get(said)


@functools.cache
def _worker() -> "subprocess.Popen[bytes]":
    # -P: no module in this folder may hide one of the library's.
    command = [sys.executable, "-P", str(Path(__file__).with_name("maths_worker.py"))]
    pipe = subprocess.PIPE
    worker = subprocess.Popen(
        command, 0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
    )
    atexit.register(_end, worker)
    if not _read(worker, START_SECONDS):
        _end(worker)
        raise UsageError("math-verify does not start. Reinstall Assay with its dependencies.")
    return worker


def _read(worker: "subprocess.Popen[bytes]", seconds: float) -> bytes:
    assert worker.stdout is not None
    waiting = select.poll()
    waiting.register(worker.stdout, select.POLLIN)
    return worker.stdout.readline().strip() if waiting.poll(seconds * 1000) else b""


def _end(worker: "subprocess.Popen[bytes]") -> None:
    with worker:
        worker.kill()
