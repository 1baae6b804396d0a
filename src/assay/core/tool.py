"""Tools: a plain typed function, described to a model and called with checked arguments."""

import asyncio
import contextvars
import functools
import inspect
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, Literal, TypeVar, get_args, get_type_hints, overload

import pydantic
import pydantic_core
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from assay.core.arguments import problems
from assay.core.errors import UsageError
from assay.core.model import ToolSpec

F = TypeVar("F", bound=Callable[..., Any])

Effect = Literal["read", "idempotent", "unsafe"]
MAX_THREADS = 64
# The names that every provider accepts.
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")

MARK = "_assay_tool"
_SCALARS = (str, int, float, bool, type(None))


class ToolFailure(Exception):
    """A call did not work. The message is written for the model to read."""


@dataclass(frozen=True)
class Tool:
    """A tool that is ready to be called.

    `bind` checks a call's arguments, and returns what runs it. No `effect`: it is unmarked.
    """

    spec: ToolSpec
    effect: Effect | None
    bind: Callable[[dict[str, Any]], Callable[[], Awaitable[str]]]


class Toolset(ABC):
    """Tools that exist only while something is open, such as a server."""

    @abstractmethod
    def open(self, workspace: Path) -> AbstractAsyncContextManager[list[Tool]]: ...


Tools = Iterable[Callable[..., Any] | Toolset]


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *, effect: Effect | None = None, name: str | None = None, description: str | None = None
) -> Callable[[F], F]: ...
def tool(
    function: Any = None,
    /,
    *,
    effect: Effect | None = None,
    name: str | None = None,
    description: str | None = None,
) -> Any:
    """Say what a tool may do, or rename it. The function can still be called as before.

        @tool(effect="read")
        def stock(item: str) -> int:
            "How many of an item are in the warehouse."

    `"read"` changes nothing, `"idempotent"` can safely run twice, and `"unsafe"` cannot. An
    unmarked tool is treated as unsafe.
    """
    if effect is not None and effect not in get_args(Effect):
        raise UsageError(f"effect must be one of {', '.join(get_args(Effect))}, not {effect!r}.")
    given = {"effect": effect, "name": name, "description": description}

    def mark(function: Any) -> Any:
        if not callable(function):
            raise UsageError('tool() takes its options by name, as in @tool(effect="read").')

        async def run_async(*args: Any, **kwargs: Any) -> Any:
            return await function(*args, **kwargs)

        def run(*args: Any, **kwargs: Any) -> Any:
            return function(*args, **kwargs)

        # A wrapper, so that one function can be marked in two ways.
        marked = functools.wraps(function)(
            run_async if inspect.iscoroutinefunction(function) else run
        )
        marks = _marks(function) | {key: value for key, value in given.items() if value}
        setattr(marked, MARK, marks)
        return marked

    return mark if function is None else mark(function)


def listed_tools(tools: Any) -> tuple[Callable[..., Any] | Toolset, ...]:
    """The `tools` argument as a tuple. A lone tool needs no list."""
    several = isinstance(tools, Iterable) and not isinstance(tools, str)
    listed = () if tools is None else tuple(tools) if several else (tools,)
    for each in listed:
        if not callable(each) and not isinstance(each, Toolset):
            raise UsageError(f"A tool is a function, or comes from assay.tools. Got {each!r}.")
    return listed


def effect_of(function: Callable[..., Any]) -> Effect | None:
    return _marks(function).get("effect")


def from_function(function: Callable[..., Any]) -> Tool:
    """Describing one takes longer than the rest of a call, so that of a top-level one is kept."""
    is_plain = inspect.isfunction(function) and "<locals>" not in function.__qualname__
    return (_kept if is_plain else _described)(function)


