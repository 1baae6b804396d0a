"""Sets of numbers that are written differently, and may yet be the same."""

from fractions import Fraction
from itertools import pairwise

from assay.answers.short.values import Items, Number, Value, unnamed

_BRACKETS = ("()", "[]", "(]", "[)")


def may_be_one_set(first: Items, second: Items) -> bool:
    """As an interval and the whole numbers in it may, or one interval and two that meet."""
    for interval, other in ((first, second), (second, first)):
        if interval.brackets not in _BRACKETS or len(interval.values) != 2:
            continue
        if other.brackets == "union":
            parts = sorted(filter(None, map(_amounts, other.values)))
            return any(before[-1] >= after[0] for before, after in pairwise(parts))
        ends, listed = _amounts(interval), sorted(_amounts(other))
        if other.brackets in ("", "{}") and ends and len(listed) > 2:
            is_a_run = all(after - before == 1 for before, after in pairwise(listed))
            return is_a_run and 0 <= listed[0] - ends[0] <= 1 and 0 <= ends[1] - listed[-1] <= 1
    return False


def _amounts(value: Value) -> list[Fraction]:
    """Empty unless it is a list of nothing but numbers."""
    items = unnamed(value)
    values = items.values if isinstance(items, Items) else ()
    amounts = [each.amount for each in map(unnamed, values) if isinstance(each, Number)]
    return amounts if len(amounts) == len(values) else []
