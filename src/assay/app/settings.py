"""Settings, read from the environment each time a run starts."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Self

import platformdirs
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from assay.core.errors import UsageError
from assay.core.usage import Price

# Where two variables set one field, the later one wins.
_VARIABLES = {
    "DEFAULT_MODEL_CONFIG": "model",
    "GENERATOR_MODEL_CONFIG": "model",
    "ASSAY_STORE": "store",
    "ASSAY_CONCURRENCY": "concurrency",
    "ASSAY_REQUEST_TIMEOUT": "request_timeout",
    "ASSAY_RETRIES": "retries",
}


class Settings(BaseModel):
    """What the environment and `assay.toml` can both set. Keys are not among them."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: str | None = None
    store: str = Field(
        default_factory=lambda: str(platformdirs.user_data_path("assay") / "assay.db"),
        min_length=1,
        repr=False,  # a URL may hold a password
    )
    concurrency: Annotated[int, Field(ge=1)] = 16
    request_timeout: Annotated[float, Field(gt=0)] = 600.0
    retries: Annotated[int, Field(ge=0)] = 7
    prices: Mapping[str, Price] = {}

    def with_environment(self) -> Self:
        """These settings, overridden by the variables that are set."""
        changes: dict[str, Any] = {}
        for name, field in _VARIABLES.items():
            if (value := variable(name)) is not None:
                try:
                    changes[field] = getattr(Settings.model_validate({field: value}), field)
                except ValidationError as error:
                    problem = error.errors()[0]["msg"]
                    raise UsageError(f"{name}={value!r} is not valid: {problem}.") from None
        return self.model_copy(update=changes)

    def with_prices(self, prices: Mapping[str, Price] | None) -> Self:
        if prices is None:
            return self
        if not isinstance(prices, Mapping) or not all(
            isinstance(p, Price) for p in prices.values()
        ):
            raise UsageError('prices should look like {"openai:my-model": Price(0.5, 1.5)}.')
        return self.model_copy(update={"prices": {**self.prices, **prices}})


def variable(name: str) -> str | None:
    """An environment variable. Blank counts as unset."""
    return os.environ.get(name, "").strip() or None


def openai_base_url() -> str | None:
    urls = {url.rstrip("/") for url in map(variable, ("OPENAI_BASE_URL", "OPENAI_API_BASE")) if url}
    if len(urls) > 1:
        raise UsageError("OPENAI_BASE_URL and OPENAI_API_BASE differ. Unset one of them.")
    return urls.pop() if urls else None
