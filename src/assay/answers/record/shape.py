"""What a JSON Schema says about one place in a record, and the paths that name such places."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from assay.core.errors import UsageError

Names = tuple[str, ...]  # the way to a field, leaving out positions in lists
WHOLE = "$"  # the path of a record that is not an object
_TYPES: dict[type, set[str]] = {
    dict: {"object"},
    list: {"array"},
    str: {"string"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"integer", "number"},
    type(None): {"null"},
}


@dataclass(frozen=True, eq=False)
class Shape:
    """A place in a record. `schemas` are all the parts of the `root` schema that may apply there.

    `names` lead to it, and `left_out` are the fields of free text.
    """

    root: Mapping[str, Any]
    schemas: tuple[Mapping[str, Any], ...]
    left_out: frozenset[Names] = frozenset()
    names: Names = ()
    _below: dict[str | None, "Shape"] = field(default_factory=dict)

    @classmethod
    def of(cls, schema: Mapping[str, Any], free_text: tuple[str, ...] = ()) -> "Shape":
        whole = cls(schema, tuple(_spread(schema, [schema])))
        return cls(schema, whole.schemas, frozenset(map(whole.find, free_text)))

    @cached_property
    def declared(self) -> list[str]:
        return list({name: 0 for each in self.schemas for name in each.get("properties", ())})

    @cached_property
    def default(self) -> Any:
        """None too if the alternatives have different ones."""
        first, *others = [each["default"] for each in self.schemas if "default" in each] or [None]
        return first if all(each == first for each in others) else None

    @cached_property
    def is_a_number(self) -> bool:
        """Pydantic describes a Decimal as a number or a text."""
        return any(each.get("type") in ("number", "integer") for each in self.schemas)

    @property
    def is_patterned(self) -> bool:
        return any("pattern" in each for each in self.schemas)

    @cached_property
    def is_a_moment(self) -> bool:
        return any(each.get("format") == "date-time" for each in self.schemas)

    @cached_property
    def choices(self) -> list[Any] | None:
        """Its values, if they are all listed."""
        typed = [each for each in self.schemas if each.keys() & {"type", "enum", "const"}]
        listed = [each.get("enum", [each.get("const")]) for each in typed]
        is_closed = all(it.keys() & {"enum", "const"} or it["type"] == "null" for it in typed)
        return [it for each in listed for it in each] if typed and is_closed else None

    @property
    def is_free_text(self) -> bool:
        return self.names in self.left_out

    @property
    def is_a_list(self) -> bool:
        return self.takes([]) and not self.takes({})

    @property
    def is_unordered(self) -> bool:
        return any(each.get("uniqueItems") for each in self.schemas)

    @property
    def is_positional(self) -> bool:
        return any("prefixItems" in each for each in self.schemas)

    @property
    def has_fixed_fields(self) -> bool:
        extra = ("additionalProperties", "patternProperties")
        return bool(self.declared) and not any(
            it.get(word) for it in self.schemas for word in extra
        )

    def takes(self, value: Any) -> bool:
        """Whether a value is of a JSON type that can be here."""
        listed = (each.get("type", []) for each in self.schemas)
        types = {it for each in listed for it in ([each] if isinstance(each, str) else each)}
        return not types or bool(types & _TYPES[type(value)])

    def child(self, name: str) -> "Shape":
        if name not in self._below:
            parts = [
                each.get("properties", {}).get(name, each.get("additionalProperties"))
                for each in self.schemas
            ]
            self._below[name] = self._at(parts, (*self.names, name))
        return self._below[name]

    def item(self) -> "Shape":
        if None not in self._below:
            parts = [it for e in self.schemas for it in (e.get("items"), *e.get("prefixItems", ()))]
            self._below[None] = self._at(parts, self.names)
        return self._below[None]

    def value_in(self, record: Mapping[str, Any], name: str) -> Any:
        """A field that is missing has its default, or else is null."""
        return record[name] if name in record else self.child(name).default

    def find(self, path: str) -> Names:
        """The field that a user's path names, such as `items.note` or `items[0].note`."""
        place = self
        for name in names_in(path) or [path]:
            for _ in range(3):  # through lists
                if not place.declared and place.item().schemas:
                    place = place.item()
            is_open = not place.declared and place.takes({})
            if name not in place.declared and not is_open:
                choices = f" Choose from {', '.join(place.declared)}." if place.declared else ""
                raise UsageError(f"The schema has no field {path!r}.{choices}")
            place = place.child(name)
        return place.names

    def _at(self, parts: list[Any], names: Names) -> "Shape":
        return Shape(self.root, tuple(_spread(self.root, parts)), self.left_out, names)


def path_to(parent: str, step: str | int) -> str:
    """As in `address.city` and `items[0].price`. A name that would mislead is quoted."""
    if isinstance(step, int):
        return f"{parent}[{step}]"
    if re.search(r"[.\[\]]", step) or step in ("", WHOLE):
        return f"{parent}[{json.dumps(step, ensure_ascii=False)}]"
    return f"{parent}.{step}" if parent else step


def in_any_item(path: str) -> str:
    """`items[].price` for `items[3].price`."""
    return re.sub(r'(\["(?:[^"\\]|\\.)*"\])|\[\d+\]', lambda it: it[1] or "[]", path)


def names_in(path: str) -> Names:
    steps = re.findall(r'\[("(?:[^"\\]|\\.)*")\]|\[[\d*]*\]|([^.\[\]]+)', path.strip())
    return tuple(json.loads(quoted) if quoted else name for quoted, name in steps if quoted or name)


def _spread(root: Mapping[str, Any], parts: list[Any]) -> Iterator[Mapping[str, Any]]:
    """The schemas, and those that they refer to or offer as alternatives."""
    seen: set[int] = set()
    for each in parts:  # which grows
        if isinstance(each, Mapping) and id(each) not in seen:
            seen.add(id(each))
            yield each
            parts += [it for word in ("anyOf", "oneOf", "allOf") for it in each.get(word, ())]
            parts.append(_referred(root, each.get("$ref")))


def _referred(root: Any, reference: Any) -> Any:
    if not isinstance(reference, str) or reference.partition("/")[0] != "#":
        return None
    for step in reference.split("/")[1:]:
        name = unquote(step).replace("~1", "/").replace("~0", "~")
        root = root.get(name) if isinstance(root, Mapping) else None
    return root
