"""Work out where a provider is and which key goes there, from the environment and `endpoints`."""

import functools
import re
from urllib.parse import urlsplit

from assay.core.errors import UsageError
from assay.core.keys import guard
from assay.core.throttle import Throttle
from assay.providers.endpoint import Connection, Endpoint, host_of
from assay.runtime.providers import PROVIDERS, ProviderSpec, vertex_project
from assay.runtime.settings import Settings, variable

_OTHER_KEYS = (
    "TEMPORAL_API_KEY",
    "ASSAY_SERVER_KEY",
    "HF_TOKEN",
    "ANTHROPIC_AUTH_TOKEN",
    "OPENAI_ADMIN_KEY",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
)
# Ollama answers one request at a time by default, and the others wait in silence.
_OLLAMA_CONCURRENCY = 2
# Users' endpoints had these names before they were built in. Each is with its vendor's hosts.
_LATER_PROVIDERS = {"azure": ".azure.com", "bedrock": ".amazonaws.com"}


def guard_keys(settings: Settings) -> None:
    """Mask every key that is in reach, used or not: a tool or a check may come across any."""
    names = [name for each in PROVIDERS.built_in.values() for name in each.keys]
    names += [each.key_variable for each in settings.endpoints.values() if each.key_variable]
    guard(*map(variable, [*names, *_OTHER_KEYS]))


def connect(provider: str, model: str, settings: Settings) -> Connection:
    endpoint = endpoint_of(provider, settings)
    built_in = spec_of(provider, settings) is not None
    api = provider if built_in else endpoint.api or "openai"
    spec, url = PROVIDERS[api], custom_url(provider, settings)
    if not built_in and not url and api in ("openai", "openai-responses", "azure"):
        raise UsageError(f"The endpoint {provider} needs a url.")
    if api == "azure" and not url:
        raise UsageError(
            f"azure:{model} needs AZURE_OPENAI_ENDPOINT, such as https://NAME.openai.azure.com."
        )
    if endpoint.reads_pdfs and api in ("ollama", "bedrock", "local"):
        raise UsageError(f"{provider} cannot be sent a PDF as itself. Remove its reads_pdfs.")

    names: tuple[str, ...] = (endpoint.key_variable,) if endpoint.key_variable else ()
    names = names or (spec.keys if built_in else ())
    key_variable = next(filter(variable, names), next(iter(names), None))
    key = key_variable and variable(key_variable)
    if key and not re.fullmatch(r"[ -~]+", key):
        raise UsageError(f"{key_variable} holds a character that a key cannot have.")
    guard(key, url and urlsplit(url).password)
    on_vertex, project = vertex_project(provider)
    keyless = project or not spec.needs_key or (url and (not built_in or api.startswith("openai")))
    if not key and (endpoint.key_variable or not keyless):
        needed = key_variable or "a key_variable in its endpoint"
        if on_vertex:
            needed = f"GOOGLE_CLOUD_PROJECT, or {needed} for Vertex AI's express mode"
        elif api.startswith("openai") and not url:
            needed += ", or OPENAI_BASE_URL for a compatible server"
        raise UsageError(f"{provider}:{model} needs {needed}.")

    least = settings.context_cache_min_tokens
    cache_from = spec.cache_from if least is None else least
    concurrency = endpoint.concurrency or (_ollama_concurrency(url) if api == "ollama" else None)
    limits = concurrency, endpoint.requests_per_minute, endpoint.tokens_per_minute
    return Connection(
        provider=provider,
        model=model,
        api=api,
        url=url,
        key=key,
        key_variable=key_variable,
        timeout=settings.request_timeout,
        throttle=_throttle(provider.removesuffix("-responses"), url, limits),
        pricing=settings.prices.get(f"{provider}:{model}") or endpoint.prices.get(model),
        cache_from=cache_from if settings.context_cache else None,
        sees_images=endpoint.sees_images,
        reads_pdfs=endpoint.reads_pdfs,
    )


