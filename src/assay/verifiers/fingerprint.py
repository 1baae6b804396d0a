"""Describe a callable so that editing it changes the description, and a new process does not.

The description covers its code, the functions of its module that it calls, and the constants it
reads. Lists, dicts and reassigned variables are left out: they tend to be counters and logs.
"""

import dis
import functools
import inspect
import re
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType
from typing import Any


def fingerprint(value: Any, seen: frozenset[int] = frozenset()) -> Any:
    if value is None or isinstance(value, str | bytes | int | float | PurePath):
        return repr(value)
    if id(value) in seen:
        return None
    part = functools.partial(fingerprint, seen=seen | {id(value)})
    match value:
        case tuple():
            return list(map(part, value))
        case frozenset():
            return sorted(map(part, value), key=repr)
        case re.Pattern():
            return part((value.pattern, value.flags))
        case CodeType():
            return [value.co_code.hex(), value.co_names, part(value.co_consts)]
        case functools.partial():
            return part((value.func, value.args, tuple(value.keywords.items())))
        case MethodType():
            return part((value.__func__, _attributes(value.__self__)))
        case FunctionType():
            defaults = (value.__defaults__, tuple((value.__kwdefaults__ or {}).items()))
            return part((value.__code__, defaults, _reads(value)))
    if not seen and isinstance(call := inspect.getattr_static(value, "__call__"), FunctionType):
        return part((call, _attributes(value)))
    return getattr(value, "__name__", None) if inspect.isroutine(value) else type(value).__name__


def _attributes(instance: object) -> tuple[Any, ...]:
    return tuple(getattr(instance, "__dict__", {}).items())


def _reads(function: FunctionType) -> tuple[Any, ...]:
    try:
        variables = inspect.getclosurevars(function)
    except ValueError:  # a variable of the enclosing function is not assigned yet
        return ()
    assigned = {
        instruction.argval
        for instruction in dis.get_instructions(function)
        if instruction.opname in ("STORE_DEREF", "STORE_GLOBAL")
    }
    return tuple(
        (name, value)
        for name, value in sorted({**variables.globals, **variables.nonlocals}.items())
        if name not in assigned
        and not (isinstance(value, FunctionType) and value.__module__ != function.__module__)
    )
