"""Run a strategy whose tools write, so that its answer, verdict and edits belong together."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from assay.core.errors import UsageError
from assay.core.task import Attempt, Outcome, Task, TaskOptions
from assay.kernel.scope import Scope, current_scope
from assay.kernel.step import tags_of
from assay.parts.attempts import outcome_of, rank
from assay.parts.edits import EditHistory, recording_edits
from assay.store.database import Database
from assay.store.runs import run_outputs
from assay.tools.reach import contained, edits_files, is_ready_made, writers
from assay.verifiers import Verifier
from assay.workspaces.changes import Changes, listed
from assay.workspaces.copy import CopyRules, Origin, WorkingCopy, current_copy, working_in
from assay.workspaces.diff import diff_of
from assay.workspaces.listing import WorkspaceTooLarge
from assay.workspaces.scratch import scratch_folder
from assay.workspaces.snapshot import Snapshot, prune_beside, snapshot_folder

RunStrategy = Callable[[Task], Awaitable[object]]

ACCEPTED = ("verified", "answered")


def rules_for(task: Task) -> CopyRules:
    check = task.verifier if isinstance(task.verifier, Verifier) else None
    return CopyRules(
        protections=check.protections if check else (),
        contained=contained(task.tools),
        python=check.interpreter.program if check and check.interpreter else None,
    )


def require_writers(check: object, options: TaskOptions) -> None:
    if isinstance(check, Verifier) and check.needs_edits and not writers(options.tools):
        raise UsageError(
            "The test code never imports `solution`, which is where the answer is put: write "
            "`from solution import ...`. Or have the model change your files, with --tool read "
            "--tool write."
        )


async def answer_with_edits(task: Task, strategy: RunStrategy, store: str) -> Outcome:
    """A job's trial has its copy already. Other work gets one here, if it needs one."""
    scope, copy = current_scope("solve"), current_copy()
    if copy and copy.awaits_strategy:
        copy.rules, copy.awaits_strategy = rules_for(task), False
        return await _in_copy(scope, copy, task, strategy)
    require_writers(task.verifier, task)
    rules, tools = rules_for(task), writers(task.tools)
    judges_files = isinstance(task.verifier, Verifier) and task.verifier.judges_files
    if copy or not (edits_files(tools) or (tools and judges_files)):
        return await outcome_of(task, await strategy(task))
    # The user's own code may look for files anywhere, and so must find the edits in the workspace.
    own_code = task.scorer or getattr(task.verifier, "runs_own_code", False)
    in_workflow = scope.run.header.meta["name"] != "solve"
    in_place = own_code or in_workflow or not all(map(is_ready_made, tools))
    with ExitStack() as stack:
        root = scope.workspace.resolve()
        try:
            if in_place:
                rules = replace(rules, contained=frozenset(), in_place=True)
                snapshot = await _first_snapshot(scope, root, task.question, store)
            else:
                folder = stack.enter_context(scratch_folder())
                snapshot = await asyncio.to_thread(Snapshot.take, root, folder)
        except WorkspaceTooLarge as error:
            if judges_files and edits_files(tools):
                raise
            scope.run.warn_once(f"{error} Tools work in it directly, and nothing is undone.")
            return await outcome_of(task, await strategy(task))
        copy = stack.enter_context(
            working_in(WorkingCopy(Origin(root, lambda: snapshot, snapshot), rules))
        )
        if in_place:
            return await _in_place(scope, copy, task, strategy)
        return await _delivered(scope, copy, await _in_copy(scope, copy, task, strategy))


async def _in_copy(scope: Scope, copy: WorkingCopy, task: Task, strategy: RunStrategy) -> Outcome:
    """Leaves the copy with the edits that belong to the answer."""
    with recording_edits(copy) as history:
        try:
            result = await strategy(task)
            passed = _choose(history, result)
            outcome = await outcome_of(task, result)
            unproven = isinstance(result, Outcome) and outcome.status == "verified" and not passed
            if unproven and task.verifier and not await task.verifier.verify(outcome.answer):
                outcome = replace(outcome, status="failed", stop_reason="max_attempts")
        except BaseException:
            record_changes(scope, copy.origin.root, _any_edits(history))
            raise
    copy.versions = history.by_digest
    record_changes(scope, copy.origin.root, kept := _any_edits(history))
    if kept and not copy.changes:
        scope.run.warn_once(
            "The chosen answer changed no file, though another attempt did. `assay runs diff` "
            "shows those changes."
        )
    return (
        _with_details(outcome, diff=diff_of(copy.changes))
        if copy.changes or edits_files(task.tools)
        else outcome
    )


