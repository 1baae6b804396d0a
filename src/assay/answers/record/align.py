"""Which items of several lists are the same item, though one is missing or partly different."""

import datetime
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from assay.answers.record.shape import Shape

# Where one item is in each list that has it, by the number of the list.
Slot = dict[int, int]
Leaf = Callable[[Any, Shape], Hashable]

LEAST_LIKENESS = 0.5
NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,30})(?:\.\d{1,30})?")


def meaning(value: Any, shape: Shape) -> Hashable:
    """A value as votes compare it. The schema says if a text is a number or a moment."""
    if isinstance(value, bool):
        return ("flag", value)
    if isinstance(value, float):
        return Decimal(repr(value))
    if isinstance(value, str) and shape.is_a_number and NUMBER.fullmatch(value):
        return Decimal(value)
    if isinstance(value, str) and shape.is_a_moment:
        with suppress(ValueError):
            return datetime.datetime.fromisoformat(value)
    return value  # type: ignore[no-any-return]


def essence(value: Any, shape: Shape, leaf: Leaf = meaning) -> Hashable:
    """It is equal for values that are the same, but for free text, defaults and a set's order."""
    if isinstance(value, dict):
        return ("object", frozenset(_fields(value, shape, leaf)))
    if isinstance(value, list):
        items = [essence(each, shape.item(), leaf) for each in value]
        return ("set", frozenset(items)) if shape.is_unordered else ("list", *items)
    return ("value", leaf(value, shape))


def align(lists: Sequence[list[Any]], shape: Shape, leaf: Leaf = meaning) -> list[Slot]:
    """Equal items go together, then objects that are alike, then rivals for one position.

    Two items that any one list has side by side are never taken for the same.
    """
    if shape.is_positional:
        places = range(max(map(len, lists)))
        return [{n: at for n, each in enumerate(lists) if at < len(each)} for at in places]
    items: list[list[Any]] = [[essence(it, shape.item(), leaf) for it in each] for each in lists]
    slots = _with_the_alike(_equal(items), items)
    in_step = len(set(map(len, lists))) == 1 and not shape.is_unordered
    return _with_rivals(slots, len(lists)) if in_step else slots


def _fields(record: dict[str, Any], shape: Shape, leaf: Leaf) -> list[Any]:
    return [
        (name, essence(value, shape.child(name), leaf))
        for name in dict.fromkeys([*shape.declared, *record])
        if (value := shape.value_in(record, name)) is not None
        and not shape.child(name).is_free_text
    ]


def _equal(items: list[list[Any]]) -> list[Slot]:
    """An item that a list has twice takes two slots."""
    slots: dict[Hashable, Slot] = defaultdict(dict)
    for number, each in enumerate(items):
        seen: Counter[Hashable] = Counter()
        for at, item in enumerate(each):
            seen[item] += 1
            slots[item, seen[item]][number] = at
    return list(slots.values())


def _with_the_alike(slots: list[Slot], items: list[list[Any]]) -> list[Slot]:
    """Only fields that tell a list's items apart count: a currency that all have does not."""
    common = {
        field
        for each in items
        for field, times in Counter(it for item in each for it in _fields_of(item)).items()
        if times > 1
    }
    kept: list[tuple[Slot, frozenset[Any]]] = []
    having: dict[Hashable, list[int]] = defaultdict(list)
    for slot in sorted(slots, key=lambda each: -len(each)):
        number, at = next(iter(slot.items()))
        own = _fields_of(items[number][at]) - common
        shared = Counter(index for field in own for index in having[field])
        likeness = {
            index: count / max(len(own), len(kept[index][1]))
            for index, count in sorted(shared.items())
            if kept[index][0].keys().isdisjoint(slot)
        }
        best = max(likeness, key=likeness.__getitem__, default=None)
        if best is not None and likeness[best] >= LEAST_LIKENESS:
            kept[best][0].update(slot)
            continue
        for field in own:
            having[field].append(len(kept))
        kept.append((slot, own))
    return [slot for slot, _ in kept]


def _fields_of(item: Any) -> frozenset[Any]:
    return item[1] if item[0] == "object" else frozenset()


def _with_rivals(slots: list[Slot], lists: int) -> list[Slot]:
    """Items that few lists have, each at one position, are different readings of one item."""
    kept: list[Slot] = []
    rivals: dict[int, Slot] = {}
    for slot in slots:
        position, *others = set(slot.values())
        if 2 * len(slot) > lists or others:
            kept.append(slot)
        elif position in rivals:
            rivals[position] |= slot
        else:
            kept.append(rivals.setdefault(position, slot))
    return kept
