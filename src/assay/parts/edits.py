"""Whose edits an attempt starts from, and whose edits belong to a strategy's answer.

An independent sample starts from the workspace as the strategy found it. Any other attempt goes on
from the one before it in its own branch, so branches that run together never see each other's.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from assay.core.errors import UsageError
from assay.core.task import Attempt
from assay.kernel.scope import current_scope
from assay.tools.reach import AnyTool, is_ready_made, writers
from assay.workspaces.changes import Changes
from assay.workspaces.copy import WorkingCopy, current_copy, working_in

_INDEPENDENT = ("sample", "gather", "new")


@dataclass
class EditHistory:
    """The edits of one strategy's attempts. `copy` is that of its own `lane`."""

    copy: WorkingCopy
    lane: str
    by_digest: dict[str | None, Changes] = field(default_factory=lambda: {None: Changes()})
    attempts: list[tuple[str, Attempt]] = field(default_factory=list)  # each with its lane
    latest: dict[str, Changes] = field(default_factory=dict)  # by lane
    samples: int = 0

    def keep(self, changes: Changes) -> str | None:
        self.by_digest[changes.digest] = changes
        return changes.digest

    def start_for(self, lane: str) -> Changes:
        while lane != self.lane and lane not in self.latest and lane:
            lane = lane.rpartition("/")[0]
        return self.latest.get(lane, self.copy.changes)


_HISTORY: ContextVar[EditHistory | None] = ContextVar("assay_edit_history", default=None)


@contextmanager
def recording_edits(copy: WorkingCopy) -> Iterator[EditHistory]:
    token = _HISTORY.set(history := EditHistory(copy, current_scope("A strategy").path))
    try:
        yield history
    finally:
        _HISTORY.reset(token)


@asynccontextmanager
async def own_edits(action: str) -> AsyncIterator[None]:
    """Make one attempt in this block."""
    if (history := _HISTORY.get()) is None:
        yield
        return
    scope, copy, fresh = current_scope("An attempt"), history.copy, action in _INDEPENDENT
    if copy.rules.in_place:
        history.samples += fresh
        yield
        shared = fresh and history.samples > 1 and copy.is_used
        if shared and (await asyncio.to_thread(copy.survey)).changes:
            raise UsageError(
                "These samples share the workspace, and would pass on each other's edits. In a "
                "workflow, or with tools or checks of your own, choose a strategy such as repair."
            )
        return
    start = Changes() if fresh else history.start_for(scope.path)
    with ExitStack() as stack:
        if scope.path == history.lane:
            await asyncio.to_thread(copy.move_to, start)
        else:
            copy = stack.enter_context(working_in(WorkingCopy(copy.origin, copy.rules, start)))
            stack.callback(lambda: history.latest.update({scope.path: copy.changes}))
        # A call that was recorded on other files must not be replayed on these.
        stack.enter_context(scope.nested(place=start.digest or scope.place))
        yield


def may_interfere(tools: Iterable[AnyTool]) -> bool:
    """Whether attempts that run together could act on the same things."""
    apart = (history := _HISTORY.get()) and not history.copy.rules.in_place
    return any(not (apart and is_ready_made(each)) for each in writers(tools))


def with_edits(made: Attempt) -> Attempt:
    """The attempt, naming the edits that it was assessed on."""
    if (history := _HISTORY.get()) and (copy := current_copy()):
        made = replace(made, edits=history.keep(copy.changes))
        history.attempts.append((current_scope("An attempt").path, made))
    return made
