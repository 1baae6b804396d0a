"""One interface over Pydantic types and JSON Schema: describe the shape, and read a reply as it."""

import functools
import inspect
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import pydantic

from assay.core.aliases import Aliases
from assay.core.arguments import problems
from assay.core.errors import UsageError
from assay.core.escapes import Unclear, quoted
from assay.core.fences import fenced_blocks
from assay.core.loose_json import as_json, bracketed, mended, spans
from assay.core.losses import is_echo, losses
from assay.core.time_limit import OutOfTime, in_time

_MAX_CANDIDATES = 100
_MAX_PROBLEMS = 10
_CACHED_CHARS = 20_000
_TOO_DEEP = "The JSON is nested too deeply."
_SEVERAL = "The reply holds several JSON values. Give exactly one."
_TOO_SLOW = (
    "Matching the schema's patterns against the reply took too long, so it does not count as "
    "valid. A pattern with a repeat inside a repeat, such as (a+)+, can cause that."
)
_PATTERN = re.compile('"pattern(?:Properties)?":')
_EXAMPLE = re.compile(r"(?i)\b(?:example|sample|template|for instance|e\.g|such as|looks? like)\b")


class Mismatch(Exception):
    """A reply does not fit the schema. The message is written for the model to read."""


class Schema:
    """A Pydantic model, any type that Pydantic can validate, or a JSON Schema dict."""

    def __init__(self, shape: Any) -> None:
        self._adapter: pydantic.TypeAdapter[Any] | None = None
        self._is_timed = False  # Pydantic's own patterns take linear time
        if isinstance(shape, dict):
            self.json_schema: dict[str, Any] = shape
            self._validator = _validator_for(shape)
            self._is_timed = bool(_PATTERN.search(json.dumps(shape)))
            return
        try:
            is_model = inspect.isclass(shape) and issubclass(shape, pydantic.BaseModel)
            self._adapter, self.json_schema = (_model_adapted if is_model else _adapted)(shape)
        except (pydantic.PydanticUserError, SyntaxError, TypeError) as error:
            raise UsageError(
                f"{shape!r} is not a schema. Pass a Pydantic model, a type such as list[int], "
                "or a JSON Schema dict."
            ) from error

    @functools.cached_property
    def rules(self) -> tuple[Any, ...]:
        """The user's functions that validate it, which its JSON Schema cannot express."""
        return tuple(_functions_in(self._adapter.core_schema)) if self._adapter else ()

    def parse(self, reply: str) -> tuple[Any, str]:
        """The one value in a reply that fits, and its JSON text. Raises `Mismatch`.

        That text parses to itself, and the same reply always has the same result.
        """
        try:
            if not self._is_timed:
                return self._parse(reply)
            shape = _SchemaText(json.dumps(self.json_schema))
            text = in_time(len(reply), _fitting_text, shape, str(reply))
            return json.loads(text), text
        except OutOfTime:
            raise Mismatch(_TOO_SLOW) from None
        except RecursionError:
            raise Mismatch(_TOO_DEEP) from None

    def _parse(self, reply: str) -> tuple[Any, str]:
        try:
            if whole := mended(reply):
                return self._read(whole), whole
            for candidates in self._candidates(reply):
                if found := self._only_fit(candidates):
                    self._check_rivals(reply, found[1])
                    return found
        except Unclear as unclear:
            raise Mismatch(str(unclear)) from None
        except RecursionError:
            raise Mismatch(_TOO_DEEP) from None
        if self.json_schema.get("type") == "string" and (text := as_json(quoted(reply.strip()))):
            return self._read(text), text
        raise Mismatch("The reply holds no valid JSON.")

    def _candidates(self, reply: str) -> Iterator[Iterable[str]]:
        """The reply's fenced blocks, or else what its prose has in brackets."""
        yield [block.code for block in fenced_blocks(reply)]
        yield bracketed(reply)

    def _only_fit(self, candidates: Iterable[str]) -> tuple[Any, str] | None:
        """None if no candidate is JSON."""
        fitting: dict[str, tuple[Any, str]] = {}
        mismatches: list[Mismatch] = []
        for text in filter(None, map(mended, islice(candidates, _MAX_CANDIDATES))):
            try:
                fitting[_canonical(text)] = self._read(text), text
            except Mismatch as mismatch:
                mismatches.append(mismatch)
        if len(fitting) > 1:
            raise Mismatch(_SEVERAL)
        if mismatches and not fitting:
            raise mismatches[0]
        return fitting.popitem()[1] if fitting else None

    def _check_rivals(self, reply: str, text: str) -> None:
        """Refuse a value that may be only an example, a draft, or a part of the answer."""
        value, canonical = json.loads(text), _canonical(text)
        alike = _alike(value)
        found = [span for span in spans(reply) if alike.match(span.text)]
        if len(found) > _MAX_CANDIDATES:
            raise Mismatch(_SEVERAL)
        read = [(span, mended(span.text)) for span in found]
        own = [span.start for span, other in read if other and _canonical(other) == canonical]
        own = own or [at for at in [reply.rfind(text)] if at >= 0]
        lead = reply[: own[-1]][-200:].rstrip().removesuffix("json").rstrip("`\n ") if own else ""
        is_example = bool(_EXAMPLE.search(lead.rpartition("\n")[2].rpartition(". ")[2]))
        for span, other in read:
            if other and (
                _canonical(other) in canonical or is_echo(json.loads(other), self.json_schema)
            ):
                continue
            if isinstance(value, list) and span.whole and not is_example and span.text[1].isdigit():
                continue  # prose often has numbers in brackets that are no answer, such as a range
            fault = self._fault(other) if other else "One is cut short, or is not valid JSON."
            if not fault:
                raise Mismatch(_SEVERAL)
            if is_example or not own or span.start > own[-1] or not span.whole:
                raise Mismatch(f"{_SEVERAL}\n{fault}")

    def _fault(self, text: str) -> Mismatch | None:
        try:
            self._read(text)
        except Mismatch as mismatch:
            return mismatch
        return None

    def _read(self, text: str) -> Any:
        value = self._validate(text)
        aliases = Aliases(self._adapter, text) if self._adapter else None
        if lost := list(islice(losses(text, self.json_schema, aliases), _MAX_PROBLEMS)):
            raise Mismatch("\n".join(lost))
        return value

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
            raise Mismatch(_TOO_DEEP) from None
        if errors:
            raise Mismatch("\n".join(f"{error.json_path}: {error.message}" for error in errors))
        return value


