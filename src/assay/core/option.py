"""Frozen sets of options. A field says once how it is checked, and how a policy pins it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

# "value": a policy stores the value, fills it in, and refuses another.
# "strategy": the same, but only if a stage of the policy runs a whole strategy.
# "apart": `solving/pins.py` has a rule for it. "never": the promise holds for any value.
Pin = Literal["value", "strategy", "apart", "never"]


@dataclass(frozen=True)
class Option:
    """One field. `convert` tidies a given value, and then `check(name, value)` may refuse it."""

    default: Any
    convert: Callable[[Any], Any] | None = None
    check: Callable[[str, Any], None] | None = None
    pin: Pin = "value"

    def accept(self, name: str, value: Any) -> Any:
        if self.convert:
            value = self.convert(value)
        if self.check and not (value is None and self.default is None):
            self.check(name, value)
        return value


def option(default: Any, **rules: Any) -> Any:
    """A dataclass field. `rules` are those of `Option`."""
    metadata = {"option": Option(default, **rules)}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Options:
    """A set of options. Values from users go through `of` or `changed`, which check them."""

    @classmethod
    def of(cls, **given: Any) -> Self:
        return cls().changed(**given)

    def changed(self, **given: Any) -> Self:
        rules = options_in(type(self))
        accepted = {name: rules[name].accept(name, value) for name, value in given.items()}
        return replace(self, **accepted)

    def given(self, kind: type["Options"] | None = None) -> dict[str, Any]:
        """Those that are set, of all or of the base class `kind`. A digest takes only these."""
        return {
            name: value
            for name, each in options_in(kind or type(self)).items()
            if (value := getattr(self, name)) != each.default
        }


_known: dict[type, dict[str, Option]] = {}


def options_in(kind: type) -> dict[str, Option]:
    """A field that was declared without `option` is unchecked, and pinned by its value."""
    if kind not in _known:
        _known[kind] = {f.name: f.metadata.get("option") or Option(f.default) for f in fields(kind)}
    return _known[kind]
