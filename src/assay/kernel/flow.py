"""Control flow: `parallel`, `pipeline` and child workflows."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from itertools import islice
from typing import Any, TypeVar, cast

from assay.core.arguments import require_text
from assay.core.errors import BudgetExhausted, ModelError, RequestError, UsageError
from assay.core.frames import frame_rows, is_frame
from assay.core.log import logger
from assay.kernel.scope import CURRENT, Scope, current_scope
from assay.kernel.step import note
from assay.store.step_tags import GIVES_NONE

T = TypeVar("T")
Script = Callable[[], Awaitable[T]]

_registered: dict[str, Script[Any]] = {}


async def parallel(thunks: Iterable[Callable[[], Awaitable[T]]]) -> list[T | None]:
    """Run functions of no arguments concurrently, and return their results in order.

        notes = await parallel(lambda d=d: agent(f"Summarise: {d}") for d in documents)

    A branch that ends in a `RequestError` gives None. Any other error cancels the rest.
    """
    scope = current_scope("parallel")
    branches = _listed(scope, thunks, "parallel")
    for branch in branches:
        if not callable(branch):
            for started in filter(inspect.iscoroutine, branches):
                started.close()
            raise UsageError(
                f"parallel() takes functions, such as lambda: agent(...), not a "
                f"{type(branch).__name__}."
            )
    return await fork(scope, branches)


async def pipeline(items: Iterable[Any], *stages: Callable[..., Any]) -> list[Any]:
    """Pass each item through the stages, with no barrier between them; results keep their order.

    The items of a data frame are its rows, as dicts.

    A stage is sync or async, and takes `(previous)` or `(previous, item, index)`. An item whose
    stage ends in a `RequestError` skips its later stages and gives None.
    """
    scope = current_scope("pipeline")
    arities = [_arity(stage) for stage in stages]

    async def through(item: Any, index: int) -> Any:
        value = item
        for stage, arity in zip(stages, arities, strict=True):
            value = await resolved(stage(*(value, item, index)[:arity]))
        return value

    listed = _listed(scope, items, "pipeline")
    return await fork(scope, [partial(through, item, index) for index, item in enumerate(listed)])


async def workflow(script_or_name: Script[Any] | str, *, args: Any = None) -> Any:
    """Run a child workflow inside this run and its budget. Children cannot have children."""
    scope = current_scope("workflow")
    if scope.in_child_workflow:
        raise UsageError("A child workflow cannot start another. Call its function directly.")
    script = _registered.get(script_or_name) if isinstance(script_or_name, str) else script_or_name
    if script is None:
        raise UsageError(
            f"No workflow is registered as {script_or_name!r}. Registered: {list_workflows()}."
        )
    require_script(script)
    name = script_or_name if isinstance(script_or_name, str) else _name_of(script)
    with scope.nested(args=args, in_child_workflow=True, groups=scope.new_group(name)):
        return await resolved(script())


def register_workflow(name: str, script: Script[Any]) -> None:
    """Make `workflow(name)` run `script`. Registering a name again replaces its script."""
    require_text("A workflow's name", name)
    require_script(script)
    _registered[name] = script


def list_workflows() -> list[str]:
    """The registered names, sorted."""
    return sorted(_registered)


def require_script(script: object) -> None:
    if inspect.iscoroutine(script):
        script.close()
        raise UsageError("Pass the script itself, not the result of calling it.")
    try:
        inspect.signature(script).bind()  # type: ignore[arg-type]
    except TypeError:
        raise UsageError(
            "A script is an async function with no parameters. It reads its input with args()."
        ) from None


async def resolved(value: Any) -> Any:
    """The result of a call that may have been sync or async."""
    return await value if inspect.isawaitable(value) else value


async def all_settled(scope: Scope, branches: Iterable[Callable[[], Awaitable[T]]]) -> list[T]:
    """As `fork`, but a model's or the budget's error lets the other branches finish first."""

    async def settle(branch: Callable[[], Awaitable[T]]) -> T | Exception:
        try:
            return await branch()
        except (ModelError, BudgetExhausted) as error:
            return error

    results = await fork(scope, [partial(settle, branch) for branch in branches])
    for result in results:
        if isinstance(result, Exception):
            raise result
    return results


async def fork(scope: Scope, branches: list[Callable[[], Any]], first_lane: int = 0) -> list[Any]:
    async def guarded(branch: Callable[[], Any], child: Scope) -> Any:
        CURRENT.set(child)
        try:
            return await resolved(branch())
        except RequestError as error:
            logger.warning("Branch %s gives None: %s", child.path, error)
            note(child, "log", f"{GIVES_NONE}{error}")
            return None

    groups = scope.new_group()
    children = [scope.child(first_lane + index, groups=groups) for index in range(len(branches))]
    # Made directly, past the task factory: these lanes are numbered by index.
    tasks = [
        asyncio.Task(guarded(branch, child), context=contextvars.copy_context())
        for branch, child in zip(branches, children, strict=True)
    ]
    try:
        return await asyncio.gather(*tasks)
    finally:
        if unfinished := [task for task in tasks if not task.done()]:
            for task in unfinished:
                if not task.cancelling():
                    task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
        for child in children:
            scope.join(child)


def _name_of(script: Script[Any]) -> str:
    name = getattr(script.func if isinstance(script, partial) else script, "__name__", "")
    return name if name.isidentifier() else "unnamed"


def _listed(scope: Scope, items: Iterable[T], caller: str) -> list[T]:
    items = cast(Iterable[T], frame_rows(items)) if is_frame(items) else items
    if not isinstance(items, Iterable) or isinstance(items, str):
        raise UsageError(f"{caller}() takes a list or other iterable, not {type(items).__name__}.")
    limit = scope.run.options.max_items
    listed = list(islice(items, limit + 1))
    if len(listed) > limit:
        raise UsageError(
            f"{caller}() was given more than {limit:,} items. "
            "If that is intended, raise Workflow(max_items=...)."
        )
    return listed


def _arity(stage: Callable[..., Any]) -> int:
    """How many of `(previous, item, index)` a stage takes.

    A parameter with a default usually binds a loop variable, so it is left alone unless it has
    the name of the argument that it would get.
    """
    if not callable(stage):
        raise UsageError(f"A stage must be a function, not {type(stage).__name__}.")
    try:
        parameters = inspect.signature(stage).parameters.values()
    except ValueError:  # a built-in such as `int`
        return 1
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    required = sum(p.default is p.empty for p in positional)
    if not parameters or required > 3:
        raise UsageError("A stage takes (previous) or (previous, item, index).")
    if [p.name for p in positional[1:3]] == ["item", "index"]:
        return 3
    return max(required, 1)