class _SchemaText(str):
    """A JSON Schema that reaches another process as a `Schema`, before the clock starts there."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _schema_of_text, (str(self),)


def _fitting_text(shape: Schema, reply: str) -> str:
    return shape._parse(reply)[1]


@functools.lru_cache(32)
def _schema_of_text(shape: str) -> Schema:
    return Schema(json.loads(shape))


def _functions_in(part: Any) -> Iterator[Any]:
    """Of a part of a Pydantic core schema, leaving out Pydantic's own."""
    if isinstance(part, dict):
        call = part.get("function")
        function = call.get("function") if isinstance(call, dict) else None
        if callable(function) and not str(getattr(function, "__module__", "")).startswith(
            "pydantic"
        ):
            yield function
        part = [each for name, each in part.items() if name != "default"]
    for each in part if isinstance(part, list | tuple) else ():
        yield from _functions_in(each)


def _canonical(text: str) -> str:
    return json.dumps(json.loads(text))


def _alike(value: Any) -> re.Pattern[str]:
    """What another try at the same value would begin with."""
    if isinstance(value, list):
        return re.compile(r"""\[\s*+(?:["'{\[]|[-\d.,\s]++(?:\]|\Z))""")
    return re.compile(
        r"""[\[\s]*+\{\s*+(?:["']|\w++\s*+:)""" if isinstance(value, dict) else "(?!)"
    )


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
