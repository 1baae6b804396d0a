"""A job's workspace, of which each trial and each grading gets a copy of its own."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from assay.core.errors import UsageError
from assay.core.tool import Toolset
from assay.kernel.run import Run
from assay.solving.editing import require_writers
from assay.solving.options import SolveOptions
from assay.store.database import Database
from assay.store.runs import run_outputs
from assay.tools.reach import edits_files
from assay.verifiers import Verifier
from assay.workspaces.changes import Changes, listed
from assay.workspaces.copy import CopyRules, Origin, WorkingCopy, working_in
from assay.workspaces.snapshot import Snapshot, prune_beside, snapshot_folder


class JobWorkspace:
    """The workspace as it was when the job began. The store lists its files, for any machine.

    With tools of the user's own, the snapshot is taken only when one of them asks for the folder.
    """

    def __init__(self, run: Run, database: Database, store: str) -> None:
        self._run, self._database = run, database
        self._folder = snapshot_folder(store, run.header.id)
        self.origin = Origin(run.options.workspace.resolve(), self._take)
        self._looked, self._opening = False, asyncio.Lock()
        self._rules = CopyRules()

    async def open(self, options: SolveOptions) -> None:
        """Before work with these options. A worker finds the snapshot that the command took."""
        run = self._run
        if any(isinstance(each, Toolset) for each in options.tools) and edits_files(options.tools):
            run.warn_once("An MCP server serves the whole job, and works in no trial's copy.")
        async with self._opening:
            if not self._looked and not run.opened:
                self._looked = True
                await self._recall()
            if edits_files(options.tools) and not self.origin.taken:
                await asyncio.to_thread(self.origin.snapshot)

    async def begin(self, options: SolveOptions, gives_evidence: bool) -> None:
        """On the machine of the command, before the first trial."""
        run = self._run
        require_writers(options.verifier, options)
        if isinstance(check := options.verifier, Verifier) and check.interpreter:
            self._rules = CopyRules(python=check.interpreter.program)  # for hidden tests too
        await self._recall()
        if snapshot := self.origin.taken:
            if names := await asyncio.to_thread(snapshot.outdated):
                run.warn_once(
                    f"{listed(names)} changed after this run began. Its trials work on the files "
                    "as they were then. To use the new ones, start again with --fresh."
                )
        elif gives_evidence and edits_files(options.tools) and run.usage.calls:
            raise UsageError(
                "The trials of this run had no workspace of their own, so one may have passed on "
                "another's edits. Start again with --fresh."
            )
        await self.open(options)
        if self.origin.taken:
            await run.journal.commit()

    @contextmanager
    def copy(self, changes: Changes | None = None) -> Iterator[WorkingCopy]:
        """Tools, checks and graders in this block see the workspace with only these changes."""
        with working_in(WorkingCopy(self.origin, self._rules, changes)) as copy:
            yield copy

    async def _recall(self) -> None:
        run_id = self._run.header.id
        for data in await self._database.ask(run_outputs, self._database, run_id, "snapshot"):
            self.origin.taken = Snapshot.of(data, self.origin.root, self._folder)

    def _take(self) -> Snapshot:
        """It may be on any thread."""
        snapshot, run = Snapshot.take(self.origin.root, self._folder), self._run
        prune_beside(self._folder)

        def record() -> None:
            slot = run.replay.claim("", "snapshot", None)
            run.journal.add(slot, "done", {}, output=snapshot.as_data())

        if run.opened:  # a worker has only a stand-in
            run.loop.call_soon_threadsafe(record)
        return snapshot
