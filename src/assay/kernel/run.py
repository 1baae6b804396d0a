"""A run while it executes: its options, and the state that all its scopes share."""

import asyncio
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from assay.core.keys import masked
from assay.core.log import logger
from assay.core.model import Model, ToolCall
from assay.core.revision import REVISION, REVISION_KEY
from assay.core.usage import Charge, Unit, Usage
from assay.kernel.agent_type import AgentType
from assay.kernel.batches.desk import BatchDesk
from assay.kernel.caps import ReplyLengths
from assay.kernel.events import Event, Listener
from assay.kernel.git import Worktree
from assay.kernel.journal import Journal
from assay.kernel.ledger import Ledger
from assay.kernel.replay import Replay
from assay.kernel.seats import Seat, Seats
from assay.kernel.spans import Spans
from assay.kernel.toolsets import OpenToolsets
from assay.store.runs import Lease, RunHeader

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

Decision = Literal["stop", "skip", "rerun"]
InDoubt = Decision | Callable[[ToolCall], Decision]
MeteredPrices = Literal["paid", "ordinary", "batch"]

MAX_AGENTS = 1000
MAX_ITEMS = 4096


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """A run's settings, limits and callbacks.

    `resolve_model` turns a name into a model, and None into the default one.
    `choose_judge` names the judge for a model that the user chose, or with None for the default.
    `trusts_old_replies`: reuse those from another address, or from settings that are unknown.
    `shows_text`: the listener has a use for a reply while it is being written.
    `metered_prices` are those at which the parts of a run see their cost. `tell` gets news of
    batches.
    """

    resolve_model: Callable[[str | Model | None], Model]
    choose_judge: Callable[[str | Model | None], str | Model | None]
    concurrency: int
    retries: int
    budget_unit: Unit = "calls"
    max_agents: float = MAX_AGENTS
    max_items: int = MAX_ITEMS
    workspace: Path
    agent_types: Mapping[str, AgentType]
    in_doubt: InDoubt = "stop"
    trusts_old_replies: bool = True
    listener: Listener | None = None
    shows_text: bool = True
    provider_batch: bool = False
    metered_prices: MeteredPrices = "paid"
    tell: Callable[[str], object] = logger.info
    tracer: "Tracer | None" = None


@dataclass(frozen=True)
class SharedState:
    """What a job's runs share: the limit on calls in flight, and what is learned or said once."""

    slots: asyncio.Semaphore
    seats: Seats
    # By model name: tokens that its server adds to a prompt, and how much it writes.
    hidden_input: Counter[str] = field(default_factory=Counter)
    lengths: Mapping[str, ReplyLengths] = field(default_factory=lambda: defaultdict(ReplyLengths))
    toolsets: OpenToolsets = field(default_factory=OpenToolsets)
    warned: set[str] = field(default_factory=set)


class Run:
    """The state that all the scopes of one execution share."""

    lease: Lease
    journal: Journal
    replay: Replay
    desk: BatchDesk

    def __init__(self, header: RunHeader, options: RunOptions, job: "Run | None" = None) -> None:
        """A member of a `job` has a journal of its own, and shares its budget and `SharedState`."""
        self.header = header
        self.options = options
        self.job = job
        width = options.concurrency
        self._shared: SharedState = (
            job._shared if job else SharedState(asyncio.Semaphore(width), Seats(width))
        )
        self.seat = Seat(self._shared.seats)
        self.ledger: Ledger = job.ledger if job else Ledger(header.limits, Charge())
        self.slots = self._shared.slots
        self.hidden_input, self.lengths = self._shared.hidden_input, self._shared.lengths
        self.toolsets = self._shared.toolsets
        self.loop, self.thread = asyncio.get_running_loop(), threading.current_thread()
        self.opened = False
        self.predates_conditions = False
        self.ended = False
        self.agents_started = 0
        self.groups_started = 0
        self.tasks_started: Counter[str] = Counter()
        self.spans = Spans(options.tracer, header.id)
        self.kept_files: set[str] = set()
        self.worktrees: list[Worktree] = []
        self.busy_tasks: set[asyncio.Task[Any]] = set()

    @property
    def usage(self) -> Usage:
        return self.ledger.spent.usage

    @property
    def revision(self) -> int:
        """That of the strategies when it, or its job, began."""
        return int((self.job or self).header.meta.get(REVISION_KEY, REVISION))

    def emit(self, event: type[Event], **fields: Any) -> None:
        """A fault in showing progress must not cost the run its work."""
        if self.options.listener:
            try:
                self.options.listener(event(run_id=self.header.id, usage=self.usage, **fields))
            except Exception as error:
                self.warn_once(f"on_event raised {error!r} on a {event.__name__}, and is ignored.")

    def warn_once(self, message: str) -> None:
        if message not in self._shared.warned:
            self._shared.warned.add(message)
            logger.warning("%s", masked(message))

    def keep_quiet_about(self, message: str) -> None:
        self._shared.warned.add(message)

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Mark the current task as inside a step, so that the end of the run stops it."""
        task = asyncio.current_task()
        assert task is not None
        outermost = task not in self.busy_tasks
        self.busy_tasks.add(task)
        try:
            yield
        finally:
            if outermost:
                self.busy_tasks.discard(task)
