"""One interface over Pydantic types and JSON Schema: describe the shape, and read a reply as it."""

import functools
import inspect
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import pydantic

from assay.core.arguments import problems
from assay.core.errors import UsageError
from assay.core.fences import fenced_blocks
from assay.core.loose_json import as_json, bracketed

_MAX_CANDIDATES = 100
_MAX_PROBLEMS = 10
_CACHED_CHARS = 20_000


class Mismatch(Exception):
    """A reply does not fit the schema. The message is written for the model to read."""


class Schema:
    """A Pydantic model, any type that Pydantic can validate, or a JSON Schema dict."""

    def __init__(self, shape: Any) -> None:
        self._adapter: pydantic.TypeAdapter[Any] | None = None
        if isinstance(shape, dict):
            self.json_schema: dict[str, Any] = shape
            self._validator = _validator_for(shape)
            return
        try:
            is_model = inspect.isclass(shape) and issubclass(shape, pydantic.BaseModel)
            self._adapter, self.json_schema = (_model_adapted if is_model else _adapted)(shape)
        except (pydantic.PydanticUserError, SyntaxError, TypeError) as error:
            raise UsageError(
                f"{shape!r} is not a schema. Pass a Pydantic model, a type such as list[int], "
                "or a JSON Schema dict."
            ) from error

    @property
    def has_own_rules(self) -> bool:
        """Whether it validates with functions, which its JSON Schema cannot express."""
        return self._adapter is not None and _calls_a_function(self._adapter.core_schema)

    def parse(self, reply: str) -> tuple[Any, str]:
        """The one value in a reply that fits, and its JSON text. Raises `Mismatch`."""
        first: Mismatch | None = None
        for candidates in self._candidates(reply):
            fitting: dict[str, tuple[Any, str]] = {}
            for text in filter(None, map(as_json, islice(candidates, _MAX_CANDIDATES))):
                try:
                    fitting[json.dumps(json.loads(text))] = self._validate(text), text
                except Mismatch as mismatch:
                    first = first or mismatch
            if len(fitting) > 1:
                raise Mismatch("The reply holds several JSON values. Give exactly one.")
            if fitting:
                return fitting.popitem()[1]
            if first:
                raise first
        raise Mismatch("The reply holds no valid JSON.")

    def _candidates(self, reply: str) -> Iterator[Iterable[str]]:
        """The whole reply, or else its fenced blocks, or else what its prose has in brackets."""
        yield [reply]
        yield [block.code for block in fenced_blocks(reply)]
        yield bracketed(reply)
        if self.json_schema.get("type") == "string":
            yield [json.dumps(reply.strip(), ensure_ascii=False)]

    def _validate(self, text: str) -> Any:
        if self._adapter:
            try:
                return self._adapter.validate_json(text)
            except pydantic.ValidationError as error:
                raise Mismatch("\n".join(problems(error)[:_MAX_PROBLEMS])) from None
        value = json.loads(text)
        try:
            errors = list(islice(self._validator.iter_errors(value), _MAX_PROBLEMS))
        except RecursionError:
            raise Mismatch("The JSON is nested too deeply.") from None
        if errors:
            raise Mismatch("\n".join(f"{error.json_path}: {error.message}" for error in errors))
        return value


def _calls_a_function(part: Any) -> bool:
    """Of a part of a Pydantic core schema. Pydantic's own functions have their JSON Schema."""
    if isinstance(part, dict):
        call = part.get("function")
        own = isinstance(call, dict) and not str(
            getattr(call.get("function"), "__module__", "")
        ).startswith("pydantic")
        return own or any(_calls_a_function(it) for name, it in part.items() if name != "default")
    return isinstance(part, list | tuple) and any(map(_calls_a_function, part))


def _adapted(shape: Any) -> tuple[pydantic.TypeAdapter[Any], dict[str, Any]]:
    adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(shape)
    return adapter, adapter.json_schema()


# Describing a shape takes longer than the rest of a call. Other types can be equal and yet differ.
_model_adapted = functools.lru_cache(256)(_adapted)


def _validator_for(schema: dict[str, Any]) -> Any:
    from assay.core.json_schema import validator_for

    try:
        text = json.dumps(schema)
    except (TypeError, ValueError, RecursionError):
        return validator_for(schema)  # which says what is wrong
    return _validator_of_text(text) if len(text) < _CACHED_CHARS else validator_for(schema)


@functools.lru_cache(256)
def _validator_of_text(text: str) -> Any:
    from assay.core.json_schema import validator_for

    return validator_for(json.loads(text))
