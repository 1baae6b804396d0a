"""Providers with a format of their own, through pydantic-ai's model classes and their SDKs."""

import asyncio
import functools
from abc import abstractmethod
from collections import ChainMap, defaultdict
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

import httpx2
from pydantic_ai import exceptions as failures
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model as Adapter, ModelRequestParameters

from assay.core.errors import ModelError, RequestError, TransientError
from assay.core.log import logger
from assay.core.model import Reply, Request
from assay.core.reply_size import ReplyTooLarge
from assay.core.stream import ReplyStream
from assay.providers.endpoint import Connection
from assay.providers.exchange import Exchange, ExchangeClient, StandIn, making
from assay.providers.faults import ServerFault, read_fault
from assay.providers.native_parts import message_for, parameters_of, reply_of, text_in
from assay.providers.native_refusals import (
    NAMES_STREAM,
    Refusals,
    refusal_in,
    schema_refusal,
    without_refused,
)
from assay.providers.remote import CONNECT_SECONDS, RemoteModel, worth_streaming

COUNT_SECONDS = 30
# Anthropic calls its count an estimate. This share of it is added, and a few tokens more.
COUNT_MARGIN, COUNT_MARGIN_TOKENS = 0.02, 32
# Faults that these providers mark only in their own ways, which the library knows.
_CODES = {
    failures.ModelQuotaExceededError: "insufficient_quota",
    failures.ModelContextWindowExceededError: "context_length_exceeded",
    failures.ModelNotFoundError: "model_not_found",
}
UNSENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
SAMPLING = ("temperature", "top_p", "top_k")
_refusals: defaultdict[tuple[str, str], dict[tuple[str, Any], Any]] = defaultdict(dict)


