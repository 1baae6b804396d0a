"""Strategies by name: `NAME`, `NAME:key=value,key=value`, or `FILE.py:FUNCTION`."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from assay.core.errors import UsageError
from assay.core.functions import FUNCTION, function_in
from assay.core.log import logger
from assay.core.prompt import Prompt
from assay.core.registry import Registry
from assay.core.task import Outcome, Strategy, Task
from assay.memory.lessons import DISTIL
from assay.parts.attempts import FORMAT_PROMPTS, TYPE_PROMPTS
from assay.parts.grounding import SUPPORT
from assay.parts.spec import ChosenStrategy, StrategySpec
from assay.strategies import (
    agentic,
    auto,
    best_of,
    dialectic,
    ensemble,
    nearest,
    reflection,
    repair,
    self_refine,
    single,
    tree,
    vote,
)
from assay.strategies.panel import panel
from assay.verifiers.judge import MATCHES


def _plugged_in(entry: Any) -> StrategySpec:
    if isinstance(entry, StrategySpec):
        return entry
    if not callable(entry):
        raise TypeError("a strategy is an async function of a Task, or a StrategySpec")
    return StrategySpec(entry, does=(inspect.getdoc(entry) or "").partition("\n")[0])


_SHARED = (*FORMAT_PROMPTS, SUPPORT)
_BUILT_IN = {
    "auto": auto.SPEC,
    "single": single.SPEC,
    "repair": repair.SPEC,
    "agentic": agentic.SPEC,
    "best-of": best_of.SPEC,
    "vote": vote.SPEC,
    "self-refine": self_refine.SPEC,
    "reflection": reflection.SPEC,
    "adversarial": reflection.ADVERSARIAL,
    "dialectic": dialectic.SPEC,
    "ensemble": ensemble.SPEC,
    "tree": tree.SPEC,
    "nearest": nearest.SPEC,
    "panel": panel.SPEC,
}
STRATEGIES = Registry("assay.strategies", _BUILT_IN, _plugged_in)
AUTO = ChosenStrategy(auto.SPEC, "auto", text="auto", built_in=True)


def strategy(name: str, /, **options: Any) -> Callable[[Task], Awaitable[Outcome]]:
    """A strategy from the catalogue, with options that are Python values.

    await solve(question, strategy=strategy("reflection", angles=["legal", "cost, in euros"]))
    """
    chosen = _with_options(name, options)
    written = ",".join(
        f"{key}={'|'.join(map(str, value)) if isinstance(value, list | tuple) else value}"
        for key, value in chosen.options.items()
    )
    with suppress(UsageError):  # not every value can be written as text
        if (named := named_strategy(f"{name}:{written}" if written else name)) == chosen:
            return named
    return chosen


def find_strategy(given: str | Strategy | StrategySpec, folder: Path = Path()) -> ChosenStrategy:
    """The strategy that the `strategy` argument means, checked. A file is in `folder`."""
    if isinstance(given, ChosenStrategy):
        return given
    if isinstance(given, StrategySpec):
        return _own(given)
    if callable(given):
        return _own(StrategySpec(given))
    if (found := FUNCTION.fullmatch(str(given))) and not found[3]:
        function = function_in(str(folder / Path(found[1]).expanduser()), found[2])
        return replace(_own(StrategySpec(function)), text=given)
    return named_strategy(str(given))


def known_prompts(everyone: bool = True) -> dict[str, Prompt]:
    """Those that users can replace: of every strategy, or of the built-in ones."""
    specs = STRATEGIES.working() if everyone else STRATEGIES.built_in
    listed = [*_of_strategies(specs.values()), *TYPE_PROMPTS.values(), MATCHES]
    return {each.name: each for each in listed}


def _of_strategies(specs: Iterable[StrategySpec]) -> list[Prompt]:
    return [*_SHARED, DISTIL, *(it for each in specs for it in each.prompts)]


def prompts_of(chosen: ChosenStrategy) -> dict[str, Prompt]:
    """Those that it may use. Any function can call a built-in strategy."""
    shared = _SHARED if chosen.built_in else _of_strategies(STRATEGIES.built_in.values())
    return {each.name: each for each in (*shared, *chosen.spec.prompts)}


def checked_prompts(prompts: Mapping[str, str] | None) -> dict[str, str]:
    """A user's replacements for prompts."""
    if prompts is None:
        return {}
    if not isinstance(prompts, Mapping) or not all(isinstance(t, str) for t in prompts.values()):
        raise UsageError('prompts should map names to text, as in {"vote.ending": "..."}.')
    known = known_prompts(everyone=not prompts.keys() <= known_prompts(everyone=False).keys())
    for name, text in prompts.items():
        if name not in known:
            near = "".join(f" Is it {each}?" for each in get_close_matches(str(name), known, 1))
            raise UsageError(f"There is no prompt {name!r}.{near} See: assay strategies --prompts")
        if missing := [f"{{{p}}}" for p in known[name].placeholders if f"{{{p}}}" not in text]:
            logger.warning("Your %s leaves out %s.", name, ", ".join(missing))
    return dict(prompts)


