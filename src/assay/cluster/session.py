"""A worker's setup for one job: its models, checks and tools, kept open between its orders."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import Any

from assay.cluster.order import JobBrief, OrderedFile, OrderResult, StoredError, WorkOrder
from assay.core.attached import AttachedFile, attached_bytes
from assay.core.digest import digest_of
from assay.core.errors import BadFile
from assay.core.file_message import KEPT_BYTES
from assay.core.recent import RecentValues
from assay.data.question import Question
from assay.jobs.job import Job
from assay.jobs.method import Method, failed_on_file
from assay.jobs.trial import try_out
from assay.kernel.ledger import Ledger
from assay.kernel.run import Run
from assay.learning.memory import Memory
from assay.learning.remembering import memory_of
from assay.policy.cascade import POLICY
from assay.runtime.launch import Launch
from assay.runtime.settings import Settings
from assay.solving.options import SolveOptions
from assay.store.database import Database
from assay.store.files import stored_bytes
from assay.verifiers import asserts


@dataclass(frozen=True, kw_only=True)
class WorkerEnvironment:
    """The options and settings that a worker builds from a job's `setup`.

    `tools_for` gives those that a data set has for a question.
    """

    options: SolveOptions
    settings: Settings
    run_options: Mapping[str, Any]
    find_strategy: Callable[[str], Any]
    tools_for: Callable[[str], Any]


Equip = Callable[[dict[str, Any]], WorkerEnvironment]


class WorkerSession:
    """A worker's models, checks and tools for one job. `users` counts the orders under way."""

    def __init__(self, database: Database) -> None:
        self.users, self.used_at = 0, time.monotonic()
        self._database, self._stack, self._opening = database, AsyncExitStack(), asyncio.Lock()
        self._opened: tuple[WorkerEnvironment, Run] | None = None
        self._methods: dict[str, Method] = {}
        self._files = RecentValues[AttachedFile](KEPT_BYTES, lambda file: file.facts.size)

    async def open(self, job: str, read: Callable[[], JobBrief], equip: Equip) -> Ledger:
        """Returns a ledger with the job's limits."""
        async with self._opening:
            if self._opened is None:
                brief = await self._database.ask(read)
                here = await asyncio.to_thread(equip, brief.setup)
                launch = Launch(
                    settings=here.settings,
                    limits=brief.limits,
                    options=here.run_options,
                    run_id=job,
                    resume=True,
                )
                preparing = launch.prepared(
                    {"name": brief.name}, trusts_old_replies=brief.trusts_old_replies
                )
                run = await self._stack.enter_async_context(preparing)
                self._stack.push_async_callback(run.toolsets.close)
                self._opened = here, run
        return self._opened[1].ledger

    async def answer(self, order: WorkOrder, ledger: Ledger) -> OrderResult:
        assert self._opened is not None
        here, shared = self._opened
        stand_in = Run(shared.header, shared.options, shared)
        stand_in.ledger = ledger
        job = Job(stand_in, self._database, here.settings)
        question = Question(order.question, kind=order.kind, criteria=order.criteria)
        if order.tests:
            source, setup, sandbox = order.tests
            question = replace(question, verifier=asserts(source, setup=setup, sandbox=sandbox))
        if order.own_tools:
            question = replace(question, tools=here.tools_for(order.question))
        try:
            own = tuple([await asyncio.to_thread(self._file, each) for each in order.files])
            problem = self._method(here, order).problem(question, **order.changes)
            problem = replace(problem, own_files=own, own_text=order.own_text)
            trial = await try_out(job, problem, order.key, order.identity)
        except BadFile as error:
            trial = await failed_on_file(job, order.key, error)
        return OrderResult(trial=trial, halted=StoredError.of(job.halted) if job.halted else None)

    async def close(self) -> None:
        await self._stack.aclose()

    def _file(self, ordered: OrderedFile) -> AttachedFile:
        """Under the command's digest, which the stored text lacks if a key was masked in it."""

        def fetch() -> AttachedFile:
            file = attached_bytes(ordered.name, stored_bytes(self._database, ordered.sha256))
            return replace(file, digest=ordered.sha256)

        return self._files.get((ordered.name, ordered.sha256), fetch)

    def _method(self, here: WorkerEnvironment, order: WorkOrder) -> Method:
        name = digest_of(order.strategy, order.models, order.memory, order.toolless)
        if name not in self._methods:
            options = here.options.changed(
                strategy=here.find_strategy(order.strategy),
                models=here.options.models if order.strategy == POLICY else order.models,
                files=(),  # an order brings them all
                memory=order.memory
                if isinstance(order.memory, str)
                else _memory(here, *order.memory),
            )
            self._methods[name] = Method(options, here.settings, order.toolless)
        return self._methods[name]


def _memory(here: WorkerEnvironment, namespace: str, frozen: bool) -> Memory:
    mode = "frozen" if frozen else "on"
    return memory_of(here.settings.model_copy(update={"memory": mode}), namespace)
