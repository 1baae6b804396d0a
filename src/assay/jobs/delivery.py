"""What becomes of the files that a batch's rows wrote."""

from collections import defaultdict

from assay.core.describe import count
from assay.jobs.job import Job
from assay.jobs.trial import Trial
from assay.solving.editing import ACCEPTED, stored_changes


class RowChanges:
    """Gathers the rows that changed files, and delivers those that overwrite nothing.

    A row is applied if it was accepted, only adds files, and no other such row differs on them.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._changed = 0
        self._adding: dict[str, list[str]] = {}  # each row's paths, by its run
        self._versions: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, trial: Trial) -> None:
        if not (changes := trial.changes()):
            return
        self._changed += 1
        if trial.outcome.status in ACCEPTED and not any(it.before for it in changes.paths.values()):
            self._adding[trial.outcome.run_id] = [*changes.paths]
            for name, change in changes.paths.items():
                self._versions[name].add(change.after.digest if change.after else "")

    async def deliver(self) -> None:
        """Says what was done. A job that was halted applies nothing yet."""
        job, applied = self._job, 0
        for run_id, names in {} if job.halted else self._adding.items():
            if all(len(self._versions[name]) == 1 for name in names):
                applied += await self._apply(run_id)
        if applied:
            job.run.options.tell(
                f"Added the new files of {count(applied, 'row')} to the workspace."
            )
        if left := self._changed - applied:
            job.run.warn_once(
                f"The changes of {count(left, 'row')} are not in the workspace. Each row has them "
                "in details.diff, and `assay runs apply RUN_ID` applies them."
            )

    async def _apply(self, run_id: str) -> bool:
        run, database = self._job.run, self._job.database
        if not (stored := await database.ask(stored_changes, database, run_id)):
            return False
        slot = run.replay.claim("", "changes", [run_id, stored[1].digest])
        if not slot.result:
            if stored[1].apply(self._job.workspace.origin.root):
                return False
            run.journal.add(slot, "done", {}, output={"applied": True})
        return True
