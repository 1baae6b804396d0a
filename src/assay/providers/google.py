"""`google:` speaks the Gemini API, to AI Studio or to Vertex AI."""

from dataclasses import dataclass, replace
from typing import Any

from google.auth.exceptions import GoogleAuthError
from google.genai import Client
from google.genai.types import HttpOptions, HttpRetryOptions
from pydantic_ai.exceptions import ModelConnectionError
from pydantic_ai.models.google import GoogleModel as Adapter
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.google_cloud import GoogleCloudProvider

from assay.core.digest import digest_of
from assay.core.errors import ModelError, ProviderError, TransientError
from assay.core.logprobs import ALTERNATIVES, IMPOSSIBLE, TokenLogprob, of_answer
from assay.core.model import Message, Model, Reply, Request
from assay.providers.endpoint import Connection
from assay.providers.exchange import Exchange
from assay.providers.faults import ServerFault, first, objects
from assay.providers.gemini_cache import GeminiCaches
from assay.providers.native import NativeModel
from assay.providers.remote import prefix_size
from assay.providers.replies import clean

STUDIO_URL = "https://generativelanguage.googleapis.com"
VERTEX_URL = "https://aiplatform.googleapis.com"


@dataclass(frozen=True)
class Vertex:
    """Where to reach Vertex AI. With no `project`, the key is used in express mode."""

    project: str | None
    location: str


class GeminiExchange(Exchange):
    """A reply of the Gemini API, whose total count and log-probabilities the library loses."""

    _total = 0
    _tokens: tuple[TokenLogprob, ...] = ()

    def observe(self, event: dict[str, Any]) -> None:
        self._total = int(first(event.get("usageMetadata")).get("totalTokenCount") or self._total)
        result = first(first(event.get("candidates")).get("logprobsResult"))
        tops = iter(objects(result.get("topCandidates")))
        self._tokens += tuple(
            TokenLogprob(*_rated(chosen), _likeliest(next(tops, {})))
            for chosen in objects(result.get("chosenCandidates"))
        )

    def completed(self, reply: Reply) -> Reply:
        """A reply that was cut off while it thought may count that only in its total."""
        if tokens := reply.tokens:
            tokens = replace(tokens, output=max(tokens.output, self._total - tokens.input))
        logprobs = of_answer(self._tokens, reply.text) if self.request.logprobs else None
        return replace(reply, tokens=tokens, logprobs=logprobs)


def _rated(candidate: dict[str, Any]) -> tuple[str, float]:
    """Google's JSON leaves out a zero, and spells minus infinity as a string."""
    logprob = float(candidate.get("logProbability") or 0)
    return clean(candidate.get("token")), logprob if logprob > IMPOSSIBLE else IMPOSSIBLE


def _likeliest(top: dict[str, Any]) -> tuple[tuple[str, float], ...]:
    return tuple(sorted(map(_rated, objects(top.get("candidates"))), key=lambda pair: -pair[1]))


class GoogleModel(NativeModel):
    """A model behind the Gemini API."""

    _exchange_type = GeminiExchange

    def __init__(self, connection: Connection, vertex: Vertex | None) -> None:
        if vertex and not vertex.project:  # a cache belongs to a project
            connection = replace(connection, cache_from=None)
        url = connection.url or (VERTEX_URL if vertex else STUDIO_URL)
        super().__init__(connection, url, "google")
        self._vendor = "gcp.vertex_ai" if vertex else "gcp.gemini"
        if vertex and vertex.project:
            self._key_hint = "Run `gcloud auth application-default login`, and check the project."
        self._vertex, self._adapters = vertex, dict[str, Adapter]()
        self._adapter = adapter = self._adapter_for(Request(()))
        self._caches = GeminiCaches(adapter.client, connection.model, url)

    def _adapter_for(self, request: Request) -> Adapter:
        """The library does not pass `extra_body` on, but the SDK's client can hold one."""
        if (key := digest_of(request.extra_body)) not in self._adapters:
            connection, vertex = self._connection, self._vertex
            options = HttpOptions(
                # Vertex AI's address depends on the location, so the SDK works that one out.
                base_url=connection.url if vertex else self._url,
                httpx_async_client=self._http,
                retry_options=HttpRetryOptions(attempts=1),
                extra_body=dict(request.extra_body) if request.extra_body else None,
            )
            account = (
                vars(vertex)
                if vertex and vertex.project
                else {"api_key": connection.key or "unused"}
            )
            client = Client(vertexai=bool(vertex), http_options=options, **account)
            provider = (GoogleCloudProvider if vertex else GoogleProvider)(client=client)
            self._adapters[key] = Adapter(connection.model, provider=provider)
        return self._adapters[key]

    async def input_bound(self, request: Request) -> int:
        """Making a cache is billed as input, on top of the request that then reads it."""
        size = prefix_size(request)
        return await super().input_bound(request) + (size if self._worth_caching(size) else 0)

    async def close(self) -> None:
        await self._caches.delete_all()
        await super().close()

    async def _count(self, request: Request) -> int:
        """AI Studio counts only messages, so all text is sent as those, and the rest is bounded.

        Pictures are bounded too, because some models count one as a single tile and bill more.
        """
        texts = tuple(Message("user", each.content) for each in request.messages if each.content)
        if pdfs := tuple(each for each in request.attachments if each.is_pdf):
            texts = (Message("user", "", attachments=pdfs), *texts)
        emptied = tuple(
            replace(m, content="", attachments=tuple(a for a in m.attachments if not a.is_pdf))
            for m in request.messages
        )
        count = await self._counted(Request(texts))
        count += await Model.input_bound(self, replace(request, messages=emptied))
        size = prefix_size(request)
        return count + (min(size, count) if self._worth_caching(size) else 0)

    async def _send(self, exchange: Exchange) -> Reply:
        request, settings = exchange.request, dict[str, Any]()
        if request.seed is not None:
            request = replace(request, seed=request.seed % 2**31)
        if request.logprobs:
            settings = {"google_logprobs": True, "google_top_logprobs": ALTERNATIVES}
        cache = None
        if self._worth_caching(prefix_size(request)):
            cache = await self._caches.find_or_make(request)
        if cache is None:
            return await self._exchange(exchange, request, **settings)
        rest = tuple(each for each in request.messages if each.role != "system")
        shortened = replace(request, messages=rest, tools=())
        try:
            reply = await self._exchange(
                exchange, shortened, google_cached_content=cache.name, **settings
            )
        except ServerFault as fault:
            if fault.status not in (400, 403, 404):
                raise
            reply = await self._exchange(exchange, request, **settings)
            cache.expires = 0  # it works without the cache, so that has expired or been deleted
        if reply.tokens and cache.unbilled:
            made, cache.unbilled = cache.unbilled, 0
            return replace(reply, tokens=replace(reply.tokens, input=reply.tokens.input + made))
        return reply

    def _translated(self, error: Exception, exchange: Exchange) -> ServerFault | ModelError:
        cause = error if isinstance(error, GoogleAuthError) else error.__cause__
        if not isinstance(cause, GoogleAuthError):
            return super()._translated(error, exchange)
        if cause.retryable or isinstance(error, ModelConnectionError):
            return TransientError(f"Google gave no access token for {self.name}.", unreachable=True)
        return ProviderError(
            f"{self.name} has no working Google credentials ({type(cause).__name__}). "
            f"{self._key_hint}"
        )
