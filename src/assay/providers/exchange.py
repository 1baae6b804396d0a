"""Watch a request on its way through an SDK, for what the SDK would hide or trip over."""

import json
import logging
import socket
import warnings
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import httpx2

from assay.core.model import Reply, Request
from assay.core.reply_size import ReplyMeter, ReplyTooLarge
from assay.core.stream import ReplyStream
from assay.providers.faults import first

# Idle connections are dropped by NAT gateways after as little as four minutes.
KEEP_ALIVE_SECONDS = 60
_OF_THE_RAW_BODY = ("content-encoding", "content-length")

StandIn = Callable[[httpx2.Request], httpx2.Response]
current: ContextVar[Any] = ContextVar("exchange", default=None)


class Exchange:
    """One request and its response. A `stand_in` answers in the server's place.

    `whole` means that the reply came in one piece, as it may from a proxy even if it is `streamed`.
    """

    def __init__(
        self, request: Request, stream: ReplyStream, streamed: bool, stand_in: StandIn | None = None
    ) -> None:
        self.request, self.stream, self.stand_in = request, stream, stand_in
        self.streamed, self.whole = streamed, not streamed
        self.sent = self.begun = self.unfinished = False
        self.meter = ReplyMeter(bool(request.logprobs))
        self.too_large: ReplyTooLarge | None = None  # an SDK would raise its own error for it

    def observe(self, event: dict[str, Any]) -> None:
        """Take note of one event, or of a reply that was not streamed."""

    def events_of(self, reply: Any) -> list[Any]:
        """What a stream of this reply would have held."""
        return reply if isinstance(reply, list) else [reply]

    def completed(self, reply: Reply) -> Reply:
        """The library's reply, with what was observed."""
        return reply

    async def received(self, response: httpx2.Response) -> httpx2.Response:
        """The response as the SDK is to see it."""
        if self.streamed:
            body = _EventBody(response, self)
            return httpx2.Response(200, stream=body, request=response.request)
        with suppress(ValueError):
            self.observe(first(json.loads(await response.aread())))
        return response

    async def aclose(self) -> None:
        """Let go of what the SDK does not."""


class _MeteredBody(httpx2.AsyncByteStream):
    """A response's body, decompressed, up to the limit on its size."""

    def __init__(self, response: httpx2.Response, exchange: Exchange) -> None:
        self._response, self._exchange = response, exchange

    async def __aiter__(self) -> AsyncIterator[bytes]:
        response, meter = self._response, self._exchange.meter
        is_stream = self._exchange.streamed and response.is_success
        try:
            meter.expect(response.headers.get("content-length"), is_stream)
            async for packet in response.aiter_bytes():
                meter.add_bytes(packet, is_stream)
                yield packet
        except ReplyTooLarge as error:
            await response.aclose()
            if response.is_success:  # the start of an error is enough, and is not billed
                self._exchange.too_large = error
                raise

    async def aclose(self) -> None:
        await self._response.aclose()


class _EventBody(httpx2.AsyncByteStream):
    """A response's body as server-sent events, without comments."""

    def __init__(self, response: httpx2.Response, exchange: Exchange) -> None:
        self._response, self._exchange = response, exchange

    async def __aiter__(self) -> AsyncIterator[bytes]:
        exchange, opening = self._exchange, True
        async for line in (lines := lines_of(self._response)):
            exchange.stream.alive()
            if opening and line.lstrip().startswith((b"{", b"[")):
                exchange.whole = True
                reply = json.loads(b"".join([line, *[rest async for rest in lines]]))
                for event in map(first, exchange.events_of(reply)):
                    exchange.observe(event)
                    name = f"event: {event['type']}\n" if "type" in event else ""
                    yield f"{name}data: {json.dumps(event)}\n\n".encode()
                return
            opening = opening and not line.strip()
            if line.startswith(b"data:"):
                line = b"data: " + line[5:].lstrip()
                with suppress(ValueError):
                    exchange.observe(first(json.loads(line[5:])))
            if not line.startswith(b":"):
                yield line + b"\n"

    async def aclose(self) -> None:
        await self._response.aclose()


async def lines_of(response: httpx2.Response) -> AsyncIterator[bytes]:
    """The library's own lines also end at characters that a JSON string can hold."""
    held: list[bytes] = []
    async for chunk in response.aiter_bytes():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield b"".join([*held, end])
            held = []
        held.append(rest)
    yield b"".join(held)


class ExchangeClient(httpx2.AsyncClient):
    """An HTTP client that keeps its connections alive, and reports to the current `Exchange`."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        request.extensions |= {"trace": _keep_alive, "timeout": self.timeout.as_dict()}
        exchange: Exchange | None = current.get()
        if exchange is None:
            return await super().send(request, **options)
        exchange.sent = True
        if exchange.stand_in:
            response = exchange.stand_in(request)
            response.request = request
            return response
        is_read_later = options.pop("stream", False)
        sent = await super().send(request, stream=True, **options)
        headers = [it for it in sent.headers.multi_items() if it[0] not in _OF_THE_RAW_BODY]
        body = _MeteredBody(sent, exchange)
        response = httpx2.Response(sent.status_code, headers=headers, stream=body, request=request)
        if not is_read_later:
            async with aclosing(response):
                await response.aread()
        return await exchange.received(response) if response.is_success else response


async def _keep_alive(event: str, details: dict[str, Any]) -> None:
    """A transport could set this, but the library ignores HTTPS_PROXY when it is given one."""
    if event.endswith("connect_tcp.complete"):
        connection = details["return_value"].get_extra_info("socket")
        with suppress(OSError):  # it has closed already
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
            for name in {"TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"} & vars(socket).keys():
                connection.setsockopt(socket.IPPROTO_TCP, vars(socket)[name], KEEP_ALIVE_SECONDS)


class _DuringExchange(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return current.get() is not None


class _LibraryWarning(Warning, metaclass=_DuringExchange):
    """Matches any warning during an exchange. `catch_warnings` would hide other tasks' too."""


@contextmanager
def making(exchange: Exchange) -> Iterator[None]:
    """The libraries' warnings are hidden meanwhile: they advise on code that users never see."""
    if not warnings.filters or warnings.filters[0][2] is not _LibraryWarning:
        warnings.simplefilter("ignore", _LibraryWarning)
    token = current.set(exchange)
    try:
        yield
    finally:
        current.reset(token)


logging.getLogger("google_genai._common").addFilter(lambda record: current.get() is None)