def _ollama_concurrency(url: str | None) -> int | None:
    if url and host_of(url).endswith("ollama.com"):
        return None
    parallel = variable("OLLAMA_NUM_PARALLEL") or ""
    return max(int(parallel) if parallel.isdecimal() else 0, _OLLAMA_CONCURRENCY)


def custom_url(provider: str, settings: Settings) -> str | None:
    """Where the provider's requests go, if not to its usual address."""
    endpoint, spec = endpoint_of(provider, settings), PROVIDERS.built_in.get(provider)
    names = spec.urls if spec and not _is_own(provider, endpoint) else ()
    if vertex_project(provider)[0]:
        names = ("GOOGLE_VERTEX_BASE_URL",)
    urls = {url.rstrip("/") for url in map(variable, names) if url}
    if len(urls) > 1:
        raise UsageError(f"{' and '.join(names)} differ. Unset one of them.")
    url = urls.pop() if urls else None
    if provider == "ollama" and not url and (host := variable("OLLAMA_HOST")):
        # Ollama's own variable, in which the scheme and the port are optional.
        port = "" if "://" in host or re.search(r":\d+/?$", host) else ":11434"
        url = host if "://" in host else f"http://{host.rstrip('/')}{port}"
    url = url or endpoint.url
    if url:
        host_of(url)
        if "ollama" in (provider, endpoint.api) and not urlsplit(url).path.strip("/"):
            url = f"{url.rstrip('/')}/v1"
    return url


def addresses(settings: Settings) -> list[str | None]:
    """All that can send a model's requests elsewhere, or change how their files are sent."""
    specs = PROVIDERS.built_in
    names = [name for it in specs if it not in _LATER_PROVIDERS for name in specs[it].urls]
    names += ["OLLAMA_HOST", "GOOGLE_VERTEX_BASE_URL", "GOOGLE_GENAI_USE_VERTEXAI"]
    # These count only when set, so that stored identities stay the same.
    later = [*(name for it in _LATER_PROVIDERS for name in specs[it].urls), "AWS_ENDPOINT_URL"]
    return [
        *map(variable, names),
        *(each.url for each in settings.endpoints.values()),
        *(f"{name}={value}" for name in later if (value := variable(name))),
        *(
            f"{name} sees_images={each.sees_images} reads_pdfs={each.reads_pdfs}"
            for name, each in settings.endpoints.items()
            if (each.sees_images, each.reads_pdfs) != (None, None)
        ),
    ]


def url_variable(provider: str) -> str:
    spec = PROVIDERS.built_in.get(provider)
    return spec.urls[0] if spec else f"[endpoints.{provider}]"


def spec_of(provider: str, settings: Settings) -> ProviderSpec | None:
    """None for an endpoint of the user's own, which also hides a plug-in of its name."""
    own = _is_own(provider, endpoint_of(provider, settings))
    return PROVIDERS[provider] if provider in PROVIDERS and not own else None


def _is_own(provider: str, endpoint: Endpoint) -> bool:
    """An endpoint called azure or bedrock that could be a compatible server is taken for one."""
    if provider not in _LATER_PROVIDERS:
        return provider not in PROVIDERS.built_in and bool(endpoint.url or endpoint.api)
    if endpoint.api or not endpoint.url:
        return endpoint.api not in (None, provider)
    url = urlsplit(endpoint.url)
    return bool(url.path.strip("/")) or not url.netloc.endswith(_LATER_PROVIDERS[provider])


def endpoint_of(provider: str, settings: Settings) -> Endpoint:
    """OpenAI's two formats are one endpoint, unless they are configured apart."""
    shared = "openai" if provider == "openai-responses" else provider
    return settings.endpoints.get(provider) or settings.endpoints.get(shared) or Endpoint()


@functools.cache
def _throttle(
    provider: str, url: str | None, limits: tuple[int | None, float | None, float | None]
) -> Throttle:
    return Throttle(*limits)