def _described(function: Callable[..., Any]) -> Tool:
    marks = _marks(function)
    name = marks["name"]
    if not isinstance(name, str) or not NAME.fullmatch(name):
        raise UsageError(
            f"A tool cannot be called {name!r}: providers take up to 64 ASCII letters, digits, _ "
            'and -. Name it with tool(name="...")(function).'
        )
    try:
        parameters = _parameters(function)
        shape = _shape(name, parameters)
        schema = shape.model_json_schema(schema_generator=_Terse)
    except (pydantic.PydanticUserError, NameError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise UsageError(
            f"The parameters of the tool {name} cannot be described to a model: {cause}. "
            "Annotate them with types that JSON can hold."
        ) from None
    del schema["title"]

    def bind(arguments: dict[str, Any]) -> Callable[[], Awaitable[str]]:
        try:
            given = shape.model_validate_json(pydantic_core.to_json(arguments))
        except pydantic.ValidationError as error:
            raise ToolFailure("Wrong arguments. " + "; ".join(problems(error)[:10])) from None
        args, kwargs = [], {}
        for (field, value), parameter in zip(given, parameters, strict=True):
            if field not in given.model_fields_set and not isinstance(parameter.default, FieldInfo):
                value = parameter.default
            if parameter.kind is parameter.POSITIONAL_ONLY:
                args.append(value)
            else:
                kwargs[parameter.name] = value
        return functools.partial(_run, functools.partial(function, *args, **kwargs))

    return Tool(ToolSpec(name, marks["description"], schema), marks.get("effect"), bind)


_kept = functools.lru_cache(256)(_described)


def _marks(function: Any) -> dict[str, Any]:
    if marks := getattr(function, MARK, None):
        return dict(marks)
    if isinstance(function, functools.partial):
        return _marks(function.func)
    name = getattr(function, "__name__", type(function).__name__)
    return {"name": name, "description": inspect.getdoc(function) or ""}


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Those that the model chooses. What a `partial` has bound stays out of its reach."""
    source = inspect.unwrap(function)
    bound = source.keywords if isinstance(source, functools.partial) else {}
    return [
        each
        for each in _signature(function).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) and each.name not in bound
    ]


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    """With its parameters' annotations resolved. The return type need not even be importable."""
    inner = inspect.unwrap(function)
    while isinstance(inner, functools.partial):
        inner = inspect.unwrap(inner.func)
    module = sys.modules.get(getattr(inner, "__module__", ""))
    names = getattr(inner, "__globals__", vars(module) if module else {})
    written = inspect.signature(function).parameters.values()
    notes = {each.name: each.annotation for each in written if each.annotation is not each.empty}
    kinds = get_type_hints(SimpleNamespace(__annotations__=notes), names, include_extras=True)
    return inspect.Signature(
        [each.replace(annotation=kinds.get(each.name, Any)) for each in written]
    )


def _shape(name: str, parameters: list[inspect.Parameter]) -> type[pydantic.BaseModel]:
    """Fields go by alias, since a parameter may have a name that Pydantic reserves."""
    fields: dict[str, Any] = {}
    for index, each in enumerate(parameters):
        kind: Any = each.annotation
        default = ... if each.default is each.empty else each.default
        if not isinstance(default, (*_SCALARS, FieldInfo, type(...))):
            default = pydantic.Field(default_factory=lambda: None)  # optional, and not shown
        fields[f"p{index}"] = (Annotated[kind, pydantic.Field(alias=each.name)], default)
    config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    return pydantic.create_model(name, __config__=config, **fields)


class _Terse(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


async def _run(call: Callable[[], Any]) -> str:
    def run_sync() -> Any:
        try:
            result = call()
        except StopIteration as error:  # a future cannot carry this one
            raise ToolFailure("StopIteration") from error
        if inspect.isasyncgen(result):
            return _collected(result)
        return result if inspect.isawaitable(result) else _as_text(result)

    if inspect.iscoroutinefunction(call):
        return _as_text(await call())
    context = contextvars.copy_context()
    result = await asyncio.wrap_future(_threads().submit(context.run, run_sync))
    return result if isinstance(result, str) else _as_text(await result)


@functools.cache
def _threads() -> ThreadPoolExecutor:
    """Apart from the loop's own pool, which has few threads and also resolves host names."""
    return ThreadPoolExecutor(MAX_THREADS, "assay-tool")


async def _collected(items: AsyncIterator[Any]) -> list[Any]:
    return [item async for item in items]


def _plain(value: Any) -> Any:
    """Tables, arrays and database rows as data: their own text leaves values out."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if hasattr(value, "keys") else str(value)


def _as_text(result: Any) -> str:
    if isinstance(result, bytes):
        return result.decode(errors="replace")
    if isinstance(result, str):
        return result
    try:
        return pydantic_core.to_json(result, fallback=_plain).decode()
    except ValueError:  # the tool did its work, so this must not read as a failure
        return repr(result)
