"""One tool call as a step: its intent is in the store before it runs, and its result after.

A call's record belongs to the conversation that asked for it. So a call that is asked for in other
words, or after other results, is a new call, and never gets a stale answer.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from assay.core.digest import digest_of
from assay.core.errors import (
    BudgetExhausted,
    ProviderError,
    StoreError,
    ToolInDoubt,
    UsageError,
)
from assay.core.keys import masked
from assay.core.log import logger
from assay.core.model import ToolCall
from assay.core.tool import Tool, ToolFailure
from assay.core.usage import Charge
from assay.kernel.events import StepStarted
from assay.kernel.replay import Slot
from assay.kernel.scope import Scope, entered
from assay.kernel.step import announce, build_on_failures, claim, emit, settle_replay, tags_of
from assay.store.steps import Step
from assay.workspaces.changes import Changes, listed
from assay.workspaces.copy import Findings, WorkingCopy, current_copy
from assay.workspaces.strays import STRAY, noting_writes

MAX_RESULT_CHARS = 50_000
# How long a cancelled call that writes may take to finish, which spares the user a decision.
GRACE_SECONDS = 3
SKIPPED = "This call was interrupted, and was not run again. It may already have taken effect."
UNREAD = (
    "The arguments were not a valid JSON object. Call the tool again. Give each key once, and "
    r"write every backslash that is part of a text twice, as in \\times or C:\\new. "
    r"A line break or a tab can also be written \u000a or \u0009."
)
UNDONE = (
    "Your changes to {} were undone. The tests, and what runs them, judge your work and are "
    "protected. Change the code that they test."
)
LOST = (
    "The changes to {} are not kept, and the check does not see them. Only the project's own "
    "files are kept, of up to 8 MB each and 32 MB in all."
)

_ENDS_THE_RUN = (BudgetExhausted, ProviderError, StoreError, ToolInDoubt)


async def call_tool(
    scope: Scope,
    tools: Mapping[str, Tool],
    call: ToolCall,
    turn: str,
    label: str | None,
    prepare: Callable[[], Awaitable[None]] | None,
) -> str:
    """The result for the model. `turn` names the conversation; `prepare` precedes real work."""
    run = scope.run
    with run.busy():
        slot = await claim(scope, "tool", [turn, call.id])
        step = slot.result or await _run(scope, slot, tools, call, label, prepare)
        await _take_in(scope, step, replayed=step is slot.result)
        build_on_failures(scope)
    announce(scope, slot, step)
    text: str = step.output["text"]
    return f"Error: {text}" if step.output["failed"] else text


async def _run(
    scope: Scope,
    slot: Slot,
    tools: Mapping[str, Tool],
    call: ToolCall,
    label: str | None,
    prepare: Callable[[], Awaitable[None]] | None,
) -> Step:
    journal = scope.run.journal
    tags = tags_of(scope, label=label, tool=call.name)
    asked = {"name": call.name, "arguments": call.arguments}

    async def record(output: dict[str, Any]) -> Step:
        step = journal.add(slot, "done", tags, input=asked, output=output)
        await journal.commit()
        return step

    try:
        action = _bound(tools, call)
    except _ENDS_THE_RUN:
        raise
    except Exception as error:  # the user's own validators run here
        return await record(_output(_describe(error), failed=True))
    effect = tools[call.name].effect or "unsafe"
    copy = current_copy()
    # What an interrupted call did to a copy is gone with its folder, so it can simply run again.
    if effect == "unsafe" and not (copy and call.name in copy.rules.contained):
        tags["effect"] = digest_of(asked, scope.place)
        earlier = await _earlier_try(scope, slot, tags["effect"])
        if earlier and _skips(scope, call, earlier):
            return await record(earlier.output or _output(SKIPPED, failed=True))

    if prepare:
        await prepare()
    if copy and copy.origin.taken and not copy.rules.in_place:
        await asyncio.to_thread(copy.folder)
    step = journal.add(slot, "started", tags, input=asked)
    try:
        await journal.commit()
    except asyncio.CancelledError:
        journal.mark(step, "aborted")  # it never began
        raise
    emit(scope, StepStarted, slot, tags)

    async def perform() -> None:
        with entered(scope.inside(slot.key)), scope.run.spans.tool(call.name, call.id) as span:
            try:
                with _watched(scope, copy):
                    output = _output(await action())
            except _ENDS_THE_RUN:
                raise
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                if isinstance(error, asyncio.CancelledError) and _being_cancelled():
                    raise  # otherwise it came from a task of the tool's own
                logger.info("The tool %s raised %s.", call.name, type(error).__name__)
                span.failed(type(error).__name__)
                output = _output(_describe(error), failed=True)
        if copy and copy.has_folder and effect != "read":
            output = _with_findings(output, await asyncio.to_thread(copy.capture))
        journal.finish(step, "done", output, Charge())

    try:
        await (perform() if effect == "read" else _with_grace(perform()))
    finally:
        if step.status == "started":  # it stays in doubt, but is no longer under way
            journal.finish(step, "started", None, Charge())
    await journal.commit()
    return step


@contextmanager
def _watched(scope: Scope, copy: WorkingCopy | None) -> Iterator[None]:
    """A user's tool may not ask where a trial's copy is."""
    if not (copy and scope.run.job):
        yield
        return
    with noting_writes(copy.origin.root, strays := copy.origin.strays):
        yield
    if strays:
        scope.run.warn_once(STRAY.format(strays[0]))


def _with_findings(output: dict[str, Any], found: Findings) -> dict[str, Any]:
    """A result and its changes are recorded together, so that a crash cannot part them."""
    if found.changes:
        output["changes"] = found.changes.as_data()
    for name, paths, notice in (("protected", found.protected, UNDONE), ("lost", found.lost, LOST)):
        if paths:
            output[name] = listed(paths)
            output["text"] += f"\n[{notice.format(output[name])}]"
    return output


async def _take_in(scope: Scope, step: Step, replayed: bool) -> None:
    output, copy = step.output, current_copy()
    if replayed and copy and "changes" in output:
        await asyncio.to_thread(copy.replay, Changes.of(output["changes"]))
    if "protected" in output:
        scope.run.warn_once(
            f"The model's changes to {output['protected']} were undone, because the check relies "
            "on that. To allow them, use --protect '!PATH'."
        )
    if "lost" in output:
        scope.run.warn_once(LOST.format(output["lost"]))


def _bound(tools: Mapping[str, Tool], call: ToolCall) -> Callable[[], Awaitable[str]]:
    if call.name not in tools:
        raise ToolFailure(f"There is no tool {call.name[:80]!r}. Choose from {', '.join(tools)}.")
    if call.arguments is None:
        raise ToolFailure(UNREAD)
    return tools[call.name].bind(call.arguments)


async def _earlier_try(scope: Scope, slot: Slot, effect: str) -> Step | None:
    """A record that says that this side effect may have happened already."""
    if begun := [step for step in slot.tries if step.status == "started"]:
        return begun[-1]
    if scope.run.replay.has_effect(effect):
        await settle_replay(scope)
    return scope.run.replay.take_effect(effect)


def _skips(scope: Scope, call: ToolCall, earlier: Step) -> bool:
    choice = scope.run.options.in_doubt
    decision = choice(call) if callable(choice) else choice
    if decision in ("skip", "rerun"):
        return decision == "skip"
    if decision != "stop":
        raise UsageError(f'in_doubt must give "stop", "skip" or "rerun", not {decision!r}.')
    what = f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)[:200]})"
    if earlier.status == "done":
        raise ToolInDoubt(f"{what} ran before the script changed, and is asked for again.", call)
    raise ToolInDoubt(f"{what} was interrupted, and may already have taken effect.", call)


async def _with_grace(work: Any) -> None:
    task = asyncio.Task(work)  # made directly, past the task factory: it has its lane
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        try:
            await asyncio.wait([task], timeout=GRACE_SECONDS)
        finally:
            task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        raise


def _being_cancelled() -> bool:
    task = asyncio.current_task()
    return task is None or task.cancelling() > 0


def _describe(error: BaseException) -> str:
    if isinstance(error, ToolFailure):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _output(text: str, *, failed: bool = False) -> dict[str, Any]:
    text = masked(text)  # before the cut, which could leave half of a key
    if len(text) > MAX_RESULT_CHARS:
        text = f"{text[:MAX_RESULT_CHARS]}\n[{len(text) - MAX_RESULT_CHARS:,} characters left out]"
    return {"text": text.encode(errors="replace").decode(), "failed": failed}
