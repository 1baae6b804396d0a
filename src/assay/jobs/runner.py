"""Start or resume a job. A batch, a comparison and a tuning differ only in their `JobPlan`."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from assay.core.batch_api import require_batch_api
from assay.core.digest import digest_of
from assay.core.errors import BudgetExhausted, ProviderError, UsageError
from assay.core.keys import masked
from assay.core.log import logger
from assay.core.model import Model
from assay.data.sources import Source
from assay.jobs.estimate import Estimate
from assay.jobs.job import Job, Progress
from assay.jobs.preview import Preview
from assay.kernel.batch_results import collect_batches
from assay.kernel.context import in_workflow
from assay.kernel.execution import execute
from assay.kernel.run import MeteredPrices, Run
from assay.kernel.scope import entered
from assay.runtime.launch import Launch
from assay.solving.options import SolveOptions
from assay.store.database import open_database
from assay.store.runs import OUTPUT, charge_of, has_run, keep_spent, stop_rivals, take_over_job

R = TypeVar("R")

# In the meta of a job, unless it takes a schema as a check, as `--schema` did up to release 0.2.
SCHEMA_IS_NO_CHECK = "records"

Staffing = Callable[[Job], AbstractAsyncContextManager[object]]


@dataclass(frozen=True)
class PreparedJob(Generic[R]):
    """A job that has passed its checks: what it should cost, what runs it, and who answers."""

    estimate: Estimate
    script: Callable[[Job], Awaitable[R]]
    models: Sequence[Model] = ()
    preview: Preview = field(default_factory=Preview)


@dataclass(frozen=True, kw_only=True)
class JobPlan(ABC, Generic[R]):
    """What a job is to do with the questions of its `source`. `name` is that of its command.

    A job that `gives_evidence` reuses no reply from another address or other settings.
    """

    name: ClassVar[str]
    gives_evidence: ClassVar[bool] = True

    source: Source
    options: SolveOptions

    @property
    def metered_prices(self) -> MeteredPrices:
        """What its answers are shown to cost, however each of their requests was sent."""
        return "paid"

    @property
    def output_file(self) -> Path | None:
        """One that it writes as it goes."""
        return None

    @abstractmethod
    async def prepare(self, run: Run, launch: Launch) -> PreparedJob[R] | R:
        """Refuse all that can be refused before a call. Gives the result if no call is needed."""


async def run_job(
    plan: JobPlan[R],
    launch: Launch,
    on_estimate: Callable[[Estimate], object] | None = None,
    progress: Progress | None = None,
    staffing: Staffing = nullcontext,
    on_preview: Callable[[Preview], object] | None = None,
) -> R:
    """`on_estimate` can raise to stop it before it is in the store. `staffing` gives it workers."""
    if in_workflow():
        raise UsageError(
            f"{plan.name}() is a run of its own, so it cannot start inside a workflow."
        )
    meta = {"name": plan.name, "description": masked(plan.source.title)[:200]}
    if getattr(plan.options.verifier, "output_schema", None) is None or plan.options.schema:
        meta[SCHEMA_IS_NO_CHECK] = "yes"
    if plan.output_file:
        meta[OUTPUT] = digest_of(socket.gethostname(), str(plan.output_file))
    options: dict[str, Any] = {
        "trusts_old_replies": not plan.gives_evidence,
        "provider_batch": plan.options.provider_batch,
        "metered_prices": plan.metered_prices,
        "shows_text": False,
    }
    async with launch.prepared(meta, **options) as run:
        if not isinstance(prepared := await plan.prepare(run, launch), PreparedJob):
            return prepared
        if plan.options.provider_batch:
            require_batch_api(prepared.models)
        (on_preview or _log)(prepared.preview)
        logger.info("Estimate: %s", prepared.estimate)
        if on_estimate:
            on_estimate(prepared.estimate)
        with open_database(launch.settings.store) as database:
            results: list[R] = []

            async def whole() -> None:
                run.ledger.spent = await database.ask(take_over_job, run.lease)
                if OUTPUT in meta:
                    await database.ask(stop_rivals, run.lease, meta[OUTPUT])
                job = Job(run, database, launch.settings, progress)
                with entered(None):  # its tasks need no lanes, which would pile up
                    if run.ledger.spent.usage.lost_calls:
                        await collect_batches(run)
                        run.ledger.spent = await database.ask(charge_of, database, run.header.id)
                    await job.workspace.begin(plan.options, plan.gives_evidence)
                    async with staffing(job):
                        results.append(await prepared.script(job))
                if not (job.dispatch or plan.options.provider_batch):  # whose steps can end later
                    await run.journal.commit()
                    await database.ask(keep_spent, run.lease)
                if job.halted:
                    raise job.halted  # for the record; the script's result says so too

            try:
                await execute(run, database, whole, resume=launch.resume)
            except (BudgetExhausted, ProviderError):
                if not results:
                    raise
            return results[0]


def _log(preview: Preview) -> None:
    """Columns that a template leaves out were left out on purpose."""
    for prompt in preview.first_prompts:
        logger.info("The first prompt:\n%s", prompt.text)
    for note in filter(None, [preview.unused, *preview.notes]):
        (logger.info if preview.templated and note == preview.unused else logger.warning)(
            "%s", note
        )


def job_id(store: str, signature: Any, fresh: bool) -> tuple[str, bool]:
    """The id of the latest job with this signature, or of the next, and whether it exists."""
    with open_database(store) as database:
        ids = (digest_of(signature, number)[:16] for number in count())
        latest = None
        while has_run(database, following := next(ids)):
            latest = following
    return (following, False) if fresh or not latest else (latest, True)
