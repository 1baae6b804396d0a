"""Whether the process that holds a run is still there."""

import os
import socket


def has_died(host: str, pid: int) -> bool:
    """False if it is on another machine, where it cannot be seen."""
    if host != socket.gethostname() or os.name != "posix":  # elsewhere, signal 0 is not harmless
        return False
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, PermissionError)
    return False
