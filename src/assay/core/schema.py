"""One interface over Pydantic types and JSON Schema: describe the shape, and read a reply as it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import json_repair
import jsonschema
import pydantic
import referencing
import referencing.exceptions
import referencing.jsonschema

from assay.core.arguments import problems
from assay.core.errors import UsageError
from assay.core.fences import fenced_blocks

MAX_REPAIR_CHARS = 100_000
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

    def find(self, reply: str) -> str | None:
        """The JSON text in a reply: bare, fenced or amid prose, with small slips mended."""
        for candidate in self._candidates(reply):
            with suppress(ValueError, RecursionError):
                json.dumps(json.loads(candidate), allow_nan=False, ensure_ascii=False).encode()
                return candidate
        return None

    def parse(self, reply: str) -> tuple[Any, str]:
        """The validated value and its JSON text. Raises `Mismatch`."""
        text = self.find(reply)
        if text is None:
            raise Mismatch("The reply holds no valid JSON.")
        if self._adapter:
            try:
                return self._adapter.validate_json(text), text
            except pydantic.ValidationError as error:
                raise Mismatch("\n".join(problems(error)[:_MAX_PROBLEMS])) from None
        value = json.loads(text)
        try:
            errors = list(islice(self._validator.iter_errors(value), _MAX_PROBLEMS))
        except RecursionError:
            raise Mismatch("The JSON is nested too deeply.") from None
        if errors:
            raise Mismatch("\n".join(f"{error.json_path}: {error.message}" for error in errors))
        return value, text

    def _candidates(self, reply: str) -> Iterator[str]:
        yield reply.strip()
        blocks = [block.code for block in reversed(fenced_blocks(reply))]
        yield from blocks
        expected = str(self.json_schema.get("type"))
        brackets = {"object": ["{}"], "array": ["[]"]}.get(expected, ["{}", "[]"])
        for text in (*blocks[:3], reply):
            spans = [
                (text.find(opener), text.rfind(closer)) for opener, closer in map(tuple, brackets)
            ]
            for start, end in sorted(span for span in spans if 0 <= span[0] < span[1]):
                span = text[start : end + 1]
                yield span
                if len(span) <= MAX_REPAIR_CHARS and _is_closed(span):
                    with suppress(ValueError, RecursionError):
                        yield json_repair.repair_json(span, ensure_ascii=False)


def _is_closed(span: str) -> bool:
    """A value with a bracket left open was cut short, and mending would hide that."""
    bare = re.sub(r'"(?:[^"\\]|\\.)*+"', "", span)
    return bare.count("{") <= bare.count("}") and bare.count("[") <= bare.count("]")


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
    return kind(schema, registry=registry, format_checker=kind.FORMAT_CHECKER)


def _resolve_references(resource: referencing.Resource[Any], resolver: Any) -> None:
    if isinstance(resource.contents, dict) and "$ref" in resource.contents:
        resolver.lookup(resource.contents["$ref"])
    for part in resource.subresources():
        _resolve_references(part, resolver.in_subresource(part))
