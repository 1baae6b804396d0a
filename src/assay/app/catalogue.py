"""Strategies by name: `NAME` or `NAME:key=value,key=value`."""

import functools
import inspect
from collections.abc import Awaitable, Callable

from pydantic import TypeAdapter, ValidationError

from assay.core.arguments import problems
from assay.core.errors import UsageError
from assay.core.task import Outcome, Strategy, Task
from assay.strategies.agentic import agentic
from assay.strategies.repair import repair
from assay.strategies.single import single


async def auto(task: Task) -> Outcome:
    """`repair` when there is a check, else `agentic` when there are tools, else `single`."""
    return await (repair if task.verifier else agentic if task.tools else single)(task)


CATALOGUE: dict[str, Callable[..., Awaitable[Outcome]]] = {
    "auto": auto,
    "single": single,
    "repair": repair,
    "agentic": agentic,
}


def find_strategy(spec: str | Strategy) -> Strategy:
    """The strategy that `spec` names, with its options checked and bound."""
    if callable(spec):
        return spec
    name, _, listed = (part.strip() for part in str(spec).partition(":"))
    if name not in CATALOGUE:
        raise UsageError(f"There is no strategy {name!r}. Choose from {', '.join(CATALOGUE)}.")
    parameters = inspect.signature(CATALOGUE[name]).parameters.values()
    types = {each.name: each.annotation for each in parameters if each.kind == each.KEYWORD_ONLY}
    options = {}
    for option in filter(str.strip, listed.split(",")):
        key, _, value = (part.strip() for part in option.partition("="))
        if key not in types:
            known = f"Its options are {', '.join(types)}." if types else "It has none."
            raise UsageError(f"The strategy {name} has no option {key!r}. {known}")
        try:
            options[key] = TypeAdapter(types[key]).validate_python(value)
        except ValidationError as error:
            raise UsageError(f"{name}:{key}={value} is not valid: {problems(error)[0]}.") from None
    return functools.partial(CATALOGUE[name], **options)
