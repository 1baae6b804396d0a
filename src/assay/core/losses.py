"""Find what validation would lose in silence: keys that are no fields, and a number's digits.

A record whose fields all have defaults accepts any object, so a wrapped, misspelled or unrelated
one would come back empty.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from assay.core.aliases import Aliases
from assay.core.loose_json import fits_a_float
from assay.core.time_limit import has_match

_ERROR_KEYS = {"error", "errors", "err", "errormessage", "errormsg", "exception", "refusal"}
_BESIDE_AN_ERROR = {"status", "code", "message", "type", "success", "ok", "detail", "reason"}
_EMPTY: tuple[object, ...] = (None, "", [], {})
_NOT_FINITE = re.compile(r"(?i)\s*[-+]?(?:nan|inf|infinity)\s*")
# Below this, a float keeps six decimal places. What it rounds away is what any float would.
_ROUNDED_BELOW = 1e9
_NAMES_SHOWN = 30


class _Long(str):
    """A number with more digits than a float has, as it was written."""


@dataclass
class _Place:
    """All that a schema says of one place in a value, across its references and alternatives."""

    parts: list[dict[str, Any]] = field(default_factory=list)
    types: set[str] = field(default_factory=set)
    fields: dict[str, list[Any]] = field(default_factory=dict)
    free: bool = False  # an alternative takes any object

    def under(self, key: str) -> list[Any]:
        """The schemas of the value at a key."""
        matched = [
            schema
            for part in self.parts
            for pattern, schema in part.get("patternProperties", {}).items()
            if has_match(pattern, key)
        ]
        others = [each for each in self.said("additionalProperties") if isinstance(each, dict)]
        return [*self.fields.get(key, ()), *matched] or others

    def at(self, index: int) -> list[Any]:
        """The schemas of an item in a list."""
        found = [*self.said("prefixItems"), *self.said("items")]
        fixed = [each[index] for each in found if isinstance(each, list) and index < len(each)]
        return fixed or [each for each in found if isinstance(each, dict)]

    def said(self, keyword: str) -> list[Any]:
        return [part[keyword] for part in self.parts if keyword in part]


def is_echo(value: Any, schema: dict[str, Any]) -> bool:
    """Whether a value is the schema itself, sent back."""
    if not isinstance(value, dict) or not value:
        return False
    fields, given = schema.get("properties"), value.get("properties")
    if not fields or "properties" in fields or not isinstance(given, dict):
        return value == schema
    return given.keys() == fields.keys() and all(
        isinstance(each, dict) and each.keys() & fields[name].keys()
        for name, each in given.items()
        if isinstance(fields[name], dict) and fields[name]
    )


def losses(text: str, schema: dict[str, Any], aliases: Aliases | None = None) -> Iterator[str]:
    """What would be lost of valid JSON, in words for the model.

    `aliases` are given if Pydantic reads the value.
    """
    value = json.loads(text, parse_float=lambda n: float(n) if fits_a_float(n) else _Long(n))
    if is_echo(value, schema):
        yield "That is the schema. Give a value that matches it."
        return
    places: dict[tuple[int, ...], _Place] = {}
    waiting: list[tuple[str, Any, list[Any]]] = [("$", value, [schema])]
    while waiting:
        path, value, schemas = waiting.pop()
        if (ids := tuple(map(id, schemas))) not in places:
            places[ids] = _place(schemas, schema)
        place, short = places[ids], path[-200:]
        if isinstance(value, dict):
            problem = _lost_keys(value, place, aliases)
            if not problem:
                waiting += [(f"{short}.{k}", v, place.under(k)) for k, v in reversed(value.items())]
        elif place.fields and not place.types and not place.said("items") and value is not None:
            problem = f"Give one object, with the keys {_listed(place.fields)}."
        elif isinstance(value, list):
            problem = None
            waiting += [(f"{short}[{i}]", v, place.at(i)) for i, v in enumerate(value)][::-1]
        else:
            problem = _changed_number(value, place.types - {"null"}, converted=bool(aliases))
        if problem:
            yield f"{short}: {problem}"


def _place(schemas: list[Any], root: dict[str, Any]) -> _Place:
    place, seen = _Place(), set()
    waiting = [(each, True) for each in schemas]
    for part, alone in waiting:
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        place.parts.append(part)
        kind = part.get("type", [])
        types = [kind] if isinstance(kind, str) else [t for t in kind if isinstance(t, str)]
        place.types.update(types)
        for name, schema in (fields := part.get("properties", {})).items():
            place.fields.setdefault(name, []).append(schema)
        options = [*part.get("anyOf", ()), *part.get("oneOf", ())]
        options += [_referred(part["$ref"], root)] if "$ref" in part else []
        more = [*part.get("allOf", ()), *part.get("dependentSchemas", {}).values()]
        more += [part[keyword] for keyword in ("then", "else") if keyword in part]
        alone = alone and not fields
        place.free |= alone and "object" in types and not options and not more
        waiting += [(each, alone) for each in options] + [(each, False) for each in more]
    for names in place.said("required") if place.fields else ():
        for name in names if isinstance(names, list) else ():
            place.fields.setdefault(name, [])
    return place


def _referred(reference: str, root: dict[str, Any]) -> Any:
    """What a JSON Pointer leads to. Any other reference is taken to allow anything."""
    found: Any = root
    start, *steps = unquote(reference).split("/")
    try:
        for step in steps:
            key = step.replace("~1", "/").replace("~0", "~")
            found = found[int(key) if isinstance(found, list) else key]
    except (LookupError, ValueError, TypeError):
        start = ""
    return found if start == "#" else {"type": "object"}


def _lost_keys(value: dict[str, Any], place: _Place, aliases: Aliases | None) -> str | None:
    if place.free or not place.fields:
        return None
    extra = [key for key in value if key not in place.fields and not place.under(key)]
    extra = [key for key in extra if not (aliases and aliases.reads(key, place.fields))]
    if not extra:
        return None
    known = value.keys() - set(extra)
    missing = [name for name in place.fields if name not in value]
    filled = {key for key in known if value[key] not in _EMPTY}
    unfilled = place.fields.keys() - filled
    use = f"Use the keys {_listed(place.fields)}."
    for key in extra:
        shown, folded = _listed([key]), _folded(key)
        if _wraps(value[key], place.fields, unfilled):
            return f"The fields must not be inside {shown}. Give them directly. {use}"
        if meant := [name for name in missing if _is_near(folded, _folded(name))]:
            return f"There is no field {shown}. If you mean {_listed(meant[:1])}, spell it so."
        if folded in _ERROR_KEYS and value[key] and filled <= _BESIDE_AN_ERROR:
            return f"There is no field {shown}, and an error is not the record. {use}"
    if known or True in place.said("additionalProperties"):
        return None
    return f"None of the keys {_listed(extra)} is a field. {use}"


def _wraps(inner: Any, fields: dict[str, Any], unfilled: set[str]) -> bool:
    """Whether a value holds, however deep its only child, what the record itself lacks."""
    while isinstance(inner, list | dict) and inner:
        if isinstance(inner, dict):
            if inner.keys() & unfilled and 2 * len(inner.keys() & fields.keys()) > len(inner):
                return True
            inner = list(inner.values())
        inner = inner[0] if len(inner) == 1 else None
    return False


def _folded(key: str) -> str:
    return re.sub(r"[\W_]", "", key).casefold() or key


def _is_near(one: str, other: str) -> bool:
    """Whether two names are the same but for one letter that is added, changed or swapped."""
    if one == other:
        return True
    one, other = sorted((one, other), key=len)
    if len(other) < 4 or len(other) - len(one) > 1 or one[:1] != other[:1]:
        return False
    at = next((i for i, letter in enumerate(one) if letter != other[i]), len(one))
    if other[at].isdigit():
        return False
    if len(one) < len(other):
        return one[at:] == other[at + 1 :]
    swapped = one[at : at + 2] == other[at : at + 2][::-1] and one[at + 2 :] == other[at + 2 :]
    return swapped or (len(one) > 4 and one[at + 1 :] == other[at + 1 :])


def _changed_number(value: Any, types: set[str], converted: bool) -> str | None:
    """`converted` says that the value is turned into the type, and not only checked against it."""
    if isinstance(value, _Long):
        if types <= {"number"} and 0 < abs(float(value)) < _ROUNDED_BELOW:
            return None
    elif not converted or not types or not types <= {"number", "integer"}:
        return None
    elif isinstance(value, bool) or (isinstance(value, str) and _NOT_FINITE.fullmatch(value)):
        return f"{json.dumps(value)} is not a number. Give a finite number."
    elif "integer" in types or not isinstance(value, int) or fits_a_float(str(value)):
        return None
    advice = (
        "Write it as a string."
        if "string" in types or not types
        else "Write all its digits, with no point or exponent."
        if "integer" in types
        else "Round it to 15 significant digits."
    )
    return f"{str(value)[:60]} would lose digits as a floating-point number. {advice}"


def _listed(names: Any) -> str:
    return ", ".join(json.dumps(n[:80], ensure_ascii=False) for n in list(names)[:_NAMES_SHOWN])
