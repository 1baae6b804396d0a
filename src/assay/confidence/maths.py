"""Whether two formulas are equal, by `math-verify`.

It runs in a process of its own: a model's formula can take for ever to work out, and the library's
time limit works only on a main thread.
"""

import asyncio
import atexit
import functools
import json
import re
import select
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from assay.core.errors import UsageError

START_SECONDS = 120
PAIR_SECONDS = 5
_THREAD = ThreadPoolExecutor(1, "assay-maths")
_SYMBOLS = {"π": r"\pi ", "×": r"\times ", "²": "^2", "³": "^3", "**": "^"}


async def formulas_equal(first: str, second: str) -> bool:
    """A pair that cannot be read, or takes too long, is unequal."""
    return await asyncio.wrap_future(_THREAD.submit(_equal, first, second))


@functools.lru_cache(4096)
def _equal(*formulas: str) -> bool:
    worker = _worker()
    assert worker.stdin is not None
    with suppress(BrokenPipeError):
        worker.stdin.write(json.dumps(list(map(_as_latex, formulas))).encode() + b"\n")
    if not (said := _read(worker, PAIR_SECONDS)):
        _worker.cache_clear()
        _end(worker)
    return said == b"equal"


def _as_latex(formula: str) -> str:
    for symbol, latex in _SYMBOLS.items():
        formula = formula.replace(symbol, latex)
    formula = re.sub(r"(?:√|(?<!\\)sqrt)(?:\(([^()]*)\)|(\w+))", r"\\sqrt{\1\2}", formula)
    return re.sub(r"(?<![\\a-z])pi\b", r"\\pi ", formula)


@functools.cache
def _worker() -> "subprocess.Popen[bytes]":
    # -P: this folder has a `numbers.py`, which must not hide the standard one.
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
