"""What a script can ask about, and tell, the run that it is in."""

import math
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any

from assay.core.arguments import require_text
from assay.core.errors import UsageError
from assay.core.keys import masked
from assay.core.log import logger
from assay.core.usage import Charge, Unit, Usage
from assay.kernel.git import Worktree
from assay.kernel.run import Run
from assay.kernel.scope import Scope, active_scope, current_scope
from assay.kernel.step import note
from assay.workspaces.copy import located


class Budget:
    """A live view of the run's budget, in its `unit`. `total` is None if there is no limit."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.unit: Unit = run.options.budget_unit
        self.total = run.ledger.limits.get(self.unit)

    def spent(self) -> float:
        """What counts against the budget. Requests of unknown usage count at their worst."""
        return self._charge().amount(self.unit)

    def remaining(self) -> float:
        """What is left; infinite if there is no limit."""
        return math.inf if self.total is None else max(self.total - self.spent(), 0)

    def usage(self) -> Usage:
        """What servers have reported so far."""
        return self._charge().usage

    def _charge(self) -> Charge:
        """A reading is journaled, so that a script which branches on it resumes the same way."""
        run, scope = self._run, active_scope()
        if not scope or scope.run is not run or threading.current_thread() is not run.thread:
            return run.ledger.spent
        scope.join_tasks()
        slot = run.replay.claim(scope.path, "budget", None)
        if slot.result and not scope.live:
            return Charge.of(slot.result.output)
        run.journal.add(slot, "done", {}, output=asdict(run.ledger.spent))
        return run.ledger.spent


def budget() -> Budget:
    """The current run's budget."""
    return Budget(current_scope("budget").run)


def args() -> Any:
    """The `args` of the current workflow, or of the child workflow that is running."""
    return current_scope("args").args


def run_id() -> str:
    """The current run's id."""
    return current_scope("run_id").run.header.id


def workspace() -> Path:
    """The folder that the calling tool works in: a worktree or a copy, if the work has one.

    Outside a run it is the current folder, so a tool can be tried alone.
    """
    scope = active_scope()
    return located(scope.workspace) if scope else Path.cwd()


def worktrees(label: str | None = None) -> list[Worktree]:
    """The worktrees that earlier agents changed, oldest first. They are visible as labels are."""
    kept = current_scope("worktrees").outputs(Worktree)
    return [each for each in kept if label in (None, each.label)]


def in_workflow() -> bool:
    """Whether the caller is inside a running workflow."""
    return active_scope() is not None


def phase(title: str) -> None:
    """Put this branch's following steps under `title`."""
    scope = current_scope("phase")
    check_phase(scope, title)
    scope.phase = title
    note(scope, "phase", title)


def log(message: object) -> None:
    """Add a line to the run's journal, and to the `assay` logger at level INFO."""
    text = masked(str(message))
    note(current_scope("log"), "log", text)
    logger.info("%s", text)


def check_phase(scope: Scope, title: str) -> None:
    """A child workflow is written apart from the run's `meta`, so its phases are its own."""
    require_text("A phase's title", title)
    declared = scope.run.header.meta.get("phases")
    if declared is not None and not scope.in_child_workflow:
        titles = [each["title"] for each in declared]
        if title not in titles:
            raise UsageError(f"The phase {title!r} is not among meta's phases: {titles}.")
