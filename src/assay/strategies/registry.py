"""Strategies by name: `NAME` or `NAME:key=value,key=value`."""

import functools
import inspect
import sys
from collections.abc import Awaitable, Callable, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from assay.core.errors import UsageError
from assay.core.log import logger
from assay.core.prompt import Prompt
from assay.core.task import Outcome, Strategy, Task
from assay.memory import lessons
from assay.parts import attempts, loop, poll, synthesis
from assay.strategies.adversarial import adversarial
from assay.strategies.agentic import agentic
from assay.strategies.auto import auto
from assay.strategies.best_of import best_of
from assay.strategies.dialectic import dialectic
from assay.strategies.ensemble import ensemble
from assay.strategies.panel import review, student, working
from assay.strategies.panel.panel import panel
from assay.strategies.reflection import reflection
from assay.strategies.repair import repair
from assay.strategies.self_refine import self_refine
from assay.strategies.single import single
from assay.strategies.tree import tree
from assay.strategies.vote import vote
from assay.verifiers import judge

CATALOGUE: dict[str, Callable[..., Awaitable[Outcome]]] = {
    "auto": auto,
    "single": single,
    "repair": repair,
    "agentic": agentic,
    "best-of": best_of,
    "vote": vote,
    "self-refine": self_refine,
    "reflection": reflection,
    "adversarial": adversarial,
    "dialectic": dialectic,
    "ensemble": ensemble,
    "tree": tree,
    "panel": panel,
}
_SHARING_PROMPTS = (attempts, judge, lessons, loop, poll, review, student, synthesis, working)


def strategy(name: str, /, **options: Any) -> Callable[[Task], Awaitable[Outcome]]:
    """A strategy from the catalogue, with options that are Python values.

    await solve(question, strategy=strategy("reflection", angles=["legal", "cost, in euros"]))
    """
    if name not in CATALOGUE:
        raise UsageError(f"There is no strategy {name!r}. Choose from {', '.join(CATALOGUE)}.")
    known, checked = options_of(name), {}
    for key, value in options.items():
        if key not in known:
            listed = f"Its options are {', '.join(known)}." if known else "It has none."
            raise UsageError(f"The strategy {name} has no option {key!r}. {listed}")
        try:
            checked[key] = _adapter(name, key).validate_python(value)
        except ValidationError as error:
            raise UsageError(f"{name}:{key}={value} is not valid: {_why(error)}.") from None
    bound = functools.partial(CATALOGUE[name], **checked)
    vars(bound)["__name__"] = name
    return bound


def find_strategy(spec: str | Strategy) -> Strategy:
    """The strategy that `spec` names, with its options checked and bound."""
    if callable(spec):
        return spec
    name, _, listed = (part.strip() for part in str(spec).partition(":"))
    pairs = (option.partition("=") for option in filter(str.strip, listed.split(",")))
    options: dict[str, str] = {}
    for key, equals, value in pairs:
        if not equals and options:
            raise UsageError(f"{key.strip()!r} needs a value. A list is written a|b, not a,b.")
        options[key.strip().replace("-", "_")] = value.strip()
    return strategy(name, **options)


def name_of(chosen: Strategy) -> str:
    return str(getattr(chosen, "__name__", "custom"))


@functools.cache
def options_of(name: str) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(CATALOGUE[name]).parameters.values()
    return {each.name: each for each in parameters if each.kind == each.KEYWORD_ONLY}


def summary_of(name: str) -> dict[str, str]:
    """What a strategy does, adds and costs, from its module's docstring."""
    does, facts, *_ = str(_module_of(name).__doc__).split("\n\n")
    lines = (line.partition(": ") for line in facts.splitlines())
    return {"does": does.partition(": ")[2], **{key.lower(): text for key, _, text in lines}}


def all_prompts() -> dict[str, Prompt]:
    modules = [*map(_module_of, CATALOGUE), *_SHARING_PROMPTS]
    found = (each for module in modules for each in vars(module).values())
    return {each.name: each for each in found if isinstance(each, Prompt)}


def checked_prompts(prompts: Mapping[str, str] | None) -> dict[str, str]:
    """A user's replacements for prompts."""
    if prompts is None:
        return {}
    if not isinstance(prompts, Mapping) or not all(isinstance(t, str) for t in prompts.values()):
        raise UsageError('prompts should map names to text, as in {"vote.ending": "..."}.')
    known = all_prompts()
    for name, text in prompts.items():
        if name not in known:
            near = "".join(f" Is it {each}?" for each in get_close_matches(str(name), known, 1))
            raise UsageError(f"There is no prompt {name!r}.{near} See: assay strategies --prompts")
        if missing := [f"{{{p}}}" for p in known[name].placeholders if f"{{{p}}}" not in text]:
            logger.warning("Your %s leaves out %s.", name, ", ".join(missing))
    return dict(prompts)


@functools.cache
def _adapter(name: str, option: str) -> TypeAdapter[Any]:
    config = ConfigDict(arbitrary_types_allowed=True)
    return TypeAdapter(options_of(name)[option].annotation, config=config)


def _module_of(name: str) -> Any:
    return sys.modules[f"assay.strategies.{name.replace('-', '_').replace('panel', 'panel.panel')}"]


def _why(error: ValidationError) -> str:
    message = error.errors()[0]["msg"]
    protocol = "an object with the methods choose_parent(trials) and choose_model(trials, models)"
    return message.replace("an instance of SearchPolicy", protocol)