def _own(spec: StrategySpec) -> ChosenStrategy:
    try:
        inspect.signature(spec.run).bind(None)
    except ValueError:
        pass  # it publishes no signature
    except TypeError as error:
        raise UsageError(f"A strategy is a function of one argument, the task: {error}.") from None
    return ChosenStrategy(spec, str(getattr(spec.run, "__name__", "custom")))


def named_strategy(text: str) -> ChosenStrategy:
    name, _, listed = (part.strip() for part in text.partition(":"))
    pairs = (option.partition("=") for option in filter(str.strip, listed.split(",")))
    options: dict[str, str] = {}
    for key, equals, value in pairs:
        if not equals and options:
            raise UsageError(f"{key.strip()!r} needs a value. A list is written a|b, not a,b.")
        options[key.strip().replace("-", "_")] = value.strip()
    return replace(_with_options(name, options), text=text)


def _with_options(name: str, options: Mapping[str, Any]) -> ChosenStrategy:
    if name not in STRATEGIES:
        other = (
            "Name a function in it as FILE.py:FUNCTION, with no options."
            if str(name).endswith(".py")
            else f"Choose from {', '.join(STRATEGIES)}, or install the plug-in that adds it."
        )
        raise UsageError(f"There is no strategy {name!r}. {other}")
    spec, checked = STRATEGIES[name], {}
    for key, value in options.items():
        if key not in (known := spec._options):
            listed = f"Its options are {', '.join(known)}." if known else "It has none."
            raise UsageError(f"The strategy {name} has no option {key!r}. {listed}")
        try:
            checked[key] = _converted(_adapter(spec, key), value)
        except ValidationError as error:
            raise UsageError(f"{name}:{key}={value} is not valid: {_why(error)}.") from None
    for key, each in spec._options.items():
        if each.default is each.empty and key not in checked:
            raise UsageError(f"The strategy {name} needs an option, as in {name}:{key}=VALUE.")
    return ChosenStrategy(spec, name, checked, built_in=name in STRATEGIES.built_in)


def _converted(adapter: TypeAdapter[Any], value: Any) -> Any:
    """Text for an option that is a list is written a|b."""
    try:
        return adapter.validate_python(value)
    except ValidationError:
        with suppress(ValidationError):
            if isinstance(value, str):
                return adapter.validate_python(value.split("|"))
        raise


@functools.cache
def _adapter(spec: StrategySpec, option: str) -> TypeAdapter[Any]:
    """An option with no annotation has the type of its default."""
    kind, default = spec._options[option].annotation, spec._options[option].default
    if isinstance(kind, str):
        kind = get_type_hints(spec.run, include_extras=True)[option]
    elif kind is inspect.Parameter.empty:
        kind = type(default) if isinstance(default, int | float) else Any
    return TypeAdapter(kind, config=ConfigDict(arbitrary_types_allowed=True))


def _why(error: ValidationError) -> str:
    message = error.errors()[0]["msg"]
    protocol = "an object with the methods choose_parent(trials) and choose_model(trials, models)"
    return message.replace("an instance of SearchPolicy", protocol)
