"""What every kind of step does: find its record, and account for its outcome."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from typing import Any

from assay.core.usage import Charge
from assay.kernel.events import StepFinished, StepStarted
from assay.kernel.replay import Slot
from assay.kernel.scope import Scope, entered
from assay.store.steps import Step

_QUIET_TICKS = 4


def tags_of(scope: Scope, **tags: str | None) -> dict[str, str]:
    tags["phase"] = tags.get("phase") or scope.phase
    return {name: value for name, value in tags.items() if value}


async def claim(scope: Scope, kind: str, request: Any) -> Slot:
    """The slot for a request. If it has a `result`, the step is replayed."""
    run = scope.run
    slot = run.replay.claim(scope.path, kind, request)
    if run.replay.has_twin(slot):
        # Let other branches replay as far as they can: the twin may be theirs.
        quiet = 0
        while quiet < _QUIET_TICKS:
            claims = run.replay.claims
            await asyncio.sleep(0)
            quiet = quiet + 1 if claims == run.replay.claims else 0
        run.replay.adopt(slot)
        run.journal.move(slot)
    if slot.tries:
        meter(scope, slot.charge)
    scope.live |= slot.result is None
    return slot


def meter(scope: Scope, charge: Charge) -> None:
    for each in scope.meters:
        each.usage += charge.usage


def build_on_failures(scope: Scope) -> None:
    """A step has a result here, so the failures before it must replay as they happened."""
    for failure in scope.take_failures():
        scope.run.journal.mark(failure, "done")


def announce(scope: Scope, step: Step, *, replayed: bool) -> None:
    scope.run.emit(StepFinished(step.kind, step.tags, step.output, replayed, scope.run.usage))


async def journaled(
    scope: Scope,
    kind: str,
    request: Any,
    action: Callable[[], Awaitable[Any]],
    label: str | None = None,
) -> Any:
    """Run `action` unless its result is on record. Both `request` and the result are JSON data."""
    run = scope.run
    with run.busy():
        slot = await claim(scope, kind, request)
        if step := slot.result:
            build_on_failures(scope)
        else:
            tags, started_at = tags_of(scope, label=label), time.time()
            run.emit(StepStarted(kind, tags))
            # A replay skips whatever the action does, so that gets a lane of its own.
            with entered(scope.child(f"s{slot.key}")):
                output = await action()
            build_on_failures(scope)
            step = run.journal.add(
                slot, "done", tags, input=request, output=output, started_at=started_at
            )
            await run.journal.commit()
    announce(scope, step, replayed=slot.result is not None)
    return step.output


def note(scope: Scope, kind: str, text: str) -> None:
    """Record a message once, however often the run is resumed."""
    if threading.current_thread() is not scope.run.thread:  # from a sync verifier, for one
        scope.run.loop.call_soon_threadsafe(note, scope, kind, text)
        return
    slot = scope.run.replay.claim(scope.path, kind, text)
    step = slot.result or scope.run.journal.add(slot, "done", tags_of(scope), output=text)
    announce(scope, step, replayed=slot.result is not None)
