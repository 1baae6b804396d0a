"""The keys that a Pydantic type reads although its JSON Schema does not show them."""

import json
from collections.abc import Collection, Iterator
from typing import Any

import pydantic

_MAX_TRIALS = 20
_NOT_SCHEMAS = ("default", "metadata", "serialization")


class Aliases:
    """Says of the keys in one valid JSON text whether a type reads them."""

    def __init__(self, adapter: pydantic.TypeAdapter[Any], text: str) -> None:
        self._adapter, self._text = adapter, text
        self._spellings: list[set[str]] | None = None
        self._rewrites = False
        self._tried: dict[str, bool] = {}

    def reads(self, key: str, fields: Collection[str]) -> bool:
        """Whether `key` is read in an object whose schema shows these fields."""
        if self._spellings is None:
            self._spellings = list(self._collect(self._adapter.core_schema, by_name=False))
        if any(key in names and not names.isdisjoint(fields) for names in self._spellings):
            return True
        if self._rewrites and key not in self._tried and len(self._tried) < _MAX_TRIALS:
            self._tried[key] = self._matters(key)
        return self._tried.get(key, False)

    def _collect(self, node: Any, by_name: bool) -> Iterator[set[str]]:
        """The spellings of each field that has an alias."""
        if isinstance(node, list | tuple):
            for each in node:
                yield from self._collect(each, by_name)
        if not isinstance(node, dict):
            return
        if not isinstance(kind := node.get("type"), str):  # a map of names to schemas
            yield from self._collect(list(node.values()), by_name)
            return
        if config := node.get("config"):
            by_name = bool(config.get("validate_by_name") or config.get("populate_by_name"))
        if kind in ("function-before", "function-wrap"):
            inner = node["schema"]["type"]
            self._rewrites |= inner.startswith(("model", "dataclass", "typed-dict", "definition"))
        fields = [] if kind == "dataclass" else node.get("fields", [])  # there, only names
        named = fields.items() if isinstance(fields, dict) else [(f["name"], f) for f in fields]
        for name, each in named:
            if alias := each.get("validation_alias"):
                paths = [[alias]] if isinstance(alias, str) else alias
                paths = paths if isinstance(paths[0], list) else [paths]
                shown_by_name = all(len(path) > 1 for path in paths)
                yield {path[0] for path in paths} | ({name} if by_name or shown_by_name else set())
        yield from self._collect([v for k, v in node.items() if k not in _NOT_SCHEMAS], by_name)

    def _matters(self, key: str) -> bool:
        """Whether the result differs without a key. A validator's code cannot be read otherwise."""
        without = json.loads(
            self._text, object_pairs_hook=lambda pairs: {k: v for k, v in pairs if k != key}
        )
        read = self._adapter.validate_json
        try:
            value = read(self._text)
            # A default such as the time differs each time, and then nothing can be told.
            return bool(value != read(json.dumps(without)) and value == read(self._text))
        except Exception:  # the user's own validator, which needs the key
            return True
