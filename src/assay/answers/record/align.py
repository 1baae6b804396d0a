"""Which items of several lists are the same item, though one is missing or partly different."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from assay.answers.record.shape import Shape

# Where one item is in each list that has it, by the number of the list.
Slot = dict[int, int]

LEAST_LIKENESS = 0.5
_REACH = 25  # an item that has no equal is set beside this many others on either side


def essence(value: Any, shape: Shape, leaf: Callable[[Any], Any] = lambda it: it) -> Hashable:
    """It is equal for values that are the same, but for free text, defaults and a set's order."""
    if isinstance(value, dict):
        return ("object", frozenset(_fields(value, shape, leaf)))
    if isinstance(value, list):
        items = [essence(each, shape.item(), leaf) for each in value]
        return ("set", frozenset(items)) if shape.is_unordered else ("list", *items)
    return ("flag", value) if isinstance(value, bool) else ("value", leaf(value))


def align(
    lists: Sequence[list[Any]], shape: Shape, leaf: Callable[[Any], Any] = lambda it: it
) -> list[Slot]:
    """Equal items go together, then objects that are alike, then rivals for one position."""
    if shape.is_positional:
        places = range(max(map(len, lists)))
        return [{n: at for n, each in enumerate(lists) if at < len(each)} for at in places]
    items = [[essence(it, shape.item(), leaf) for it in each] for each in lists]
    slots: list[Slot] = []
    for number in range(len(lists)):
        _join(slots, items, number)
    in_step = len(set(map(len, lists))) == 1 and not shape.is_unordered
    of_objects = all(isinstance(it, dict) for each in lists for it in each)
    return _with_rivals(slots, len(lists)) if in_step or of_objects else slots


def _fields(record: dict[str, Any], shape: Shape, leaf: Callable[[Any], Any]) -> list[Any]:
    return [
        (name, essence(value, shape.child(name), leaf))
        for name in dict.fromkeys([*shape.declared, *record])
        if (value := shape.value_in(record, name)) is not None
        and not shape.child(name).is_free_text
    ]


def _join(slots: list[Slot], items: list[list[Any]], number: int) -> None:
    """Put the items of one list in the slots of the lists before it, or in new ones."""
    holding: dict[Hashable, list[Slot]] = defaultdict(list)
    for slot in reversed(slots):
        for each in {items[n][at] for n, at in slot.items()}:
            holding[each].append(slot)
    own, left = items[number], []
    for at, item in enumerate(own):
        while holding[item] and number in holding[item][-1]:
            holding[item].pop()
        if holding[item]:
            holding[item].pop()[number] = at
        else:
            left.append(at)
    free = [each for each in slots if number not in each]
    pairs = sorted(
        (-likeness, abs(at - _position(slot)), at, place)
        for rank, at in enumerate(left)
        for place in range(len(free))[max(rank - _REACH, 0) : rank + _REACH]
        for slot in [free[place]]
        for likeness in [max(_likeness(own[at], items[n][it]) for n, it in slot.items())]
        if likeness >= LEAST_LIKENESS
    )
    unplaced = dict.fromkeys(left)
    for *_, at, place in pairs:
        if at in unplaced and number not in free[place]:
            free[place][number] = at
            del unplaced[at]
    slots += ({number: at} for at in unplaced)


def _with_rivals(slots: list[Slot], lists: int) -> list[Slot]:
    """Items that few lists have, each at one position, are different readings of one item."""
    kept: list[Slot] = []
    rivals: dict[int, Slot] = {}
    for slot in slots:
        few = 2 * len(slot) <= lists and len(set(slot.values())) == 1
        if few and _position(slot) in rivals:
            rivals[_position(slot)] |= slot
            continue
        kept.append(slot)
        if few:
            rivals[_position(slot)] = slot
    return kept


def _position(slot: Slot) -> int:
    return next(iter(slot.values()))


def _likeness(first: Any, second: Any) -> float:
    """Of two objects' essences: the share of their fields that are equal."""
    if not first[0] == second[0] == "object":
        return 0
    return len(first[1] & second[1]) / max(len(first[1]), len(second[1]), 1)
