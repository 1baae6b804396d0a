"""For a strategy that has changed, whether to answer as it did before. See `core/revision.py`."""

from assay.core.task import Task
from assay.kernel.scope import current_scope


def is_earlier_revision(task: Task, name: str) -> bool:
    """A job's results must not pass for those of today's strategy, so it gets a warning."""
    run = current_scope(name).run
    if task._revision == run.revision == 1 and run.job:
        run.warn_once(
            f"This run began with an earlier release, so {name} goes on as it worked then. To use "
            "today's, start again with --fresh (in Python, leave out resume_run_id)."
        )
    return task._revision == 1