def _any_edits(history: EditHistory) -> Changes:
    """The copy's, or else those of another attempt."""
    branches = (history.latest[lane] for lane in sorted(history.latest))
    return next(
        filter(None, [history.copy.changes, *branches, *history.by_digest.values()]), Changes()
    )


def _choose(history: EditHistory, result: object) -> bool:
    """Move the copy to the edits of the answer. Returns whether those need no further check."""
    copy = history.copy
    made = [each for _, each in sorted(history.attempts, key=lambda pair: pair[0])]
    if not copy.changes and not any(each.edits for each in made):
        return True
    if (
        copy.changes
        and copy.changes.digest not in history.by_digest
        and not isinstance(result, Outcome)
    ):
        return False  # a strategy of the user's own made them itself
    text, pool = (result.answer, result.history) if isinstance(result, Outcome) else (result, made)
    stamped = {(each.text, each.edits) for each in made}
    same = [each for each in pool if each.text == text and (each.text, each.edits) in stamped]
    if not same:
        return False
    best: Attempt = max(reversed(same), key=lambda each: (rank(each), bool(each.edits)))
    copy.move_to(history.by_digest[best.edits])
    return bool(best.verdict)


async def _delivered(scope: Scope, copy: WorkingCopy, outcome: Outcome) -> Outcome:
    """An accepted answer's edits go into the workspace, once."""
    if not copy.changes or outcome.status not in ACCEPTED:
        return _with_details(outcome, applied=False)
    slot = scope.run.replay.claim(scope.path, "changes", ["applied", copy.changes.digest])
    if not slot.result:
        await scope.run.journal.commit()
        if why := copy.changes.apply(copy.origin.root):  # not on a thread, which Ctrl-C would leave
            scope.run.warn_once(f"The changes were not applied, because {why}.")
            return _with_details(outcome, applied=False)
        scope.run.journal.add(slot, "done", tags_of(scope), output={"applied": True})
        await scope.run.journal.commit()
    return _with_details(outcome, applied=True)


async def _in_place(scope: Scope, copy: WorkingCopy, task: Task, strategy: RunStrategy) -> Outcome:
    with recording_edits(copy):
        outcome = await outcome_of(task, await strategy(task))
    found = await asyncio.to_thread(copy.survey)
    if found.protected:
        scope.run.warn_once(
            f"{listed(found.protected)} changed during the run. The check used what was there "
            "before, and the changes are still in the workspace."
        )
    if not found.changes:
        return outcome
    record_changes(scope, copy.origin.root, found.changes)
    return _with_details(outcome, diff=diff_of(found.changes), applied=True)


async def _first_snapshot(scope: Scope, root: Path, question: str, store: str) -> Snapshot:
    """That of the run's first execution, since its tools have changed the workspace since."""
    folder = snapshot_folder(store, scope.run.header.id)
    slot = scope.run.replay.claim(scope.path, "snapshot", question)
    if slot.result:
        return Snapshot.of(slot.result.output, root, folder)
    snapshot = await asyncio.to_thread(Snapshot.take, root, folder)
    scope.run.journal.add(slot, "done", tags_of(scope), output=snapshot.as_data())
    await asyncio.to_thread(prune_beside, folder)
    return snapshot


def _with_details(outcome: Outcome, **details: object) -> Outcome:
    return replace(outcome, details={**outcome.details, **details})


def record_changes(scope: Scope, root: Path, changes: Changes) -> None:
    """For `stored_changes`, which reads the latest record."""
    slot = scope.run.replay.claim(scope.path, "changes", "latest")
    if (changes or slot.result) and not (
        slot.result and slot.result.output["digest"] == changes.digest
    ):
        output = {"root": str(root), "digest": changes.digest, "changes": changes.as_data()}
        scope.run.journal.add(slot, "done", tags_of(scope), output=output)


def stored_changes(database: Database, run_id: str) -> tuple[Path, Changes] | None:
    """A run's workspace and what the run last made of it, if it changed anything."""
    records = [each for each in run_outputs(database, run_id, "changes") if "root" in each]
    if not records or not records[-1]["digest"]:
        return None
    return Path(records[-1]["root"]), Changes.of(records[-1]["changes"])
