"""Whether the process that holds a run is still there."""

import os
import socket

CLOCK_SLACK = 1.0  # seconds by which the start of a process may be misdated


def has_died(host: str, pid: int, seen_at: float | None = None) -> bool:
    """False if it is on another machine, where it cannot be seen.

    A process that began after `seen_at`, when the run's own was alive, has only inherited its pid.
    """
    if not is_here(host):
        return False
    import psutil  # slow to import, and needed only while a run is open

    try:
        process = psutil.Process(pid)
        if process.status() in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD):
            return True
        return seen_at is not None and process.create_time() > seen_at + CLOCK_SLACK
    except psutil.ZombieProcess:
        return True
    except psutil.NoSuchProcess:
        return not _is_hidden(pid)
    except psutil.AccessDenied:
        return False


def is_here(host: str) -> bool:
    return host == socket.gethostname()


def _is_hidden(pid: int) -> bool:
    """Whether it is another user's, on a system that does not list those."""
    if os.name != "posix":  # elsewhere, signal 0 is not harmless
        return False
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return False
