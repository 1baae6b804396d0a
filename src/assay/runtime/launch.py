"""Assemble a run from settings: its models, its store and the kernel."""

import inspect
import os
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args

from assay.core.arguments import require_folder
from assay.core.errors import UsageError
from assay.core.model import Model
from assay.kernel.events import Listener
from assay.kernel.execution import execute
from assay.kernel.run import Decision, InDoubt, Run, RunOptions
from assay.runtime.agent_types import AGENT_TYPES
from assay.runtime.connections import guard_keys
from assay.runtime.models import Models
from assay.runtime.settings import Settings
from assay.runtime.telemetry import tracing
from assay.store.database import open_database
from assay.store.runs import RunHeader

T = TypeVar("T")

Folder = str | os.PathLike[str] | None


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


@dataclass(frozen=True)
class Launch:
    """A run that can resolve models, but is not in the store until `execute`."""

    run: Run
    settings: Settings

    async def execute(
        self, script: Callable[[], Awaitable[T]], *, resume: bool, args: Any = None
    ) -> T:
        with open_database(self.settings.store) as database:
            return await execute(self.run, database, script, resume=resume, args=args)


@asynccontextmanager
async def launching(
    header: RunHeader,
    settings: Settings,
    model: str | Model | None = None,
    models: Models | None = None,
    **options: Any,
) -> AsyncIterator[Launch]:
    """`options` are `RunOptions`' fields, and beat the settings. Given `models` stay open."""
    guard_keys(settings)
    options = {"concurrency": settings.concurrency, "retries": settings.retries, **options}
    async with tracing() as tracer, aclosing(Models(settings, model)) as own:
        models = models or own
        chosen = RunOptions(
            resolve_model=models.resolve,
            choose_judge=models.choose_judge,
            agent_types=AGENT_TYPES,
            tracer=tracer,
            **options,
        )
        yield Launch(Run(header, chosen), settings)
