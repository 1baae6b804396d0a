"""Match users' regular expressions with a limit on CPU time, in a process that can be ended.

`re` has no such limit. The `regex` package has, but it matches other things than `re` does, such as
any text at all for `x{e}`, and it can fill the memory while it compiles a pattern.
"""

import atexit
import hashlib
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from assay.core.errors import UsageError

T = TypeVar("T")

SECONDS = 1.0
_CHARS_A_SECOND = 100_000  # a long text gets more, since even a plain check of it takes longer
_REMEMBERED = 1000
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"


class OutOfTime(Exception):
    """The work was ended at its limit, so nothing is known of its result."""


class _TimedProcess:
    """One process for all threads. It is started when needed, and ends with its parent."""

    def __init__(self) -> None:
        self.is_this_one = False
        self.forget()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._too_slow: dict[bytes, None] = {}  # a reply is read several times

    def call(self, request: bytes) -> Any:
        """Its result and its error."""
        with self._lock:
            if (digest := hashlib.sha256(request).digest()) in self._too_slow:
                raise OutOfTime
            for _ in range(2):  # something else may have ended it meanwhile
                try:
                    return self._exchange(request)
                except (OSError, EOFError, pickle.UnpicklingError):
                    status = self.stop()
                except BaseException:
                    self.stop()  # or the next caller would get this one's result
                    raise
                if status == -signal.SIGPROF:
                    self._too_slow = dict.fromkeys([*self._too_slow, digest][-_REMEMBERED:])
                    raise OutOfTime
        raise UsageError(f"Patterns cannot be matched: {sys.executable} failed (status {status}).")

    def stop(self) -> int | None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()
        return process.wait() if process else None

    def _exchange(self, request: bytes) -> Any:
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the parent
        )
        assert process.stdin
        assert process.stdout
        process.stdin.write(request)
        process.stdin.flush()
        return pickle.load(process.stdout)


_timed = _TimedProcess()
atexit.register(_timed.stop)
os.register_at_fork(after_in_child=_timed.forget)


def in_time(chars: int, function: Callable[..., T], *arguments: Any) -> T:
    """Call a module's function on that many characters of text. Raises `OutOfTime`."""
    if _timed.is_this_one:
        return function(*arguments)
    result: T
    result, error = _timed.call(
        pickle.dumps((SECONDS + chars / _CHARS_A_SECOND, function, arguments))
    )
    if error:
        raise error
    return result


def has_match(pattern: str | re.Pattern[str], text: str) -> bool:
    """`re.search`. Raises `OutOfTime`."""
    return in_time(len(text), _has_match, pattern, str(text))


def _has_match(pattern: str | re.Pattern[str], text: str) -> bool:
    return bool(re.search(pattern, text))


def _serve() -> None:
    """The timer counts CPU time, so a busy machine changes no result. Its signal is fatal."""
    _timed.is_this_one = True
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    with suppress(EOFError):
        while True:
            seconds, function, arguments = pickle.load(sys.stdin.buffer)
            signal.setitimer(signal.ITIMER_PROF, seconds)
            outcome: tuple[Any, Exception | None]
            try:
                outcome = function(*arguments), None
            except Exception as error:
                outcome = None, error
            signal.setitimer(signal.ITIMER_PROF, 0)
            sys.stdout.buffer.write(pickle.dumps(outcome))
            sys.stdout.buffer.flush()
