"""One execution of a run: open its journal, run the script, and record how it ended."""

import asyncio
import inspect
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import pydantic_core

from assay.core.errors import AssayError, RequestError, StoreError
from assay.core.keys import masked
from assay.core.log import logger
from assay.core.model import Model, ToolCall
from assay.core.usage import Charge, Unit, Usage
from assay.kernel.agent_type import AgentType
from assay.kernel.events import Event, Listener, RunFinished, RunStarted
from assay.kernel.journal import Journal
from assay.kernel.ledger import Ledger
from assay.kernel.replay import Replay
from assay.kernel.scope import Scope, entered
from assay.kernel.spans import Spans
from assay.kernel.tasks import tasks_in_lanes
from assay.kernel.toolsets import OpenToolsets
from assay.store.database import Database
from assay.store.runs import Lease, RunHeader, open_run, past_steps

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

    from assay.kernel.worktree import Worktree

T = TypeVar("T")
Decision = Literal["stop", "skip", "rerun"]
InDoubt = Decision | Callable[[ToolCall], Decision]

MAX_AGENTS = 1000
MAX_ITEMS = 4096


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """`resolve_model` turns a name into a model, and None into the default one.

    `choose_judge` names the judge for a model that the user chose, or with None for the default.
    """

    resolve_model: Callable[[str | Model | None], Model]
    choose_judge: Callable[[str | Model | None], str | Model | None]
    concurrency: int
    retries: int
    budget_unit: Unit = "calls"
    max_agents: int = MAX_AGENTS
    max_items: int = MAX_ITEMS
    workspace: Path
    agent_types: Mapping[str, AgentType]
    in_doubt: InDoubt = "stop"
    listener: Listener | None = None
    tracer: "Tracer | None" = None


@dataclass(frozen=True)
class Commons:
    """The limit on calls in flight, and what need be found out or said only once."""

    slots: asyncio.Semaphore
    # By model name: tokens its server adds to a prompt, and an output cap that it has needed.
    hidden_input: Counter[str] = field(default_factory=Counter)
    usual_cap: Counter[str] = field(default_factory=Counter)
    toolsets: OpenToolsets = field(default_factory=OpenToolsets)
    warned: set[str] = field(default_factory=set)


class Run:
    """The state that all the scopes of one execution share."""

    lease: Lease
    journal: Journal
    replay: Replay

    def __init__(self, header: RunHeader, options: RunOptions, job: "Run | None" = None) -> None:
        """A member of a `job` has a journal of its own, and shares its budget and `Commons`."""
        self.header = header
        self.options = options
        self._job = job
        self._commons: Commons = (
            job._commons if job else Commons(asyncio.Semaphore(options.concurrency))
        )
        self.ledger: Ledger = job.ledger if job else Ledger(header.limits, Charge())
        self.slots = self._commons.slots
        self.hidden_input, self.usual_cap = self._commons.hidden_input, self._commons.usual_cap
        self.toolsets = self._commons.toolsets
        self.loop, self.thread = asyncio.get_running_loop(), threading.current_thread()
        self.opened = False
        self.ended = False
        self.agents_started = 0
        self.tasks_started: Counter[str] = Counter()
        self.spans = Spans(options.tracer, header.id)
        self.worktrees: list[Worktree] = []
        self._busy: set[asyncio.Task[Any]] = set()

    @property
    def usage(self) -> Usage:
        return self.ledger.spent.usage

    def emit(self, event: type[Event], **fields: Any) -> None:
        """A fault in showing progress must not cost the run its work."""
        if self.options.listener:
            try:
                self.options.listener(event(run_id=self.header.id, usage=self.usage, **fields))
            except Exception as error:
                self.warn_once(f"on_event raised {error!r} on a {event.__name__}, and is ignored.")

    def warn_once(self, message: str) -> None:
        if message not in self._commons.warned:
            self._commons.warned.add(message)
            logger.warning("%s", masked(message))

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Mark the current task as inside a step, so that the end of the run stops it."""
        task = asyncio.current_task()
        assert task is not None
        outermost = task not in self._busy
        self._busy.add(task)
        try:
            yield
        finally:
            if outermost:
                self._busy.discard(task)

    async def execute(
        self,
        database: Database,
        script: Callable[[], Awaitable[T]],
        *,
        resume: bool,
        args: Any = None,
    ) -> T:
        await self._open(database, resume)
        root = Scope(self, args=args, workspace=self.options.workspace)
        try:
            self.emit(RunStarted, resumed=resume)
            with self.spans.workflow(self.header.meta["name"]), tasks_in_lanes(), entered(root):
                result = await script()
                if inspect.iscoroutine(result):  # `return agent(...)`, with no await
                    result = await result
        except BaseException as error:
            interrupted = not isinstance(error, Exception)
            if isinstance(error, AssayError):
                error.run_id = self.header.id
            if isinstance(error, RequestError):
                self._release_failures(root)
            with suppress(StoreError):  # the script's own error is the one to show
                await self._close(
                    status="interrupted" if interrupted else "stopped",
                    error=None if interrupted else _describe(error),
                    result=None,
                )
            raise
        self._release_failures(root)
        await self._close(status="finished", result=_as_json(result))
        return result

    async def _open(self, database: Database, resume: bool) -> None:
        def opening() -> tuple[Lease, Replay]:
            lease, finished = open_run(database, self.header, resume=resume)
            past = past_steps(database, lease.run_id) if resume else ()
            return lease, Replay(past, finished=finished)

        self.lease, self.replay = await database.ask(opening)
        self.opened = True
        self.journal = Journal(self.lease, self.replay.next_seq)
        if not self._job:
            self.ledger.spent = self.replay.spent

    def _release_failures(self, root: Scope) -> None:
        """Let a resume try afresh whatever failed with nothing built on it."""
        root.join_tasks()
        for step in root.take_failures():
            self.journal.mark(step, "failed")

    async def _close(self, **columns: Any) -> None:
        self.ended = True
        try:
            if stragglers := set(self._busy):
                for task in stragglers:
                    task.cancel()
                await asyncio.wait(stragglers, timeout=5)
            # A thread's notes may still wait on the loop: awaiting a finished thread may not yield.
            await asyncio.sleep(0)
        finally:
            try:
                await self.journal.close(**columns)
            finally:
                if not self._job:
                    await self.toolsets.close()
        self.emit(RunFinished, status=columns["status"], error=columns.get("error"))


def _describe(error: BaseException) -> str:
    # Another library's message may quote a key, so only its type is stored.
    return masked(str(error)) if isinstance(error, AssayError) else type(error).__name__


def _as_json(result: Any) -> Any:
    """The result as data for `assay runs show`, or None. A resume computes it again anyway."""

    def plain(value: Any) -> Any:
        # Serialising an iterator would use it up before the caller gets it.
        if isinstance(value, dict):
            return {str(key): plain(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [plain(part) for part in value]
        if isinstance(value, Iterator):
            return None
        return pydantic_core.to_jsonable_python(value, fallback=lambda v: type(v).__name__)

    with suppress(ValueError, RecursionError):
        return plain(result)
    return None
