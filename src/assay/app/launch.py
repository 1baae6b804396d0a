"""Assemble a run from settings: its models, its store and the kernel."""

import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from assay.app.models import Models
from assay.app.settings import Settings
from assay.core.model import Model
from assay.kernel.run import Run, RunOptions
from assay.store.database import open_database
from assay.store.runs import RunHeader

T = TypeVar("T")


def new_run_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class Launch:
    """A run that can resolve models, but is not in the store until `execute`."""

    run: Run
    settings: Settings

    async def execute(
        self, script: Callable[[], Awaitable[T]], *, resume: bool, args: Any = None
    ) -> T:
        with open_database(self.settings.store) as database:
            return await self.run.execute(database, script, resume=resume, args=args)


@asynccontextmanager
async def launching(
    header: RunHeader, settings: Settings, model: str | Model | None = None, **options: Any
) -> AsyncIterator[Launch]:
    """`options` are `RunOptions`' fields, and beat the settings."""
    models = Models(settings, model)
    options = {"concurrency": settings.concurrency, "retries": settings.retries, **options}
    try:
        yield Launch(Run(header, RunOptions(resolve_model=models.resolve, **options)), settings)
    finally:
        await models.close()
