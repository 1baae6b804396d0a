"""Providers with a format of their own, through pydantic-ai's model classes and their SDKs."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import httpx2
from pydantic import TypeAdapter
from pydantic_ai import exceptions as failures, messages as parts
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model as Adapter, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from assay.core.errors import ModelError, RequestError, TransientError
from assay.core.model import Finish, Message, Reply, Request
from assay.core.usage import Tokens
from assay.providers.endpoint import Connection
from assay.providers.faults import ServerFault, read_fault
from assay.providers.remote import CONNECT_SECONDS, RemoteModel
from assay.providers.replies import clean, tool_call

_PARTS: TypeAdapter[list[parts.ModelResponsePart]] = TypeAdapter(list[parts.ModelResponsePart])
_FINISH: dict[str | None, Finish] = {"length": "length", "content_filter": "refused"}
# Faults that these providers mark only in their own ways, which the library knows.
_CODES = {
    failures.ModelQuotaExceededError: "insufficient_quota",
    failures.ModelContextWindowExceededError: "context_length_exceeded",
}
_refused_schemas: set[tuple[str, str, str]] = set()


class NativeModel(RemoteModel):
    """A remote model that is called through pydantic-ai and its provider's SDK."""

    _adapter: Adapter

    def __init__(self, connection: Connection, url: str, seller: str) -> None:
        super().__init__(connection, url, seller)
        self._url = url
        self._http = httpx2.AsyncClient(
            # The kernel times a try; the SDKs only need a limit that is no shorter.
            timeout=httpx2.Timeout(connection.timeout + CONNECT_SECONDS, connect=CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None),
        )

    @abstractmethod
    async def _send(self, request: Request) -> Reply:
        """Add what is particular to the provider, and `_exchange`. Raises `ServerFault`."""

    async def complete(self, request: Request) -> Reply:
        """A schema that the server refuses is asked for by the prompt alone from then on."""
        known_as = (self._url, self.name, repr(request.schema))
        plain = replace(request, schema=None)
        constrained = (
            request.schema is not None
            and known_as not in _refused_schemas
            and self._can_enforce(request.schema)
        )
        try:
            try:
                return await self._send(request if constrained else plain)
            except ServerFault as fault:
                if not constrained or type(self._error(fault)) is not RequestError:
                    raise
            reply = await self._send(plain)
        except ServerFault as fault:
            raise self._error(fault) from None
        _refused_schemas.add(known_as)
        return reply

    async def close(self) -> None:
        await self._http.aclose()

    def _adapter_for(self, request: Request) -> Adapter:
        return self._adapter

    def _can_enforce(self, schema: dict[str, Any]) -> bool:
        supported = self._adapter.profile.get("supports_json_schema_output", False)
        return supported and schema.get("type") == "object"

    async def _exchange(self, request: Request, **particular: Any) -> Reply:
        settings: Any = {
            name: value
            for name in ("max_tokens", "temperature", "top_p", "seed")
            if (value := getattr(request, name)) is not None
        }
        if request.reasoning:
            settings["thinking"] = request.reasoning != "off" and request.reasoning
        try:
            response = await model_request(
                self._adapter_for(request),
                [_message(each, self._adapter) for each in request.messages],
                model_settings=settings | particular,
                model_request_parameters=_parameters(request),
                instrument=False,
            )
        except Exception as error:  # on a garbled body, the SDKs raise whatever they trip over
            raise self._translated(error) from None
        self._answered = True
        return self._reply(response)

    def _translated(self, error: Exception) -> ServerFault | ModelError:
        if isinstance(error, failures.ModelHTTPError):
            self._answered = True
            fault = read_fault(error.status_code, error.headers or {}, error.body)
            if not any("PerDay" in code for code in fault.codes):
                fault.codes += tuple(c for kind, c in _CODES.items() if isinstance(error, kind))
            return fault
        if isinstance(error, failures.ModelConnectionError):
            unsent = error.phase in ("pool", "connect")
            return self._unreachable(error.__cause__ or error) if unsent else self._broken()
        status = getattr(getattr(error.__cause__, "response", None), "status_code", 0)
        if 300 <= status < 400:  # the library takes only 400 and above for an HTTP error
            return ServerFault(status, "")
        if isinstance(error, failures.UserError):
            return ServerFault(400, str(error))
        return ServerFault(200, f"the reply cannot be read ({type(error).__name__})", lost=True)

    def _reply(self, response: parts.ModelResponse) -> Reply:
        used = response.usage
        counts = used.output_tokens, used.cache_read_tokens, used.cache_write_tokens
        tokens = Tokens(used.input_tokens, *counts) if used.input_tokens else None
        if response.finish_reason == "error" or not (response.finish_reason or response.parts):
            why = (response.provider_details or {}).get("finish_reason", "no reason given")
            raise TransientError(f"{self.name} gave no reply ({why}).", lost=True)
        calls = tuple(tool_call(c.tool_name, c.args, c.tool_call_id) for c in response.tool_calls)
        text = "".join(p.content for p in response.parts if isinstance(p, parts.TextPart))
        # The turn's parts in their order, with their signatures. Arguments are filled in again.
        kept = [
            replace(part, args=None) if isinstance(part, parts.ToolCallPart) else part
            for part in response.parts
        ]
        extras = (
            {"parts": _PARTS.dump_python(kept, mode="json", exclude_none=True)} if calls else None
        )
        return Reply(
            clean(text), tokens, _FINISH.get(response.finish_reason, "stop"), calls, extras
        )


def _parameters(request: Request) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=spec.name,
            description=spec.description,
            parameters_json_schema=spec.parameters,
            strict=False,
        )
        for spec in request.tools
    ]
    if request.schema is None:
        return ModelRequestParameters(function_tools=tools)
    shape = OutputObjectDefinition(json_schema=request.schema, name="reply")
    return ModelRequestParameters(function_tools=tools, output_mode="native", output_object=shape)


def _message(message: Message, adapter: Adapter) -> parts.ModelMessage:
    if message.role == "system":
        return parts.ModelRequest([parts.SystemPromptPart(message.content)])
    if message.role == "user":
        return parts.ModelRequest([parts.UserPromptPart(message.content)])
    if call := message.answers:
        return parts.ModelRequest([parts.ToolReturnPart(call.name, message.content, call.id)])
    if kept := (message.extras or {}).get("parts"):
        written = _PARTS.validate_python(kept)
    else:
        written = [parts.TextPart(message.content)] if message.content else []
        written += [parts.ToolCallPart(call.name) for call in message.tool_calls]
    asked = [part for part in written if isinstance(part, parts.ToolCallPart)]
    for part, call in zip(asked, message.tool_calls, strict=True):
        part.args, part.tool_call_id = call.arguments or {}, call.id
    return parts.ModelResponse(written, model_name=adapter.model_name, provider_name=adapter.system)
