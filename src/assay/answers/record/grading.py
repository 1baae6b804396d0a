"""A record against its gold record, field by field."""

import re
import unicodedata
from collections.abc import Iterator, Set
from decimal import Decimal
from typing import Any

from assay.answers.base import Same
from assay.answers.record.align import align
from assay.answers.record.shape import WHOLE, Names, Shape, path_to
from assay.answers.short import ShortAnswer, sort_of

_MISSING = object()
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,30})(?:\.\d{1,30})?")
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
    for at, (wanted, place) in enumerate(zip(gold, places, strict=True)):
        item = _MISSING if place < 0 else items[place]
        yield from _graded(item, wanted, shape.item(), path_to(path, at), labelled)


def _same_value(value: Any, gold: Any, shape: Shape) -> Same:
    if value is _MISSING or isinstance(value, dict):
        return False
    if value is None or gold is None or isinstance(value, list):
        both = (value, gold)
        return value is gold or (None if all(each in (None, "", []) for each in both) else False)
    if not (isinstance(value, str) and isinstance(gold, str)):
        return bool(_tidied(value) == _tidied(gold))
    if value.split() == gold.split():
        return True
    if _tidied(value) == _tidied(gold):  # in a code or a version, case and zeros may matter
        is_amount = bool(shape.schemas) and shape.takes(0)
        return True if is_amount or not re.search(r"\d", gold) else None
    return False if shape.is_closed else _same_text(value, gold)


def _same_text(value: str, gold: str) -> Same:
    """Two texts that are not equal. It is False only if they plainly say different things."""
    short = ShortAnswer("", "general")
    first, second = (short.read(f"Answer: {each}") for each in (value, gold))
    if first.found == second.found == "value" and sort_of(first) == sort_of(second) == "date":
        return short.plainly_same(first, second)
    one, other = (re.findall(r"[\u4e00-\u9fff]|[^\W_]+", _bare(each)) for each in (value, gold))
    if not one or not other:
        return False
    within = set(one) <= set(other) or set(other) <= set(one) or "".join(one) == "".join(other)
    return None if within or max(len(one), len(other)) > _LONGEST_NAME else False


def _tidied(value: Any) -> Any:
    """A spreadsheet or a Decimal field may hold a number or a flag as text."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return Decimal(str(value))
    if not isinstance(value, str):
        return value
    text = " ".join(unicodedata.normalize("NFC", value).split()).casefold()
    return Decimal(text) if _NUMBER.fullmatch(text) else text


def _bare(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in letters if not unicodedata.combining(each))
