"""Whether two numbers are the same answer, given their units and how they were rounded."""

import re
from dataclasses import replace
from fractions import Fraction

from assay.answers.base import Same
from assay.answers.short.cues import LOSS
from assay.answers.short.numerals import SCALES
from assay.answers.short.question import Asked
from assay.answers.short.units import MEASURE_WORD, MONEY, UNIT, ratio, unit_named
from assay.answers.short.values import Formula, Number, Value

# A decimal with this many significant digits stands for the number that it was rounded from.
SURE_DIGITS = 6

_EITHER_WAY = r"\bnet\b|change|profit|\bor (?:a )?(?:loss|lose|decr|gain|incr)"


def same_number(first: Number, second: Number, asked: Asked, grading: bool) -> Same:
    if first.direction * second.direction < 0:
        return False if first.amount * second.amount > 0 else None
    for one, other in ((first, second), (second, first)):
        if one.direction < 0 < one.amount and not other.direction:
            size = _same_measure(one, other, asked, grading)
            if size is False:
                return _same_measure(replace(one, amount=-one.amount), other, asked, grading)
            # "A loss of 200" is 200 only where the size of a loss was asked for.
            last = replace(asked, stem=asked.stem.rpartition(". ")[2])
            return size if asked.says(LOSS) and not last.says(_EITHER_WAY) else None
    return _same_measure(first, second, asked, grading)


def restates(first: Value, other: Value, text: str, asked: Asked) -> bool:
    """Whether the other, written as `text`, says it again: "1/2 or 50%", "√2, or about 1.41"."""
    is_rounded = bool(re.match("about|approx", text))
    if isinstance(first, Number) and isinstance(other, Number):
        same = same_number(first, other, asked, grading=False)
        return is_rounded if same is None else same
    is_its_decimal = isinstance(first, Formula) and isinstance(other, Number) and is_rounded
    return first == other or is_its_decimal


def as_a_share(number: Number) -> Number:
    """A percentage as a fraction of one. Any other number stays as it is."""
    if number.unit != "%":
        return number
    return Number(number.amount / 100, places=number.places and number.places + 2)


def _same_measure(first: Number, second: Number, asked: Asked, grading: bool) -> Same:
    if not first.unit or second.unit == "%":
        first, second = second, first
    if first.unit == "%" and not second.unit:
        share, figure = _same_amount(as_a_share(first), second), _same_amount(first, second)
        if figure and not asked.says("percent|%|百分"):
            figure = (grading and abs(first.amount) >= 1 and not asked.says("how many")) or None
        return share or figure or (None if None in (share, figure) else False)
    # A bare number is in the unit that the question asks for.
    unit = second.unit or (asked.unit if ratio(first.unit, asked.unit) else first.unit)
    if unit != first.unit:
        return _across_units(first, replace(second, unit=unit))
    same = _same_amount(first, second)
    if same is False:
        return None if _may_be_scaled(first, second, asked) else False
    if not (first.nouns <= second.nouns or second.nouns <= first.nouns):
        return None
    if _is_another_measure(first, second, asked) or _is_another_measure(second, first, asked):
        return None
    may_be_a_version = asked.says("version") or (
        first.nouns and second.nouns and not (asked.maths or grading)
    )
    if may_be_a_version and 0 != first.places != second.places != 0:
        return None  # 3.10 is not 3.1
    if first.unit and not second.unit:
        is_implied = grading or asked.maths or first.unit in (*MONEY, asked.unit)
        counts_something_else = second.nouns and first.unit not in MONEY
        is_another_era = first.unit == "BC" and not asked.says(r"\bBC")
        return same if is_implied and not (counts_something_else or is_another_era) else None
    return same


def _is_another_measure(number: Number, bare: Number, asked: Asked) -> bool:
    """Whether only the first has a unit, and it is not one that the question has in mind."""
    if not number.unit:
        words = [each for each in number.nouns - bare.nouns if each.isascii()]
        wants_a_unit = asked.unit not in ("", *MONEY)  # so any other noun may be another unit
        unasked = (each for each in words if not asked.says(each))
        return any(wants_a_unit or re.fullmatch(MEASURE_WORD, each) for each in unasked)
    if bare.unit or number.unit in (asked.unit, *MONEY):
        return False
    units = {unit_named(each) for each in re.findall(rf"(?<![A-Za-z']){UNIT}", asked.stem)}
    if number.unit in units or re.search("[/23]", number.unit):
        return False
    return asked.says(r"how many \w") or any(ratio(number.unit, each) for each in units)


def _across_units(first: Number, second: Number) -> Same:
    units = {first.unit, second.unit}
    if size := ratio(first.unit, second.unit):
        # Either may have been rounded in its own unit.
        one = _same_amount(Number(first.amount * size), second)
        return one if one is not False else _same_amount(first, Number(second.amount / size))
    # "30 degrees" may be in Celsius, "5 pounds" money, and "60 miles" short for a speed.
    shorter, longer = sorted(units, key=len)
    overlap = longer.startswith(shorter + "/") or units in ({"°", "°C"}, {"°", "°F"}, {"£", "lb"})
    if first.amount == second.amount:
        return None if overlap or re.search("unit|·", shorter + longer) else False
    return False if overlap or units <= MONEY or "%" in units else None


def _same_amount(first: Number, second: Number) -> Same:
    """None if one may be the other, rounded too far to be sure."""
    if first.amount == second.amount:
        return True
    for rounded, exact in ((first, second), (second, first)):
        step = Fraction(1, 10**rounded.places)
        is_finer = exact.places > rounded.places > 1 or (rounded.places and not exact.places)
        if is_finer and exact.amount % step and abs(rounded.amount - exact.amount) <= step / 2:
            digits = len(str(abs(rounded.amount) // step))
            if digits > 1:
                return (digits >= SURE_DIGITS and rounded.places >= 4) or None
    return False


def _may_be_scaled(first: Number, second: Number, asked: Asked) -> bool:
    """As where the question asks for millions."""
    scales = [size for name, size in SCALES.items() if asked.says(f"(?:in|many) {name}")]
    small, large = sorted((first.amount, second.amount), key=abs)
    return _is_grouped(first, second) or any(small * size == large for size in scales)


def _is_grouped(first: Number, second: Number) -> bool:
    """Whether they are equal if a point, as in "1.200", stands between thousands."""
    small, large = sorted((first, second), key=lambda each: abs(each.amount))
    return small.places == 3 and abs(small.amount) >= 1 and small.amount * 1000 == large.amount
