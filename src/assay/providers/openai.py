"""`openai:` speaks Chat Completions, to OpenAI or to any compatible server."""

import logging
import re
import time
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import httpx2
import openai

from assay.core.errors import ProviderError, RequestError, TransientError, UsageError
from assay.core.model import Model, Reply, Request
from assay.core.usage import Pricing
from assay.providers.openai_wire import Fault, read_response
from assay.providers.prices import catalogue_price

OPENAI_URL = "https://api.openai.com/v1"
CONNECT_SECONDS = 10
# A server that has never answered is more likely misaddressed than busy.
FIRST_CONNECTION_SECONDS = 2

_SAMPLING = ("temperature", "top_p", "seed")
_FORMATS = ("json_schema", "json_object", None)
_NO_CONNECTION = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
logger = logging.getLogger("assay")


@dataclass
class _Dialect:
    """What one model at one endpoint has turned out to accept."""

    cap_name: str = "max_tokens"  # Ollama silently ignores the newer name, so it comes second
    unsupported: set[str] = field(default_factory=set)
    # By schema, since a server that takes JSON Schema may still refuse one of them.
    formats: dict[str, int] = field(default_factory=dict)


_dialects: dict[tuple[str, str], _Dialect] = {}


class OpenAIModel(Model):
    def __init__(
        self,
        model: str,
        *,
        base_url: str | None,
        api_key: str | None,
        timeout: float,
        pricing: Pricing | None,
    ) -> None:
        if not base_url and not api_key:
            raise UsageError(
                f"openai:{model} needs OPENAI_API_KEY, or OPENAI_BASE_URL for a compatible server."
            )
        if api_key and not re.fullmatch(r"[ -~]+", api_key):
            raise UsageError("OPENAI_API_KEY holds a character that a key cannot have.")
        url = base_url or OPENAI_URL
        self._host = host_of(url)
        self.name = f"openai:{model}"
        self.timeout = timeout
        self.pricing = pricing or catalogue_price(model, url, "openai")
        self._model = model
        self._secrets = [secret for secret in (api_key, urlsplit(url).password) if secret]
        self._dialect = _dialects.setdefault((url, model), _Dialect())
        self._answered = False
        self._failing_since: float | None = None
        self._options: openai.RequestOptions = (
            {} if api_key else {"headers": {"Authorization": openai.omit}}
        )
        self._client = openai.AsyncOpenAI(
            base_url=url,
            api_key=api_key or "unused",
            max_retries=0,
            timeout=openai.Timeout(None, connect=CONNECT_SECONDS),  # the kernel times the rest
            http_client=openai.DefaultAioHttpClient(follow_redirects=False),
        )

    async def complete(self, request: Request) -> Reply:
        """Send the request, leaving out what the server refuses. Refusals are not billed."""
        schema = repr(request.schema)
        level = self._dialect.formats.get(schema, 0)
        while True:
            body = self._body(request, _FORMATS[level])
            try:
                reply = await self._post(body)
            except Fault as fault:
                error = self._redacted(fault).as_error(self.name)
                if fault.status not in (400, 422):
                    raise error from None
                if self._adapt(fault, body):
                    continue
                if "response_format" not in body or type(error) is not RequestError:
                    raise error from None
                level += 1
            else:
                if level:
                    self._dialect.formats[schema] = level
                return reply

    async def close(self) -> None:
        await self._client.close()

    def _body(self, request: Request, json_mode: str | None) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self._model,
            "messages": [{"role": each.role, "content": each.content} for each in request.messages],
        }
        if request.max_tokens:
            body[self._dialect.cap_name] = request.max_tokens
        for name in _SAMPLING:
            if getattr(request, name) is not None and name not in self._dialect.unsupported:
                body[name] = getattr(request, name)
        # Both JSON modes produce an object; any other shape is asked for by the prompt alone.
        if json_mode and request.schema and request.schema.get("type") == "object":
            body["response_format"] = {"type": json_mode}
            if json_mode == "json_schema":
                body["response_format"][json_mode] = {"name": "reply", "schema": request.schema}
        return body

    def _adapt(self, fault: Fault, body: dict[str, Any]) -> bool:
        """Learn from a refused parameter. Returns whether the request is worth sending again."""
        unsupported = {"unsupported_parameter", "unsupported_value"} & set(fault.codes)
        if not unsupported or fault.param not in body:
            return False
        if fault.param == "max_tokens":
            self._dialect.cap_name = "max_completion_tokens"
            return True
        if fault.param in _SAMPLING and fault.param not in self._dialect.unsupported:
            self._dialect.unsupported.add(fault.param)
            logger.warning("%s does not take %s, so it is left out.", self.name, fault.param)
        return fault.param in _SAMPLING

    async def _post(self, body: dict[str, Any]) -> Reply:
        try:
            response = await self._client.post(
                "/chat/completions", cast_to=httpx2.Response, body=body, options=self._options
            )
        except openai.APIStatusError as error:
            response = error.response
        except (openai.APIConnectionError, aiohttp.ClientError, httpx2.HTTPError) as error:
            raise self._connection_error(error) from None
        self._answered = True
        return read_response(response.status_code, response.headers, response.content)

    def _connection_error(self, error: BaseException) -> Exception:
        # The transport reports a refused and a dropped connection alike; their causes differ.
        cause: BaseException | None = error
        while cause and not isinstance(cause, _NO_CONNECTION):
            cause = cause.__cause__
        if cause is None:
            return TransientError(f"The connection to {self._host} broke mid-request.", lost=True)
        message = f"Cannot connect to {self._host} for {self.name} ({type(cause).__name__})."
        self._failing_since = self._failing_since or time.monotonic()
        if not self._answered and time.monotonic() > self._failing_since + FIRST_CONNECTION_SECONDS:
            return ProviderError(f"{message} Check the base URL, and that the server is running.")
        return TransientError(message, unreachable=True)

    def _redacted(self, fault: Fault) -> Fault:
        message = fault.message
        for secret in self._secrets:
            # A placeholder such as "x" must not garble every word that contains it.
            edge = r"\b" if len(secret) < 8 and secret.isalnum() else ""
            message = re.sub(edge + re.escape(secret) + edge, "[key]", message)
        return replace(fault, message=message[:500].encode(errors="replace").decode())


def host_of(url: str) -> str:
    """The host and port of a base URL: the part that is safe to show and to store."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and not re.search(r"\s", url):
            return parts.hostname + (f":{parts.port}" if parts.port else "")
    except ValueError:
        pass
    raise UsageError("The OpenAI base URL should look like http://localhost:8000/v1.")
