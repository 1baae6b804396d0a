"""`solve`: answer one question with a strategy, as a run of its own or inside the current one."""

import functools
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ParamSpec, TypeVar

from assay.app.bridge import run_sync
from assay.app.catalogue import find_strategy
from assay.app.connections import guard_keys
from assay.app.launch import Folder, launching, new_run_id, run_options
from assay.app.settings import Settings
from assay.core.arguments import require_integer, require_text
from assay.core.errors import UsageError
from assay.core.keys import masked
from assay.core.model import Model
from assay.core.task import KINDS, Attempt, Kind, Outcome, Strategy, Task
from assay.core.tool import Tools, listed_tools
from assay.core.usage import Price, limits_of
from assay.kernel.events import Listener
from assay.kernel.flow import resolved
from assay.kernel.run import InDoubt, Run
from assay.kernel.scope import Meter, active_scope, current_scope
from assay.providers.endpoint import Endpoint
from assay.store.runs import RunHeader
from assay.strategies.attempts import conclude
from assay.verifiers import Verifier, function

P = ParamSpec("P")
T = TypeVar("T")

Roster = str | Model | Iterable[str | Model] | None


async def solve(
    question: str,
    *,
    strategy: str | Strategy = "auto",
    kind: Kind = "general",
    verifier: Callable[[str], Any] | None = None,
    tools: Tools | None = None,
    models: Roster = None,
    seed: int | None = None,
    instructions: str = "",
    solution_format: str = "",
    max_tokens: int | None = None,
    budget_calls: int | None = None,
    budget_tokens: int | None = None,
    budget_usd: float | None = None,
    prices: Mapping[str, Price] | None = None,
    endpoints: Mapping[str, Endpoint] | None = None,
    workspace: Folder = None,
    resume_run_id: str | None = None,
    in_doubt: InDoubt = "stop",
    on_event: Listener | None = None,
) -> Outcome:
    """Answer a question, and say how far the answer can be trusted and what it cost.

        outcome = await solve("Write slugify(text).", verifier=pytest_file("test_slug.py"))

    `strategy` is a name such as `"repair:max_attempts=8"`, or your own async function of a `Task`.
    `verifier` comes from `assay.verifiers`, or is any callable from the answer to `bool` or
    `(bool, feedback)`. `solution_format` tells the model what shape of answer to give. `tools` are
    functions that it may call, and `instructions` is its system message.

    Inside a workflow it joins that run, and takes its budget and prices from there. It raises
    `BudgetExhausted` or a `ModelError` only if it has no answer at all.
    """
    problem = Problem.of(
        question,
        strategy=strategy,
        kind=kind,
        verifier=verifier,
        tools=tools,
        models=models,
        seed=seed,
        instructions=instructions,
        solution_format=solution_format,
        max_tokens=max_tokens,
    )
    limits = limits_of(calls=budget_calls, tokens=budget_tokens, usd=budget_usd)
    if scope := active_scope():
        if any([limits, prices, endpoints, workspace, resume_run_id, on_event, in_doubt != "stop"]):
            raise UsageError(
                "Inside a workflow, solve() joins that run. Set its budget, prices, endpoints, "
                "workspace, resume_run_id, in_doubt and on_event on the Workflow."
            )
        return await problem.answer(await problem.task(scope.run))
    settings = Settings().with_environment().with_arguments(prices, endpoints)
    guard_keys(settings)
    header = RunHeader(id=resume_run_id or new_run_id(), meta=problem.meta, limits=limits)
    options = run_options(workspace, in_doubt, on_event)
    return await problem.run(header, settings, options, resume=bool(resume_run_id))


def _sync(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @functools.wraps(function, assigned=())
    def solve_sync(*args: P.args, **kwargs: P.kwargs) -> T:
        """`solve()` for code that is not async. It works inside a notebook too."""
        return run_sync(lambda: function(*args, **kwargs))

    return solve_sync


solve_sync = _sync(solve)


@dataclass(frozen=True)
class Problem:
    """`solve`'s arguments, checked."""

    draft: Task
    strategy: Strategy
    verifier: Verifier | None
    roster: tuple[str | Model | None, ...]
    seed: int | None

    @classmethod
    def of(
        cls,
        question: str,
        *,
        strategy: str | Strategy,
        kind: Kind,
        verifier: Callable[[str], Any] | None,
        tools: Tools | None,
        models: Roster,
        seed: int | None,
        instructions: str = "",
        solution_format: str = "",
        max_tokens: int | None,
    ) -> "Problem":
        require_text("The question", question)
        require_text("solution_format", solution_format, empty=True)
        require_text("instructions", instructions, empty=True)
        if kind not in KINDS:
            raise UsageError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}.")
        if seed is not None:
            require_integer("seed", seed, least=0)
        if max_tokens is not None:
            require_integer("max_tokens", max_tokens)
        listed = isinstance(models, Iterable) and not isinstance(models, str)
        roster: Any = tuple(models) if listed else (models,)  # type: ignore[arg-type]
        if not roster:
            raise UsageError("models is empty. Leave it out to use the default model.")

        # A worked answer may quote code, and a format that asks for a fence expects to see it.
        extract = kind in ("general", "code") and "```" not in solution_format
        check = None if verifier is None else function(verifier, extract=extract)
        draft = Task(
            question=question,
            models=(),
            kind=check.kind if check and check.kind and kind == "general" else kind,
            verifier=check,
            tools=listed_tools(tools),
            instructions=instructions,
            solution_format=solution_format,
            max_tokens=max_tokens,
        )
        return cls(draft, find_strategy(strategy), check, roster, seed)

    @property
    def meta(self) -> dict[str, Any]:
        return {"name": "solve", "description": masked(self.draft.question)[:200]}

    async def task(self, run: Run) -> Task:
        """The task, once everything that can be refused before a model call has been."""
        if self.verifier:
            await self.verifier.prepare()
        models = tuple(map(run.options.resolve_model, self.roster))
        for model in models:
            run.ledger.check_priced(model)
        return replace(self.draft, models=models)

    async def answer(self, task: Task) -> Outcome:
        """Run the strategy in the current run."""
        scope, meter = current_scope("solve"), Meter()
        seed = scope.seed if self.seed is None else self.seed
        with scope.nested(seed=seed, meters=(*scope.meters, meter)):
            outcome = await resolved(self.strategy(task))
            if isinstance(outcome, str):
                outcome = await _checked(task, outcome)
        if not isinstance(outcome, Outcome):
            raise UsageError(
                f"A strategy returns an Outcome or text, not {type(outcome).__name__}."
            )
        return replace(outcome, usage=meter.usage, run_id=scope.run.header.id)

    async def run(
        self, header: RunHeader, settings: Settings, options: dict[str, Any], *, resume: bool
    ) -> Outcome:
        """Answer in a run of its own."""
        async with launching(header, settings, self.roster[0], **options) as launch:
            task = await self.task(launch.run)

            async def script() -> Outcome:
                return replace(await self.answer(task), usage=launch.run.usage)

            return await launch.execute(script, resume=resume)


async def _checked(task: Task, reply: str) -> Outcome:
    """The outcome for a strategy that returned plain text."""
    text = task.verifier.extract(reply) if task.verifier else reply
    verdict = await task.verifier.verify(text) if task.verifier else None
    return conclude(task, [Attempt(model=task.models[0].name, text=text, verdict=verdict)])
