"""One interface over Pydantic types and JSON Schema: describe the shape, and read a reply as it."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import jsonschema
import pydantic
import referencing
import referencing.exceptions
import referencing.jsonschema

from assay.core.arguments import problems
from assay.core.errors import UsageError
from assay.core.fences import fenced_blocks
from assay.core.loose_json import as_json, bracketed

_MAX_CANDIDATES = 100
_MAX_PROBLEMS = 10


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
            self._adapter = pydantic.TypeAdapter(shape)
            self.json_schema = self._adapter.json_schema()
        except (pydantic.PydanticUserError, SyntaxError, TypeError) as error:
            raise UsageError(
                f"{shape!r} is not a schema. Pass a Pydantic model, a type such as list[int], "
                "or a JSON Schema dict."
            ) from error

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


def _validator_for(schema: dict[str, Any]) -> Any:
    # An empty registry: a `$ref` is never fetched from the network.
    registry: referencing.Registry[Any] = referencing.Registry()
    try:
        json.dumps(schema)
        kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        kind.check_schema(schema)
        root = referencing.Resource.from_contents(schema, referencing.jsonschema.DRAFT202012)
        _resolve_references(root, registry.resolver_with_root(root))
    except jsonschema.SchemaError as error:
        raise UsageError(
            f"The JSON Schema is invalid at {error.json_path}: {error.message}"
        ) from None
    except referencing.exceptions.Unresolvable as error:
        raise UsageError(
            f"The JSON Schema refers to {error.ref!r}, which it does not contain. "
            "Define that under $defs."
        ) from None
    except RecursionError:
        raise UsageError("The JSON Schema is nested too deeply.") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise UsageError(f"The JSON Schema is invalid: {error}") from None
    if schema and not schema.keys() & kind.VALIDATORS.keys():
        raise UsageError(
            "The JSON Schema has no keyword that checks anything. It should look like "
            '{"type": "object", "properties": {"name": {"type": "string"}}}.'
        )
    return kind(schema, registry=registry, format_checker=kind.FORMAT_CHECKER)


def _resolve_references(resource: referencing.Resource[Any], resolver: Any) -> None:
    if isinstance(resource.contents, dict) and "$ref" in resource.contents:
        resolver.lookup(resource.contents["$ref"])
    for part in resource.subresources():
        _resolve_references(part, resolver.in_subresource(part))
