"""Whether two values are the same answer. Both True and False are said only when they are sure."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product

from assay.answers.base import Same
from assay.answers.short.numerals import SCALES
from assay.answers.short.parsing import IN_ORDER
from assay.answers.short.quantities import GAIN, LOSS
from assay.answers.short.question import Asked
from assay.answers.short.units import MONEY, ratio
from assay.answers.short.values import (
    Absent,
    Choice,
    Code,
    Formula,
    Items,
    Moment,
    Named,
    Number,
    Qualified,
    Unread,
    Value,
    Words,
    YesNo,
)
from assay.answers.short.words import normal_form

# A decimal with this many significant digits stands for the number that it was rounded from.
SURE_DIGITS = 6
MAX_ITEMS = 40

# Whether two formulas in LaTeX are equal.
Algebra = Callable[[str, str], Same]

_ANY_ORDER = (
    r"\b(?:all|roots|solutions?|solve|values|factors|divisors|which|list|name|what are|who)\b"
)
_ARITHMETIC = re.compile(r"[-+*/()\d.]+")
_NO_SINGLE_VALUE = re.compile(r"[=<>]|\\(?:[lgn]e|in)(?![a-z])")


@dataclass(frozen=True)
class Comparison:
    """Compares answers to one question. In `grading`, a gold may leave out its unit or % sign."""

    asked: Asked
    grading: bool = False
    algebra: Algebra = lambda first, second: None

    def plainly(self, first: Value, second: Value, grading: bool) -> Same:
        return Comparison(self.asked, grading).same(first, second)

    def same(self, first: Value, second: Value) -> Same:
        if first == second:
            return True
        if isinstance(first, Unread) or isinstance(second, Unread):
            return None
        # Each rule names the sort that comes earlier here first.
        order = [
            Qualified,
            Choice,
            Named,
            Items,
            Absent,
            Moment,
            Formula,
            Number,
            YesNo,
            Code,
            Words,
        ]
        first, second = sorted((first, second), key=lambda each: order.index(type(each)))
        match first, second:
            case Qualified() as qualified, _:
                return self._qualified(qualified, second)
            case Choice(), Choice():
                return False
            case Choice(option=option), _ if option:
                return self.same(option, second)
            case Named() as named, _:
                return self._named(named, second)
            case Items() as one, Items() as other:
                return self._items(one, other)
            case Items() as items, Number() | Formula() | Moment():
                return self._one_of_many(items, second)
            case Absent(), Number(amount=0):
                return None
            case Absent(), Number() | Formula() | Moment():
                return False
            case Moment() as one, Moment() as other:
                return _agreed(
                    _same_moment(*pair) for pair in product(one.readings, other.readings)
                )
            case Moment(readings=[(int() as year, *_), *_]), Number(amount=amount):
                return (
                    (self.asked.says(r"(?:what|which) year") or None) if year == amount else False
                )
            case Formula() as formula, Formula() | Number() as other:
                return self._formulas(formula, other)
            case Number() as one, Number() as other:
                return self._numbers(one, other)
            case (YesNo(), YesNo()) | (Code(), Code()):
                return False
            case Words() as one, Words() as other:
                return self._words(one, other)
        return None

    def _qualified(self, qualified: Qualified, other: Value) -> Same:
        values = qualified.values
        if isinstance(other, Qualified):
            if qualified.how != other.how:
                return False if {qualified.how[0], other.how[0]} == {"<", ">"} else None
            brackets = "{}" if qualified.how == "either" else "()"
            return self._items(Items(values, brackets), Items(other.values, brackets))
        if isinstance(other, Items | Named) and not isinstance(getattr(other, "value", 0), Number):
            # "2 or 3" can name both roots, and "more than 5" an interval.
            are_roots = qualified.how == "either" and self.asked.maths
            return self.same(Items(values), other) if are_roots else None
        results = [self.same(each, other) for each in values]
        if True in results:
            return False
        is_open = qualified.how == "withdrawn" or isinstance(other, Words | YesNo | Absent | Code)
        return None if is_open or any(isinstance(each, Words) for each in values) else False

    def _named(self, named: Named, other: Value) -> Same:
        if isinstance(other, Named) and named.name != other.name:
            if not (named.name + other.name).isalpha():  # two sums with one result may differ
                return None if self.same(named.value, other.value) is not False else False
            other = other.equation or other
        if isinstance(other, Formula) and _NO_SINGLE_VALUE.search(other.latex):
            return self.same(named.equation, other) if named.equation else None
        if isinstance(other, Named):
            return self.same(named.value, other.value) if named.name == other.name else None
        return self.same(named.value, other)

    def _one_of_many(self, items: Items, other: Value) -> Same:
        if isinstance(other, Formula) and re.search(r"[<>=|]|\\(?!frac|sqrt|pi)", other.latex):
            return None  # it may be another way to write a set
        if not items.brackets or len(items.values) == 1:
            if all(self.same(each, other) for each in items.values):
                return items.brackets == "{}" or None
            amounts = [str(each.amount) for each in items.values if isinstance(each, Number)]
            written = re.sub(r"\D", "", _latex(other)) if isinstance(other, Number) else None
            if "".join(amounts) == written:  # "3,5" and "100,200" can each be one number or two
                return None
            if len({each.unit for each in items.values if isinstance(each, Number)}) > 1:
                return None
        return False

    def _items(self, first: Items, second: Items) -> Same:
        shapes = {first.brackets, second.brackets}
        one, other = first.values, second.values
        if "union" in shapes and len(shapes) > 1:
            return False if shapes <= {"union", "()", "[]", "(]", "[)"} else None
        if len(one) != len(other):
            is_repeated = len(set(one)) == len(set(other)) and shapes <= {"", "{}"}
            return None if is_repeated else False
        if len(shapes) > 1 and "" not in shapes:
            are_vectors = (len(one) > 2 or "<>" in shapes) and shapes <= {"()", "[]", "<>"}
            return None if are_vectors and self._in_order(one, other) is not False else False
        names = [[each.name for each in side if isinstance(each, Named)] for side in (one, other)]
        labelled = [len(set(each)) == len(one) > 1 for each in names]
        in_order = self._in_order(one, other)
        if not shapes <= {"", "{}", "union"}:
            is_plain = len(shapes) == 1 or len(one) > 2 or [] < max(names) == sorted(max(names))
            return in_order if is_plain or in_order is False else None
        if in_order or len(one) > MAX_ITEMS:
            return in_order or None
        if shapes == {""} and not all(labelled) and self.asked.says(IN_ORDER):
            return in_order
        in_any_order = self._in_any_order(one, other)
        is_a_set = shapes != {""} or self.asked.maths or self.asked.says(_ANY_ORDER) or any(names)
        is_a_set = is_a_set and labelled[0] == labelled[1]
        return in_any_order if is_a_set or in_any_order is False else None

    def _in_order(self, first: tuple[Value, ...], second: tuple[Value, ...]) -> Same:
        results = {self.same(*pair) for pair in zip(first, second, strict=True)}
        return False if False in results else None if None in results else True

    def _in_any_order(self, first: tuple[Value, ...], second: tuple[Value, ...]) -> Same:
        left, unmatched = list(second), []
        for value in first:
            twins = (
                each for each in sorted(left, key=lambda x: x != value) if self.same(value, each)
            )
            if twin := next(twins, None):
                left.remove(twin)
            else:
                unmatched.append(value)
        if any(all(self.same(value, each) is False for each in left) for value in unmatched):
            return False
        if any(all(self.same(value, each) is False for each in unmatched) for value in left):
            return False
        return None if unmatched else True

    def _formulas(self, first: Formula, second: Formula | Number) -> Same:
        one, other = first.latex, _latex(second)
        same = one == other or self.algebra(*sorted((one, other)))
        units = {first.unit, second.unit} - {"", "%"}
        # Outside mathematics a sum can be the answer itself, as in a puzzle.
        are_sums = isinstance(second, Formula) and _ARITHMETIC.fullmatch(one + other)
        if len(units) > 1 or (same and are_sums and not self.asked.maths):
            return None
        return None if same is False and "°" in units and r"\pi" in one + other else same

    def _numbers(self, first: Number, second: Number) -> Same:
        if first.direction * second.direction < 0:
            return False if first.amount * second.amount > 0 else None
        for one, other in ((first, second), (second, first)):
            if one.direction < 0 <= one.amount and not other.direction and one.amount:
                fall = self._measures(replace(one, amount=-one.amount), other)
                size = self._measures(one, other)
                # "A loss of 200" is 200 only where the size of a loss was asked for.
                is_asked = self.asked.says(LOSS) and not self.asked.says(
                    r"net|change|\bor (?:a )?(?:loss|decr|lose)"
                )
                is_asked = is_asked and not (self.asked.says(GAIN) and self.asked.says("profit"))
                return fall if size is False else (size if is_asked else None)
        return self._measures(first, second)

    def _measures(self, first: Number, second: Number) -> Same:
        if not first.unit:
            first, second = second, first
        if first.unit == "%" and second.unit != "%":
            if second.unit:
                return False
            share = _amounts(
                replace(first, amount=first.amount / 100, places=first.places and first.places + 2),
                second,
            )
            figure = _amounts(first, second)
            if figure and not self.asked.says("percent|%|百分"):
                figure = (self.grading and abs(first.amount) >= 1) or None
            return share or figure or _agreed([share, figure])
        unit = second.unit or (
            self.asked.unit if ratio(first.unit, self.asked.unit) else first.unit
        )
        if unit != first.unit:
            if size := ratio(first.unit, unit):
                return _amounts(Number(first.amount * size), second) and True
            if second.unit == "%":
                return False
            related = (
                first.unit.startswith(unit)
                or unit.startswith(first.unit)
                or "lb" in (unit, first.unit)
            )
            vague = related and bool({first.unit, unit} & {"°", "lb"} or "/" in first.unit + unit)
            if first.amount == second.amount:
                return None if vague else False
            return False if vague or {first.unit, unit} <= MONEY else None
        same = _amounts(first, second)
        if same is False:
            return None if self._may_be_scaled(first, second) else False
        if not (first.nouns <= second.nouns or second.nouns <= first.nouns):
            return None
        if first.unit and not second.unit:
            is_implied = self.grading or self.asked.maths or first.unit in (*MONEY, self.asked.unit)
            is_other = (
                second.nouns
                and first.unit not in MONEY
                or (first.unit == "BC" and not self.asked.says(r"\bBC"))
            )
            return same if is_implied and not is_other else None
        return same

    def _may_be_scaled(self, first: Number, second: Number) -> bool:
        """As where the question asks for millions, or "1.200" has a point between thousands."""
        for one, other in ((first, second), (second, first)):
            scales = [
                size for name, size in SCALES.items() if self.asked.says(f"(?:in|many) {name}")
            ]
            if other.amount in [
                one.amount * size
                for size in scales + [1000] * (one.places == 3 and abs(one.amount) >= 1)
            ]:
                return True
        return False

    def _words(self, first: Words, second: Words) -> Same:
        one, other = first.text.casefold(), second.text.casefold()
        if one == other:  # case was kept because it can matter, as in Co and CO
            is_a_symbol = len(one) <= 4 and (first.text.islower() or second.text.islower())
            return (is_a_symbol and not self.asked.says("print|output|case")) or None
        if one.rstrip("+#-") == other.rstrip("+#-"):
            return False
        if first.parts and sorted(first.parts) == sorted(second.parts):
            if first.parts == second.parts or self.asked.says(IN_ORDER):
                return first.parts == second.parts
            return self.asked.says(_ANY_ORDER) or None
        if sorted(one.split()) == sorted(other.split()) and self.asked.says(r"\bsort|alphabetical"):
            return False
        return False if _are_alternatives(one, other, self.asked) else None


def _agreed(results: Iterable[Same]) -> Same:
    found = set(results)
    return found.pop() if len(found) == 1 else None


def _same_moment(first: tuple[int | None, ...], second: tuple[int | None, ...]) -> Same:
    if any(None not in pair and pair[0] != pair[1] for pair in zip(first, second, strict=True)):
        return False
    return first == second or None


def _amounts(first: Number, second: Number) -> Same:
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


def _latex(value: Formula | Number) -> str:
    if isinstance(value, Formula):
        return value.latex
    amount, places = value.amount, value.places
    if value.unit == "%":
        amount, places = amount / 100, places and places + 2
    if places:
        whole, part = divmod(int(abs(amount) * 10**places), 10**places)
        return f"{'-' * (amount < 0)}{whole}.{part:0{places}}"
    return str(amount)


def _are_alternatives(first: str, second: str, asked: Asked) -> bool:
    """Whether the question offers both, as in "Is it red, green or blue?"."""
    text = re.sub(r"\n\s*(?:[-*•]|\d+[.)]) ", " | ", asked.text[-4000:])
    for sentence in re.split(r"[.?!]\s|\n", text):
        if not re.search(
            r" or |\||:.*[,/]|(?i:one of|choose from|options|labels|categories)", sentence
        ):
            continue
        parts = [normal_form(each.strip()) for each in re.split(r",? or |[,/|:;()\[\]]", sentence)]
        places = [
            {
                at
                for at, part in enumerate(parts)
                if f" {part}".endswith(f" {name}")
                or part.startswith(f"{name} ")
                and at == len(parts) - 1
            }
            for name in (first, second)
        ]
        if all(places) and not places[0] & places[1]:
            return True
    return False
