"""Check a user's JSON Schema, and make its validator. The library is slow to import."""

import json
from typing import Any

import jsonschema
import referencing
import referencing.exceptions
import referencing.jsonschema

from assay.core.errors import UsageError


def validator_for(schema: dict[str, Any]) -> Any:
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