class NativeModel(RemoteModel):
    """A remote model that is called through pydantic-ai and its provider's SDK."""

    _adapter: Adapter
    _exchange_type: type[Exchange]

    def __init__(self, connection: Connection, url: str, seller: str) -> None:
        super().__init__(connection, url, seller)
        self._url, self._refusals = url, _refusals[url, self.name]
        self._http = ExchangeClient(
            # This limits each wait for more bytes, and is no shorter than the kernel's on silence.
            timeout=httpx2.Timeout(connection.timeout + CONNECT_SECONDS, connect=CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None),
        )

    @abstractmethod
    async def _send(self, exchange: Exchange) -> Reply:
        """Add what is particular to the provider, and `_exchange`. Raises `ServerFault`."""

    @abstractmethod
    async def _count(self, request: Request) -> int:
        """The provider's count of the input, and a bound on whatever it does not count."""

    async def complete(self, request: Request) -> Reply:
        return await self._stream(request, ReplyStream())

    async def _stream(
        self, request: Request, stream: ReplyStream, stand_in: StandIn | None = None
    ) -> Reply:
        """Ask again without what is refused, which is not billed. If that works, remember it."""
        request = await self._sendable(request)
        learned: dict[tuple[str, Any], Any] = {}
        refusals, tools = ChainMap(learned, self._refusals), bool(request.tools)
        while True:
            sent = without_refused(self._as_taken(request), refusals)
            # Google's streams take no log-probabilities, and some of Bedrock's take no tools.
            can_stream = not (stand_in or sent.logprobs or ("streaming", tools) in refusals)
            streamed = can_stream and worth_streaming(sent, stream)
            try:
                reply = await self._send(self._exchange_type(sent, stream, streamed, stand_in))
            except ServerFault as fault:
                if fault.cannot_see:
                    raise self._error(fault) from None
                refused = fault.status in (400, 403, 404)
                if streamed and refused and NAMES_STREAM.search(fault.message):
                    learned["streaming", tools] = None
                elif refusal := self._refusal(fault, sent):
                    learned |= refusal
                else:
                    raise self._error(fault) from None
            else:
                self._remember(learned)
                if not stand_in:
                    self._sight.check_reply(request, reply)
                return reply

    async def _count_input(self, request: Request) -> int | None:
        exchange = self._exchange_type(request, ReplyStream(), False)
        with suppress(Exception), making(exchange):
            async with asyncio.timeout(COUNT_SECONDS), aclosing(exchange):
                request = await self._sendable(request)
                count = await self._count(without_refused(self._as_taken(request), self._refusals))
            return int(count * (1 + COUNT_MARGIN)) + COUNT_MARGIN_TOKENS
        return None

    async def close(self) -> None:
        await self._http.aclose()

    def _adapter_for(self, request: Request) -> Adapter:
        return self._adapter

    def _as_taken(self, request: Request) -> Request:
        """A schema that the model cannot be held to is asked for by the prompt alone."""
        supported = self._adapter.profile.get("supports_json_schema_output", False)
        enforced = supported and (request.schema or {}).get("type") == "object"
        return request if enforced else replace(request, schema=None)

    def _refusal(self, fault: ServerFault, sent: Request) -> Refusals:
        """An error that names nothing is put down to the schema, if there is one."""
        named = refusal_in(fault.message, sent) if fault.status in (400, 422) else {}
        return named or (schema_refusal(sent) if type(self._error(fault)) is RequestError else {})

    def _remember(self, refusals: Refusals) -> None:
        self._refusals.update(refusals)
        for (name, _), instead in refusals.items():
            if instead is None and name not in ("schema", "streaming"):
                self._leave_out(name)

    def _leave_out(self, setting: str) -> None:
        self._warn(f"does not take {setting}, so it is left out.")

    def _warn(self, finding: str) -> None:
        _warn_once(self._url, f"{self.name} {finding}")

    def _arguments(
        self, request: Request, heading: str = "", **particular: Any
    ) -> tuple[list[Any], Any, ModelRequestParameters]:
        """The library's messages, settings and parameters."""
        settings = {
            name: value
            for name in ("max_tokens", "temperature", "top_p", "seed")
            if (value := getattr(request, name)) is not None
        }
        if request.reasoning:
            settings["thinking"] = request.reasoning != "off" and request.reasoning
        messages = [message_for(self._adapter, each, heading) for each in request.messages]
        return messages, settings | particular, parameters_of(request)

    async def _counted(self, request: Request, **particular: Any) -> int:
        used = await self._adapter.count_tokens(*self._arguments(request, **particular))
        if used.input_tokens <= 0:
            raise ValueError("Nothing was counted.")
        return used.input_tokens

    async def _exchange(self, exchange: Exchange, request: Request, **particular: Any) -> Reply:
        try:
            with making(exchange):
                async with aclosing(exchange):
                    response = await self._response(exchange, request, particular)
        except ReplyTooLarge:
            raise
        except Exception as error:  # on a garbled body, the SDKs raise whatever they trip over
            raise exchange.too_large or self._translated(error, exchange) from None
        self._answered = self._answered or not exchange.stand_in
        if exchange.unfinished:
            raise TransientError(f"The reply from {self.name} broke off.", lost=True)
        return exchange.completed(reply_of(response, self.name, exchange.whole))

    async def _response(
        self, exchange: Exchange, request: Request, particular: dict[str, Any]
    ) -> ModelResponse:
        adapter = self._adapter_for(request)
        messages, settings, parameters = self._arguments(request, **particular)
        self._point_out_ignored(settings)
        options = {"model_settings": settings, "model_request_parameters": parameters}
        if not exchange.streamed:
            return await model_request(adapter, messages, instrument=False, **options)
        async with model_request_stream(adapter, messages, instrument=False, **options) as events:
            async for event in events:
                exchange.begun = True
                exchange.meter.add_text(text := text_in(event))
                exchange.stream.write(text)
        return events.get()

    def _point_out_ignored(self, settings: Any) -> None:
        """The library leaves out what it knows that a model does not take."""
        profile = self._adapter.profile
        if deprecation := profile.get("deprecation"):
            self._warn(f"is deprecated. See {deprecation.source_url}")
        thinks = profile.get("supports_thinking") or profile.get("thinking_always_enabled")
        if settings.get("thinking") and not thinks:
            self._leave_out("reasoning")
        if asked := [n for n in SAMPLING if n in settings or n in settings.get("extra_body", ())]:
            kept: Any = self._adapter.prepare_request(settings, ModelRequestParameters())[0] or {}
            for name in asked:
                is_kept = name in kept or name in kept.get("extra_body", ())
                if not is_kept or profile.get("google_ignores_sampling_params"):
                    self._leave_out(name)

    def _translated(self, error: Exception, exchange: Exchange) -> ServerFault | ModelError:
        if not exchange.sent:  # the library's own checks, mostly of a schema
            return ServerFault(400, str(error))
        if isinstance(error, failures.ModelHTTPError):
            self._answered = True
            fault = self._fault(error)
            if exchange.begun:  # some of it was written, and so is billed
                lasting = fault.status < 500 and fault.status != 429
                return replace(fault, status=200 if lasting else fault.status, codes=(), lost=True)
            return replace(fault, lost=fault.lost or (error.in_stream and fault.status >= 500))
        cause: BaseException | None = error
        while cause and not isinstance(cause, httpx2.TransportError):
            cause = cause.__cause__
        if cause:
            return self._unreachable(cause) if isinstance(cause, UNSENT) else self._broken()
        status = getattr(getattr(error.__cause__, "response", None), "status_code", 0)
        if 300 <= status < 400:  # the library takes only 400 and above for an HTTP error
            return ServerFault(status, "")
        return ServerFault(200, f"the reply cannot be read ({type(error).__name__})", lost=True)

    def _fault(self, error: failures.ModelHTTPError) -> ServerFault:
        fault = read_fault(error.status_code, error.headers or {}, error.body)
        if not any("PerDay" in code for code in fault.codes):
            fault.codes += tuple(c for kind, c in _CODES.items() if isinstance(error, kind))
        return fault


@functools.cache
def _warn_once(url: str, text: str) -> None:
    logger.warning("%s", text)
