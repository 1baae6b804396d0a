"""`Workflow`: run an async function so that it survives crashes and keeps to a budget."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from assay.core.arguments import problems, require_choice, require_integer, require_text
from assay.core.errors import UsageError
from assay.core.model import Model
from assay.core.usage import UNITS, Price, Unit, Usage, limits_of
from assay.kernel.context import in_workflow
from assay.kernel.events import Listener
from assay.kernel.flow import require_script
from assay.kernel.git import Worktree
from assay.kernel.run import MAX_AGENTS, MAX_ITEMS, InDoubt, Run
from assay.providers.endpoint import Endpoint
from assay.runtime.bridge import run_sync
from assay.runtime.launch import Folder, Launch, new_run_id, run_options
from assay.runtime.settings import Settings

T = TypeVar("T")


class _Phase(BaseModel):
    model_config = ConfigDict(extra="allow")
    title: str


class _Meta(BaseModel):
    model_config = ConfigDict(extra="allow")
    name: str
    description: str = ""
    phases: list[_Phase] | None = None


class Workflow(Generic[T]):
    """A run of `script`, an async function with no parameters.

        run = Workflow(script, args=documents, budget_total=50_000, budget_unit="tokens")
        report = await run.run()

    To resume, build it the same way with `resume_run_id=run.run_id`, or call `run()` again. The
    script starts from the top, and finished steps return what they returned before. The budget
    given here covers everything that the run has ever spent.

    `model` is the default for `agent()`, and `prices` adds or replaces prices by model name.
    `endpoints` names servers. Tools work in `workspace`, by default the current folder. `in_doubt`
    decides about an unsafe tool call that may have run already. `on_event` is told of progress.
    """

    def __init__(
        self,
        script: Callable[[], Awaitable[T]],
        *,
        args: Any = None,
        budget_total: float | None = None,
        budget_unit: Unit = "calls",
        concurrency: int | None = None,
        meta: Mapping[str, Any] | None = None,
        resume_run_id: str | None = None,
        max_agents: int = MAX_AGENTS,
        max_items: int = MAX_ITEMS,
        model: str | Model | None = None,
        prices: Mapping[str, Price] | None = None,
        endpoints: Mapping[str, Endpoint] | None = None,
        workspace: Folder = None,
        in_doubt: InDoubt = "stop",
        on_event: Listener | None = None,
    ) -> None:
        require_script(script)
        require_choice(UNITS, "budget_unit", budget_unit)
        counts = {"max_agents": max_agents, "max_items": max_items}
        if concurrency is not None:
            counts["concurrency"] = concurrency
        for name, count in counts.items():
            require_integer(name, count)
        if resume_run_id is not None:
            require_text("resume_run_id", resume_run_id)

        self.run_id = resume_run_id or new_run_id()
        self._meta = _checked(meta, getattr(script, "__name__", "workflow"))
        self._limits = limits_of(**{budget_unit: budget_total})
        self._options = {
            **counts,
            **run_options(workspace, in_doubt, on_event),
            "budget_unit": budget_unit,
        }
        self._script, self._args, self._model = script, args, model
        self._prices, self._endpoints = prices, endpoints
        self._resume = resume_run_id is not None
        self._run: Run | None = None

    @property
    def usage(self) -> Usage:
        """What the run has used, over all its executions."""
        return self._run.usage if self._run else Usage()

    @property
    def worktrees(self) -> list[Worktree]:
        """The worktrees that agents changed, by path; also after a run that ended in an error."""
        return sorted(self._run.worktrees, key=lambda each: each.path) if self._run else []

    async def run(self) -> T:
        """Run or resume the script, and return its result."""
        if in_workflow():
            raise UsageError("A Workflow cannot start inside another. Use await workflow(script).")
        settings = Settings().with_environment().with_arguments(self._prices, self._endpoints)
        launch = Launch(
            settings=settings,
            limits=self._limits,
            options=self._options,
            run_id=self.run_id,
            resume=self._resume,
        )
        async with launch.prepared(self._meta, self._model) as run:
            self._run = run
            try:
                return await launch.execute(run, self._script, self._args)
            finally:
                self._resume |= run.opened

    def run_sync(self) -> T:
        """`run()` for code that is not async. It works inside a notebook too."""
        return run_sync(self.run)


def _checked(meta: Mapping[str, Any] | None, name: str) -> dict[str, Any]:
    try:
        return _Meta(**{"name": name, **(meta or {})}).model_dump(mode="json", exclude_none=True)
    except (TypeError, ValueError) as error:
        cause = problems(error)[0] if isinstance(error, ValidationError) else error
        raise UsageError(
            f'meta should look like {{"name": ..., "phases": [{{"title": ...}}]}} ({cause}).'
        ) from None
