"""Turn `provider:model` names into models. Nothing ever falls back to another model or host."""

from collections.abc import Iterable

from assay.core.errors import UsageError
from assay.core.generation import Generation
from assay.core.model import Model
from assay.runtime.connections import connect, endpoint_of, spec_of
from assay.runtime.embedded import EMBEDDED, announce
from assay.runtime.providers import PROVIDERS
from assay.runtime.settings import Settings

Roster = str | Model | Iterable[str | Model] | None


class Models:
    """The models of a run or a server, each opened once. It can be `closed_to_others`."""

    def __init__(
        self, settings: Settings, default: str | Model | None, embedded: str = EMBEDDED
    ) -> None:
        self._settings, self._embedded = settings, embedded
        self._chosen = default
        self._default = default or settings.generator or settings.model
        self.closed_to_others = False
        self._opened: dict[tuple[str, str], Model] = {}

    def resolve(self, name: str | Model | None) -> Model:
        name = self._default if name is None else name
        if name is None:
            model = self.resolve(self._embedded)
            announce(self._embedded)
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


def roster_of(models: Roster) -> tuple[str | Model, ...]:
    """The `models` argument as a tuple. An empty one stands for the default model."""
    if isinstance(models, str | Model) or not isinstance(models, Iterable):
        return () if models is None else (models,)
    if not (roster := tuple(models)):
        raise UsageError("models is empty. Leave it out to use the default model.")
    return roster


def split_name(name: str, settings: Settings) -> tuple[str, str]:
    provider, _, model = (part.strip() for part in str(name).partition(":"))
    model = model or (spec.default_model if (spec := spec_of(provider, settings)) else "")
    known = dict.fromkeys([*PROVIDERS, *settings.endpoints])
    if provider not in known or not model:
        problem = "has an unknown provider" if model else "should read provider:model"
        raise UsageError(
            f"The model {name!r} {problem}. The providers are {', '.join(known)}, "
            "as in openai:gpt-6-luna."
        )
    return provider, model


def _open(provider: str, name: str, settings: Settings) -> Model:
    connection = connect(provider, name, settings)
    model = PROVIDERS[connection.api].open(connection, settings)
    model._conditions = settings.unusual(provider)
    model._defaults = Generation(
        reasoning="off" if settings.disable_thinking else None,
        extra_body=endpoint_of(provider, settings).extra_body,
    )
    return model


def name_to_match(model: object) -> str | None:
    """Of the `match` argument."""
    if not (
        model is None or isinstance(model, Model) or (isinstance(model, str) and model.strip())
    ):
        raise UsageError(f"match is one model, or its name, not {model!r:.60}.")
    return model.name if isinstance(model, Model) else model
