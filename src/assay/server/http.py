"""Listen, and serve until Ctrl-C."""

import socket
from collections.abc import Callable
from contextlib import aclosing

import uvicorn

from assay.core.errors import UsageError
from assay.runtime.settings import variable
from assay.server.guard import is_loopback
from assay.server.queue import Queue
from assay.server.routes import application
from assay.server.service import SolveService

GRACE_SECONDS = 5  # for answers under way, when it is told to stop


async def serve(
    service: SolveService,
    host: str,
    port: int,
    runs: int,
    waiting: int,
    on_ready: Callable[[str], object],
) -> None:
    key = variable("ASSAY_SERVER_KEY")
    if not key and not is_loopback(host):
        raise UsageError(f"Others could reach {host or 'that address'}, so set ASSAY_SERVER_KEY.")
    async with service.opened(), aclosing(Queue(runs, waiting)) as queue:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family, backlog=2048)
        except (OSError, UnicodeError) as error:
            raise UsageError(f"Cannot listen on {host}, port {port}: {error}.") from None
        with listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            config = uvicorn.Config(
                application(service, key, queue),
                log_level="warning",
                lifespan="off",
                ws="none",
                timeout_graceful_shutdown=GRACE_SECONDS,
            )
            name = f"[{host}]" if ":" in host else host
            on_ready(f"http://{name}:{listener.getsockname()[1]}")
            await uvicorn.Server(config).serve([listener])
