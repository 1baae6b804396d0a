"""Assemble a run from settings: its models, its store and the kernel."""

import inspect
import os
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypedDict, TypeVar, get_args

from assay.core.arguments import require_folder
from assay.core.errors import UsageError
from assay.core.model import Model
from assay.core.revision import REVISION, REVISION_KEY
from assay.core.usage import UNITS, Limits, Price, limits_of
from assay.kernel.events import Listener
from assay.kernel.execution import execute
from assay.kernel.run import Decision, InDoubt, Run, RunOptions
from assay.providers.endpoint import Endpoint
from assay.runtime.agent_types import AGENT_TYPES
from assay.runtime.connections import guard_keys
from assay.runtime.embedded import META_KEY, embedded_of_run
from assay.runtime.models import Models
from assay.runtime.settings import Settings
from assay.runtime.telemetry import tracing
from assay.store.database import open_database
from assay.store.runs import RunHeader, meta_of

T = TypeVar("T")

Folder = str | os.PathLike[str] | None

# In the meta of a run that a server made. It holds what was asked, if that was in the viewer.
SERVED_KEY = "assay.served"


def new_run_id() -> str:
    return secrets.token_hex(8)


def run_options(workspace: Folder, in_doubt: InDoubt, on_event: Listener | None) -> dict[str, Any]:
    """The arguments that `Workflow` and `solve` share, checked, as `RunOptions`' fields."""
    if not callable(in_doubt) and in_doubt not in get_args(Decision):
        raise UsageError(
            f'in_doubt must be "stop", "skip", "rerun" or a function of the call, not {in_doubt!r}.'
        )
    if on_event is not None and (not callable(on_event) or inspect.iscoroutinefunction(on_event)):
        raise UsageError(
            "on_event must be a plain function of one event. For async code, pass the put_nowait "
            "of an asyncio.Queue."
        )
    folder = require_folder("workspace", "." if workspace is None else workspace, Path.cwd())
    return {"workspace": folder, "in_doubt": in_doubt, "listener": on_event}


class RunKeywords(TypedDict, total=False):
    budget_calls: int | None
    budget_tokens: int | None
    budget_usd: float | None
    prices: Mapping[str, Price] | None
    endpoints: Mapping[str, Endpoint] | None
    workspace: Folder
    resume_run_id: str | None
    in_doubt: InDoubt
    on_event: Listener | None


@dataclass(frozen=True, kw_only=True)
class Launch:
    """All that it takes to start a run, or to resume one, but for its script.

    `options` are `RunOptions`' fields, and beat the settings. Given `models` stay open after it.
    """

    settings: Settings
    limits: Limits
    options: Mapping[str, Any]
    run_id: str = field(default_factory=new_run_id)
    resume: bool = False
    recipe: dict[str, Any] | None = None
    models: Models | None = None
    meta: Mapping[str, Any] = field(default_factory=dict)  # beside that of what is run

    @classmethod
    def of(cls, given: RunKeywords) -> Self:
        get: Callable[..., Any] = given.get
        earlier = get("resume_run_id")
        return cls(
            settings=Settings().with_environment().with_arguments(get("prices"), get("endpoints")),
            limits=limits_of(**{unit: get(f"budget_{unit}") for unit in UNITS}),
            options=run_options(get("workspace"), get("in_doubt", "stop"), get("on_event")),
            run_id=earlier or new_run_id(),
            resume=bool(earlier),
        )

    @asynccontextmanager
    async def prepared(
        self, meta: dict[str, Any], model: str | Model | None = None, **more: Any
    ) -> AsyncIterator[Run]:
        """A run that can resolve models, but is not yet in the store. `model` is its default."""
        settings = self.settings
        guard_keys(settings)
        usual = {"concurrency": settings.concurrency, "retries": settings.retries}
        stored = self._stored_meta()
        embedded = embedded_of_run(stored)
        revision = REVISION if stored is None else stored.get(REVISION_KEY, 1)
        meta = meta | {**self.meta, META_KEY: embedded, REVISION_KEY: revision}
        header = RunHeader(id=self.run_id, meta=meta, limits=self.limits, recipe=self.recipe)
        async with tracing() as tracer, aclosing(Models(settings, model, embedded)) as own:
            models = self.models or own
            options = RunOptions(
                resolve_model=models.resolve,
                choose_judge=models.choose_judge,
                agent_types=AGENT_TYPES,
                tracer=tracer,
                **{**usual, **self.options, **more},
            )
            yield Run(header, options)

    def _stored_meta(self) -> dict[str, Any] | None:
        if not self.resume:
            return None
        with open_database(self.settings.store) as database:
            return meta_of(database, self.run_id)

    async def execute(self, run: Run, script: Callable[[], Awaitable[T]], args: Any = None) -> T:
        with open_database(self.settings.store) as database:
            return await execute(run, database, script, resume=self.resume, args=args)
