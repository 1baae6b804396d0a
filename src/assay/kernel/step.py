"""What every kind of step does: find its record, and account for its outcome."""

import asyncio
import copy
import random
import threading
import time
from collections.abc import Awaitable, Callable
from operator import attrgetter
from typing import Any

from assay.core.digest import digest_of
from assay.core.usage import Charge
from assay.kernel.events import StepEvent, StepFinished, StepStarted
from assay.kernel.replay import Slot
from assay.kernel.scope import Scope, entered
from assay.store.step_tags import GROUPS, START
from assay.store.steps import Step

_QUIET_TICKS = 8
_SHOWN = ("label", "phase", "model", "tool")


def tags_of(scope: Scope, **tags: str | None) -> dict[str, str]:
    tags["phase"] = tags.get("phase") or scope.phase
    tags[GROUPS] = scope.groups
    if (epoch := scope.run.lease.epoch) > 1:
        tags[START] = str(epoch)
    return {name: value for name, value in tags.items() if value}


async def claim(
    scope: Scope,
    kind: str,
    request: Any,
    charge_of: Callable[[Step], Charge] = attrgetter("charge"),
) -> Slot:
    """The slot for a request. If it has a `result`, the step is replayed."""
    run = scope.run
    slot = run.replay.claim(scope.path, kind, request)
    if run.replay.has_twin(slot):
        await settle_replay(scope)
        run.replay.adopt(slot)
        run.journal.move(slot)
    for step in slot.tries:
        meter(scope, charge_of(step))
    scope.live |= slot.result is None
    return slot


async def settle_replay(scope: Scope) -> None:
    """Let other branches replay as far as they can: an unclaimed record may be theirs."""
    replay, quiet = scope.run.replay, 0
    while quiet < _QUIET_TICKS:
        claims = replay.claims
        await asyncio.sleep(0)
        quiet = quiet + 1 if claims == replay.claims else 0


def meter(scope: Scope, charge: Charge) -> None:
    for each in scope.meters:
        each.usage += charge.usage


def build_on_failures(scope: Scope) -> None:
    """A step has a result here, so the failures before it must replay as they happened."""
    for failure in scope.take_failures():
        scope.run.journal.mark(failure, "done")


def emit(
    scope: Scope, event: type[StepEvent], slot: Slot, tags: dict[str, str], **fields: Any
) -> None:
    if scope.run.options.listener:
        shown = {name: tags.get(name) for name in _SHOWN}
        scope.run.emit(event, step=slot.key, kind=slot.kind, path=slot.path, **shown, **fields)


def announce(scope: Scope, slot: Slot, step: Step) -> None:
    for each in scope.meters:
        if each.steps is not None:
            each.steps.append(step)
    if scope.run.options.listener:
        output = copy.deepcopy(step.output)  # the listener must not be able to change the run
        emit(scope, StepFinished, slot, step.tags, output=output, replayed=step is slot.result)


async def journaled(
    scope: Scope,
    kind: str,
    request: Any,
    action: Callable[[], Awaitable[Any]],
    label: str | None = None,
) -> Any:
    """Run `action` unless its result is on record. Both `request` and the result are JSON data.

    An agent inside it gets the scope's files, so the result stands only for those.
    """
    run, files = scope.run, [each.identity for each in scope.files]
    with run.busy():
        slot = await claim(scope, kind, [request, files] if files else request)
        if step := slot.result:
            build_on_failures(scope)
        else:
            tags, started_at = tags_of(scope, label=label), time.time()
            emit(scope, StepStarted, slot, tags)
            with entered(scope.inside(slot.key)):
                output = await action()
            build_on_failures(scope)
            step = run.journal.add(
                slot, "done", tags, input=request, output=output, started_at=started_at
            )
            await run.journal.commit()
    announce(scope, slot, step)
    return step.output


def chance_for(scope: Scope, occasion: Any) -> random.Random:
    """Random numbers that follow from the seed, if there is one. Journal what they decide."""
    return random.Random(
        None if scope.seed is None else digest_of(scope.seed, scope.path, occasion)
    )


def note(scope: Scope, kind: str, text: str) -> None:
    """Record a message once, however often the run is resumed."""
    if threading.current_thread() is not scope.run.thread:  # from a sync verifier, for one
        scope.run.loop.call_soon_threadsafe(note, scope, kind, text)
        return
    slot = scope.run.replay.claim(scope.path, kind, text)
    step = slot.result or scope.run.journal.add(slot, "done", tags_of(scope), output=text)
    announce(scope, slot, step)
