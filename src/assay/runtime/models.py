"""Turn `provider:model` names into models. Nothing ever falls back to another model or host."""

import functools
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

from assay.core.errors import UsageError, missing_extra
from assay.core.model import Model
from assay.providers.endpoint import APIS, Connection
from assay.runtime.connections import connect, vertex_project
from assay.runtime.settings import Settings, variable

EMBEDDED = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_MODELS = {"google": "gemini-3.5-flash"}

Roster = str | Model | Iterable[str | Model] | None


class Models:
    """The models of a run or a server, each opened once. It can be `closed_to_others`."""

    def __init__(self, settings: Settings, default: str | Model | None) -> None:
        self._settings = settings
        self._chosen = default
        self._default = default or settings.generator or settings.model
        self.closed_to_others = False
        self._opened: dict[tuple[str, str], Model] = {}

    def resolve(self, name: str | Model | None) -> Model:
        name = self._default if name is None else name
        if name is None:
            model = self.resolve(EMBEDDED)
            _announce_embedded()
            return model
        if isinstance(name, Model):
            return name
        parts = split_name(name, self._settings)
        if parts not in self._opened:
            if self.closed_to_others:
                raise UsageError(f"The model {name} is not one that this server was set up with.")
            self._opened[parts] = _open(*parts, self._settings)
        return self._opened[parts]

    def choose_judge(self, answerer: str | Model | None) -> str | Model | None:
        return self._settings.judge or answerer or self._chosen or self._settings.model

    async def aclose(self) -> None:
        for model in self._opened.values():
            await model.close()


def roster_of(models: Roster) -> tuple[str | Model | None, ...]:
    """None stands for the default model."""
    listed = isinstance(models, Iterable) and not isinstance(models, str)
    roster: Any = tuple(models) if listed else (models,)  # type: ignore[arg-type]
    if not roster:
        raise UsageError("models is empty. Leave it out to use the default model.")
    return tuple(roster)


def split_name(name: str, settings: Settings) -> tuple[str, str]:
    provider, _, model = (part.strip() for part in str(name).partition(":"))
    model = model or DEFAULT_MODELS.get(provider, "")
    known = dict.fromkeys(["local", *APIS, *settings.endpoints])
    if provider not in known or not model:
        problem = "has an unknown provider" if model else "should read provider:model"
        raise UsageError(
            f"The model {name!r} {problem}. The providers are {', '.join(known)}, "
            "as in openai:gpt-4o-mini."
        )
    return provider, model


# Providers are imported when first used: their libraries are slow to load.
def _open(provider: str, model: str, settings: Settings) -> Model:
    if provider == "local":
        from assay.providers.local.model import LocalModel

        price = settings.prices.get(f"local:{model}")
        return LocalModel(model, price, not settings.disable_thinking, settings.local_int8)
    connection = connect(provider, model, settings)
    if connection.api == "anthropic":
        _require(connection, "anthropic")
        from assay.providers.anthropic import AnthropicModel

        return AnthropicModel(connection)
    if connection.api == "google":
        _require(connection, "google", "google.genai")
        from assay.providers.google import GoogleModel, Vertex

        on_vertex, project = vertex_project(provider)
        location = variable("GOOGLE_CLOUD_LOCATION") or "global"
        return GoogleModel(connection, Vertex(project, location) if on_vertex else None)
    from assay.providers.openai import OpenAIModel

    return OpenAIModel(connection)


def _require(connection: Connection, *modules: str) -> None:
    if not all(map(find_spec, ("pydantic_ai", *modules))):
        raise UsageError(missing_extra(connection.name, connection.api))


@functools.cache
def _announce_embedded() -> None:
    print(
        f"Using the embedded model, {EMBEDDED} (a 3.4 GB download the first time). "
        "Set DEFAULT_MODEL_CONFIG to choose another.",
        file=sys.stderr,
    )
