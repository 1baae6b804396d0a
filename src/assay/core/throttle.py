"""An endpoint's limits, shared by every run in the process, whichever thread or loop it is on."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager


class Throttle:
    """Requests are spaced evenly, since providers enforce a minute's limit over shorter spans."""

    def __init__(
        self,
        concurrency: int | None = None,
        requests_per_minute: float | None = None,
        tokens_per_minute: float | None = None,
    ) -> None:
        self._free = concurrency
        self._per_request = 60 / requests_per_minute if requests_per_minute else 0.0
        self._per_token = 60 / tokens_per_minute if tokens_per_minute else 0.0
        self._lock = threading.Lock()
        self._waiting: deque[Future[None]] = deque()
        self._next_request = self._next_token = self._paused_until = 0.0

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Hold one of the places for requests in flight."""
        if self._free is None:
            yield
            return
        granted: Future[None] = Future()
        with self._lock:
            self._waiting.append(granted)
        self._grant(0)
        try:
            await asyncio.wrap_future(granted)
            yield
        finally:
            if not granted.cancel():
                self._grant(1)

    def _grant(self, freed: int) -> None:
        with self._lock:
            assert self._free is not None
            self._free += freed
            while self._free and self._waiting:
                if (granted := self._waiting.popleft()).set_running_or_notify_cancel():
                    self._free -= 1
                    granted.set_result(None)

    async def turn(self, tokens: int) -> None:
        """Wait until a request of about this many tokens may be sent."""
        while True:
            with self._lock:
                now = time.monotonic()
                start = max(now, self._next_request, self._next_token, self._paused_until)
                self._next_request = start + self._per_request
                self._next_token = start + self._per_token * tokens
            if start > now:
                await asyncio.sleep(start - now)
            if self._paused_until <= start:
                return

    def correct(self, tokens: int) -> None:
        """A request used this many tokens more than it was expected to."""
        with self._lock:
            self._next_token += self._per_token * tokens

    def pause(self, seconds: float) -> None:
        """The server is busy, so nobody sends for this long."""
        with self._lock:
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    @property
    def paused_for(self) -> float:
        return max(self._paused_until - time.monotonic(), 0.0)
