"""Turn `provider:model` names into models. Nothing ever falls back to another model or host."""

import functools
import sys
from collections.abc import Callable

from assay.app.settings import Settings, openai_base_url, variable
from assay.core.errors import UsageError
from assay.core.model import Model

EMBEDDED = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"


# Providers are imported when first used: their libraries are slow to load.
def _openai(model: str, settings: Settings) -> Model:
    from assay.providers.openai import OpenAIModel

    return OpenAIModel(
        model,
        base_url=openai_base_url(),
        api_key=variable("OPENAI_API_KEY"),
        timeout=settings.request_timeout,
        pricing=settings.prices.get(f"openai:{model}"),
    )


def _local(model: str, settings: Settings) -> Model:
    from assay.providers.local.model import LocalModel

    return LocalModel(model, settings.prices.get(f"local:{model}"))


_PROVIDERS: dict[str, Callable[[str, Settings], Model]] = {"local": _local, "openai": _openai}


class Models:
    """The models of one run, each opened once."""

    def __init__(self, settings: Settings, default: str | Model | None) -> None:
        self._settings = settings
        self._default = default or settings.model
        self._opened: dict[str, Model] = {}

    def resolve(self, name: str | Model | None) -> Model:
        name = self._default if name is None else name
        if name is None:
            model = self.resolve(EMBEDDED)
            _announce_embedded()
            return model
        if isinstance(name, Model):
            return name
        provider, _, model_name = (part.strip() for part in str(name).partition(":"))
        if provider not in _PROVIDERS or not model_name:
            problem = "has an unknown provider" if model_name else "should read provider:model"
            raise UsageError(
                f"The model {name!r} {problem}. The providers are {', '.join(_PROVIDERS)}, "
                "as in openai:gpt-4o-mini."
            )
        if name not in self._opened:
            self._opened[name] = _PROVIDERS[provider](model_name, self._settings)
        return self._opened[name]

    async def close(self) -> None:
        for model in self._opened.values():
            await model.close()


@functools.cache
def _announce_embedded() -> None:
    print(
        f"Using the embedded model, {EMBEDDED} (a 3.4 GB download the first time). "
        "Set DEFAULT_MODEL_CONFIG to choose another.",
        file=sys.stderr,
    )
