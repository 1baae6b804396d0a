"""A record against its gold record, field by field."""

import re
import unicodedata
from collections.abc import Hashable, Iterator, Set
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from itertools import count
from typing import Any

from assay.answers.base import Same
from assay.answers.names import may_be_one_name, words_in
from assay.answers.record.align import NUMBER, align, meaning
from assay.answers.record.shape import WHOLE, Names, Shape, path_to
from assay.answers.short import ShortAnswer, sort_of

_MISSING = object()
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LONGEST_NAME = 6  # in words; two longer texts may differ and say the same


def graded_fields(record: Any, gold: Any, shape: Shape, labelled: Set[Names]) -> dict[str, Same]:
    """By path. A field that the gold leaves out should be empty, if it is among the `labelled`."""
    return {path or WHOLE: it for path, it in _graded(record, gold, shape, "", labelled)}


def fields_in(gold: Any, shape: Shape) -> Iterator[Names]:
    """All that a gold record names, at any depth."""
    if isinstance(gold, list):
        for each in gold:
            yield from fields_in(each, shape.item())
    elif isinstance(gold, dict):
        for name, value in gold.items():
            yield shape.child(name).names
            yield from fields_in(value, shape.child(name))


def unknown_fields(gold: Any, shape: Shape) -> Iterator[Names]:
    """Those of a gold record that no answer would have."""
    if isinstance(gold, list):
        for each in gold:
            yield from unknown_fields(each, shape.item())
    elif isinstance(gold, dict):
        for name, value in gold.items():
            if shape.has_fixed_fields and name not in shape.declared:
                yield shape.child(name).names
            yield from unknown_fields(value, shape.child(name))


def impossible_values(gold: Any, shape: Shape) -> Iterator[tuple[Names, Any]]:
    """Those of a gold record that no answer could equal, such as "$5" for a number."""
    if isinstance(gold, list | dict) and shape.takes(gold):
        for name, value in gold.items() if isinstance(gold, dict) else enumerate(gold):
            place = shape.child(name) if isinstance(name, str) else shape.item()
            yield from impossible_values(value, place)
    elif gold not in (None, "") and not shape.is_free_text and not _could_be(gold, shape):
        yield shape.names, gold


def _could_be(gold: Any, shape: Shape) -> bool:
    if isinstance(gold, list | dict):
        return False
    tidied = _tidied(gold, shape)
    if shape.choices:
        return any(_tidied(each, shape) == tidied for each in shape.choices)
    as_text = shape.takes("") and not (shape.is_a_number and shape.is_patterned)
    as_number = isinstance(tidied, Decimal | int) and shape.takes(0)
    return as_text or as_number or (tidied in ("true", "false") and shape.takes(True))


def _graded(
    value: Any, gold: Any, shape: Shape, path: str, labelled: Set[Names]
) -> Iterator[tuple[str, Same]]:
    if isinstance(gold, list):
        yield from _graded_list(value, gold, shape, path, labelled)
    elif isinstance(gold, dict):
        is_object = isinstance(value, dict)
        unasked = value if is_object and not shape.has_fixed_fields else ()
        expected = (each for each in shape.declared if shape.child(each).names in labelled)
        names = dict.fromkeys([*gold, *expected, *unasked])
        for name in (each for each in names if not shape.child(each).is_free_text):
            found = shape.value_in(value, name) if is_object else _MISSING
            wanted = shape.value_in(gold, name)
            yield from _graded(found, wanted, shape.child(name), path_to(path, name), labelled)
        if not names:
            yield path, is_object
    else:
        yield path, _same_value(value, gold, shape)


def _graded_list(
    value: Any, gold: list[Any], shape: Shape, path: str, labelled: Set[Names]
) -> Iterator[tuple[str, Same]]:
    """The list itself is right if it has no item too many or too few. Order may not matter."""
    items = value if isinstance(value, list) else []
    slots = align([gold, items], shape, _tidied)
    found = {each[0]: each[1] for each in slots if len(each) == 2}
    # What is left over on both sides is paired in order: it is wrong, or worded differently.
    spare = iter(sorted(set(range(len(items))) - set(found.values())))
    places = [found[at] if at in found else next(spare, -1) for at in range(len(gold))]
    if not isinstance(value, list) or len(items) != len(gold):
        yield path, None if value is None and not gold else False
    else:
        yield path, True if shape.is_unordered or places == sorted(places) else None
    # Items are numbered as the answer has them, like their confidences. Missing ones come last.
    missing = count(len(items))
    for wanted, place in zip(gold, places, strict=True):
        item, at = (_MISSING, next(missing)) if place < 0 else (items[place], place)
        yield from _graded(item, wanted, shape.item(), path_to(path, at), labelled)
    for at in spare:  # every field of an item too many is wrong
        yield from _graded(_MISSING, items[at], shape.item(), path_to(path, at), labelled)


def _same_value(value: Any, gold: Any, shape: Shape) -> Same:
    if value is _MISSING or isinstance(value, dict):
        return False
    if value is None or gold is None or isinstance(value, list):
        both = (value, gold)
        return value is gold or (None if all(each in (None, "", []) for each in both) else False)
    if shape.choices and gold in shape.choices:
        return meaning(value, shape) == meaning(gold, shape)
    if not (isinstance(value, str) and isinstance(gold, str)) or shape.choices:
        return _tidied(value, shape) == _tidied(gold, shape)
    if value.split() == gold.split() or meaning(value, shape) == meaning(gold, shape):
        return True
    if _tidied(value, shape) == _tidied(gold, shape):
        return None if re.search(r"\d", gold) else True  # in a code, case and zeros may matter
    return _same_text(value, gold)


def _same_text(value: str, gold: str) -> Same:
    """Two texts that are not equal. It is False only if they plainly say different things."""
    if _ISO_DATE.match(value) and _ISO_DATE.match(gold):
        with suppress(ValueError):
            one, other = map(datetime.fromisoformat, (value, gold))
            have_times = min(len(value), len(gold)) > len("2000-01-01")
            if bool(one.tzinfo) == bool(other.tzinfo) and (one == other or have_times):
                return one == other
            return None if one.date() == other.date() else False
    if max(len(words_in(value)), len(words_in(gold))) > _LONGEST_NAME:
        return None
    short = ShortAnswer("", "general")
    first, second = (short.read(f"Answer: {each}") for each in (value, gold))
    if first.found == second.found == "value" and sort_of(first) == sort_of(second) == "date":
        return short.plainly_same(first, second)
    return None if may_be_one_name(value, gold) else False


def _tidied(value: Any, shape: Shape) -> Hashable:
    """A spreadsheet may hold a number or a flag as text."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return meaning(value, shape)
    text = " ".join(unicodedata.normalize("NFC", value).split()).casefold()
    return Decimal(text) if NUMBER.fullmatch(text) else text
