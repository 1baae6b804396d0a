"""An endpoint as a user configures it, and as a model gets it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args
from urllib.parse import urlsplit

from assay.core.arguments import require_integer, require_number
from assay.core.errors import UsageError
from assay.core.generation import checked_body
from assay.core.throttle import Throttle
from assay.core.usage import Price, Pricing

Api = Literal[
    "openai", "openai-responses", "openrouter", "ollama", "azure", "anthropic", "google", "bedrock"
]
APIS: tuple[Api, ...] = get_args(Api)


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """A server that you name. With `endpoints={"lab": Endpoint(url=...)}`, use `lab:MODEL`.

    `key_variable` is the environment variable that holds its key; no other key is sent there.
    `api` is the format that it speaks, `"openai"` by default. `prices` go by the model's own name.
    `extra_body` is merged into every request, below any `extra_body` of the request's own.
    `sees_images` and `reads_pdfs` overrule what Assay would find out about its models.
    Under the name of a built-in provider, it changes that provider.
    """

    url: str | None = field(default=None, repr=False)  # it may hold a password
    api: Api | None = None
    key_variable: str | None = None
    concurrency: int | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    prices: Mapping[str, Price] = field(default_factory=dict)
    extra_body: Mapping[str, Any] | None = None
    sees_images: bool | None = None
    reads_pdfs: bool | None = None

    def __post_init__(self) -> None:
        if self.url is not None:
            host_of(self.url)
        if self.api is not None and self.api not in APIS:
            raise UsageError(f"An endpoint's api is one of {', '.join(APIS)}, not {self.api!r}.")
        require_variable_name(self.key_variable)
        if self.concurrency is not None:
            require_integer("An endpoint's concurrency", self.concurrency)
        for name in ("requests_per_minute", "tokens_per_minute"):
            if getattr(self, name) is not None:
                require_number(f"An endpoint's {name}", getattr(self, name), zero=False)
        for name in ("sees_images", "reads_pdfs"):
            if not isinstance(value := getattr(self, name), bool | None):
                raise UsageError(f"An endpoint's {name} is true or false, not {value!r}.")
        require_prices(self.prices)
        object.__setattr__(self, "extra_body", checked_body(self.extra_body))


@dataclass(frozen=True, kw_only=True)
class Connection:
    """All that it takes to reach one model. No `url`: the provider's own.

    `cache_from` is the least size, in tokens, of a prefix to cache; None turns that off.
    """

    provider: str
    model: str
    api: str
    url: str | None = field(repr=False)
    key: str | None = field(repr=False)
    key_variable: str | None
    timeout: float
    throttle: Throttle
    pricing: Pricing | None
    cache_from: int | None
    sees_images: bool | None = None
    reads_pdfs: bool | None = None

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.model}"

    @property
    def built_in(self) -> bool:
        return self.provider == self.api


def host_of(url: str) -> str:
    """The host and port of a URL: the part that is safe to show and to store."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and not re.search(r"\s", url):
            return parts.hostname + (f":{parts.port}" if parts.port else "")
    except (ValueError, TypeError, AttributeError):
        pass
    raise UsageError("A server's URL should look like http://localhost:8000/v1.")


def require_variable_name(name: object) -> None:
    """The value is not quoted, because it may be a key that was put in the wrong place."""
    if name is not None and not (isinstance(name, str) and re.fullmatch(r"[A-Z_][A-Z0-9_]*", name)):
        raise UsageError(
            "key_variable is the name of an environment variable, such as LAB_KEY, and not the key."
        )


def require_prices(prices: object) -> None:
    if not isinstance(prices, Mapping) or not all(isinstance(p, Price) for p in prices.values()):
        raise UsageError("prices should map each model's name to a Price, such as Price(0.5, 1.5).")
