"""Settings, read from the environment each time a run starts."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, field_validator

from assay.core.errors import UsageError
from assay.core.usage import Price
from assay.providers.endpoint import APIS, Endpoint, require_prices

_VARIABLES = {
    "DEFAULT_MODEL_CONFIG": "model",
    "GENERATOR_MODEL_CONFIG": "generator",
    "JUDGE_MODEL_CONFIG": "judge",
    "ASSAY_STORE": "store",
    "ASSAY_MEMORY": "memory",
    "ASSAY_NAMESPACE": "namespace",
    "ASSAY_EMBEDDER": "embedder",
    "ASSAY_CONCURRENCY": "concurrency",
    "ASSAY_REQUEST_TIMEOUT": "request_timeout",
    "ASSAY_RETRIES": "retries",
    "ASSAY_WORKER_TIMEOUT": "worker_timeout",
    "ASSAY_DISABLE_THINKING": "disable_thinking",
    "ASSAY_LOCAL_INT8": "local_int8",
    "ASSAY_CONTEXT_CACHE": "context_cache",
    "ASSAY_CONTEXT_CACHE_MIN_TOKENS": "context_cache_min_tokens",
}


class ModelSettings(BaseModel):
    """The settings that change what a model replies.

    Each is part of a request's key and of a trial's identity, goes to workers, and is pinned.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    disable_thinking: bool = False
    local_int8: bool = True

    def of_provider(self, provider: str | None = None) -> dict[str, Any]:
        """Those that matter to that provider's models, or to any."""
        values = {name: getattr(self, name) for name in ModelSettings.model_fields}
        embedded = provider in (None, "local")
        return {k: v for k, v in values.items() if embedded or not k.startswith("local_")}

    def unusual(self, provider: str | None = None) -> dict[str, Any]:
        """Of those, the ones that differ from their defaults."""
        usual = ModelSettings.model_fields
        return {k: v for k, v in self.of_provider(provider).items() if v != usual[k].default}


class Settings(ModelSettings):
    """What the environment and `assay.toml` can both set. Keys are not among them."""

    model: str | None = None
    generator: str | None = None
    judge: str | None = None
    store: str = Field(
        default_factory=lambda: str(platformdirs.user_data_path("assay") / "assay.db"),
        min_length=1,
        repr=False,  # a URL may hold a password
    )
    memory: Literal["auto", "on", "off", "frozen"] = "auto"
    namespace: str = "default"
    embedder: str = "auto"
    concurrency: Annotated[int, Field(ge=1)] = 16
    request_timeout: Annotated[float, Field(gt=0)] = 600.0
    retries: Annotated[int, Field(ge=0)] = 7
    worker_timeout: Annotated[float, Field(ge=1, le=86_400)] = 30.0
    context_cache: bool = False
    context_cache_min_tokens: Annotated[int, Field(ge=0)] | None = None
    prices: Mapping[str, Price] = {}
    endpoints: Mapping[str, Endpoint] = {}

    @field_validator("endpoints")
    @classmethod
    def _named_well(cls, endpoints: Mapping[str, Endpoint]) -> Mapping[str, Endpoint]:
        for name, endpoint in endpoints.items():
            if name == "local" or not re.fullmatch(r"[\w.-]+", str(name)):
                raise UsageError(f"An endpoint cannot be called {name!r}. Use a word such as lab.")
            if name in APIS and endpoint.api not in (None, name):
                raise UsageError(f"The endpoint {name} is built in, so its api cannot change.")
        return endpoints

    @property
    def extra_bodies(self) -> dict[str, Mapping[str, Any]]:
        return {name: it.extra_body for name, it in self.endpoints.items() if it.extra_body}

    def with_environment(self) -> Self:
        """These settings, overridden by the variables that are set."""
        changes: dict[str, Any] = {}
        for name, field in _VARIABLES.items():
            if (value := variable(name)) is not None:
                try:
                    changes[field] = getattr(Settings.model_validate({field: value}), field)
                except ValidationError as error:
                    raise _invalid(name, error) from None
        return self.model_copy(update=changes)

    def with_arguments(
        self, prices: Mapping[str, Price] | None, endpoints: Mapping[str, Endpoint] | None
    ) -> Self:
        """These settings, with the prices and endpoints that were passed in Python."""
        prices, endpoints = {} if prices is None else prices, endpoints or {}
        require_prices(prices)
        if not isinstance(endpoints, Mapping) or not all(
            isinstance(each, Endpoint) for each in endpoints.values()
        ):
            raise UsageError('endpoints should look like {"lab": Endpoint(url="http://...")}.')
        endpoints = {**self.endpoints, **self._named_well(endpoints)}
        return self.model_copy(update={"prices": {**self.prices, **prices}, "endpoints": endpoints})


def variable(name: str) -> str | None:
    """An environment variable. Blank counts as unset."""
    return os.environ.get(name, "").strip() or None


def switch(name: str) -> bool:
    try:
        return TypeAdapter(bool).validate_python(variable(name) or False)
    except ValidationError as error:
        raise _invalid(name, error) from None


def _invalid(name: str, error: ValidationError) -> UsageError:
    return UsageError(f"{name}={variable(name)!r} is not valid: {error.errors()[0]['msg']}.")
