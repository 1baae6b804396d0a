"""Whether two values are the same answer. Both True and False are said only when they are sure."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product

from assay.answers.base import Same
from assay.answers.short.cues import ANY_ORDER, IN_ORDER
from assay.answers.short.formulas import letters_in
from assay.answers.short.intervals import may_be_one_set
from assay.answers.short.measures import as_a_share, same_number
from assay.answers.short.names import same_words
from assay.answers.short.patterns import lazy
from assay.answers.short.question import Asked
from assay.answers.short.values import (
    Absent,
    Assigned,
    Choice,
    Code,
    Formula,
    Items,
    Moment,
    Number,
    Qualified,
    Unread,
    Value,
    Words,
    YesNo,
)

MAX_ITEMS = 40

# Whether two formulas in LaTeX are equal.
Algebra = Callable[[str, str], Same]

# Each rule names the sort that comes earlier here first.
_ORDER = [Qualified, Choice, Assigned, Items, Absent, Moment, Formula, Number, YesNo, Code, Words]
_ARITHMETIC = lazy(r"[-+*/()\d.]+")
_CONDITION = lazy(r"[<>:]|\\(?:[lgn]e|in|mid|mathbb|[lc]?dots)(?![a-z])|\A[a-z]\|")
_NO_SINGLE_VALUE = lazy(r"[=<>]|\\(?:[lgn]e|in)(?![a-z])")


@dataclass(frozen=True)
class ValueComparer:
    """Compares answers to one question. In `grading`, a gold may leave out its unit or % sign."""

    asked: Asked
    grading: bool = False
    algebra: Algebra = lambda first, second: None

    def same(self, first: Value, second: Value) -> Same:
        if first == second:
            return True
        if isinstance(first, Unread) or isinstance(second, Unread):
            return None
        first, second = sorted((first, second), key=lambda each: _ORDER.index(type(each)))
        match first, second:
            case Qualified() as qualified, _:
                return self._qualified(qualified, second)
            case Choice(), Choice():
                return False
            case Choice(option=option), _ if option:
                return self.same(option, second)
            case Choice(letters=letters), Words(text=text):
                return False if {text.upper().rstrip("+#-")} == letters else None  # C and C++
            case Assigned() as named, _:
                return self._named(named, second)
            case Items() as one, Items() as other:
                same = self._items(one, other)
                is_open = _says_more(one) or _says_more(other) or may_be_one_set(one, other)
                return (same or None) if is_open else same
            case Items() as items, Number() | Formula() | Moment():
                return None if _says_more(items) else self._one_of_many(items, second)
            case Absent(), Number(amount=0):
                return None
            case (Absent(), Number() | Formula() | Moment()) | (Items([Number(), *_]), Absent()):
                return False
            case Moment() as one, Moment() as other:
                return _agreed(
                    _same_moment(*pair) for pair in product(one.readings, other.readings)
                )
            case Moment(readings=[(int() as year, *_), *_]), Number(amount=amount):
                return year == amount and (self.asked.says(r"(?:what|which) year") or None)
            case Formula() as formula, Formula() | Number() as other:
                return self._formulas(formula, other)
            case Number() as one, Number() as other:
                return same_number(one, other, self.asked, self.grading)
            case Number(amount=amount), Code(tokens=[token]) if self.asked.says(
                r"\bbase\b|binary|octal"
            ):
                return (self.grading and token.partition("_")[0] == str(amount)) or None
            case (YesNo(), YesNo()) | (Code(), Code()):
                return False
            case Code(tokens=[label]), Words() as other if (
                "_" in label and label in self.asked.text
            ):
                return same_words(Words(label.replace("_", " ").lower()), other, self.asked)
            case Words() as one, Words() as other:
                return same_words(one, other, self.asked)
        return None

    def _qualified(self, qualified: Qualified, other: Value) -> Same:
        values = qualified.values
        if isinstance(other, Qualified):
            if qualified.how != other.how:
                return False if {qualified.how[0], other.how[0]} == {"<", ">"} else None
            brackets = "{}" if qualified.how == "either" else "()"
            return self._items(Items(values, brackets), Items(other.values, brackets))
        if qualified.how == "either" and all(isinstance(each, Formula) for each in values):
            is_restated = self._in_order(values[1:], values[:-1])
            if is_restated is not False:
                return is_restated and self.same(values[0], other)
        if isinstance(other, Items | Assigned) and not isinstance(
            getattr(other, "value", 0), Number
        ):
            # "2 or 3" can name both roots, and "more than 5" an interval.
            are_roots = qualified.how == "either" and self.asked.maths
            are_roots = are_roots and not isinstance(values[0], Assigned)
            return self.same(Items(values), other) if are_roots else None
        results = [self.same(each, other) for each in values]
        if True in results:
            return False
        is_open = qualified.how == "withdrawn" or isinstance(other, Words | YesNo | Absent | Code)
        return None if is_open or any(isinstance(each, Words) for each in values) else False

    def _named(self, named: Assigned, other: Value) -> Same:
        if isinstance(other, Assigned) and named.name != other.name:
            short, long = sorted((named.name, other.name), key=len)
            is_its_function = re.fullmatch(rf"{re.escape(short)}\([a-z]\)", long)  # y and y(t)
            if is_its_function or (short, long) == ("y", "f(x)"):
                return self.same(named.value, other.value)
            if len(named.name + other.name) > 2:  # two sums with one result may differ
                return None if self.same(named.value, other.value) is not False else False
            other = other.equation or other
        if isinstance(other, Formula) and _NO_SINGLE_VALUE.search(other.latex):
            return self.same(named.equation, other) if named.equation else None
        if isinstance(other, Assigned):
            return self.same(named.value, other.value) if named.name == other.name else None
        return self.same(named.value, other)

    def _one_of_many(self, items: Items, other: Value) -> Same:
        if isinstance(other, Formula) and re.search(r"[<>=|,j]|\\(?!frac|sqrt|pi)", other.latex):
            return None  # it may be another way to write a set or a vector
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
            if "<>" in shapes and shapes <= {"()", "[]", "<>"}:
                return self._in_order(one, other)
            same = len(one) > 2 and shapes <= {"()", "[]"} and self._in_order(one, other)
            return None if same and not self.asked.maths else same
        names = [
            [each.name for each in side if isinstance(each, Assigned)] for side in (one, other)
        ]
        # In "x = 2, y = 3" each value has its own place, but x_1 and x_2 are only roots.
        labelled = [len({each.split("_")[0] for each in side}) == len(one) > 1 for side in names]
        in_order = self._in_order(one, other)
        if not shapes <= {"", "{}", "union"}:
            is_plain = len(shapes) == 1 or len(one) > 2 or [] < max(names) == sorted({*max(names)})
            return in_order if is_plain or in_order is False else None
        if in_order or len(one) > MAX_ITEMS:
            return in_order or None
        if shapes == {""} and not all(labelled) and self.asked.says(IN_ORDER):
            return in_order
        in_any_order = self._in_any_order(one, other)
        is_a_set = shapes != {""} or self.asked.maths or self.asked.says(ANY_ORDER) or any(names)
        is_a_set = is_a_set and labelled[0] == labelled[1] and not _has_cases(first)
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
        if isinstance(second, Formula) and ("=" in one) != ("=" in other):
            # "(x + 1)^2 = x^2 + 2x + 1" gives its right side, and "x + 1 = y" may do.
            expression, *sides = "=".join(sorted((one, other), key=lambda x: "=" in x)).split("=")
            results = {self._formulas(Formula(each), Formula(expression)) for each in sides[-9:]}
            return _agreed(results)
        if {one[-2:], other[-2:]} == {"+c", "+C"} and not re.search(
            r"(?<![\\a-z])[ab](?![a-z])", one
        ):
            one, other = one[:-1] + "C", other[:-1] + "C"  # a constant of integration
        same = one == other or self.algebra(*sorted((one, other)))
        units = {first.unit, second.unit} - {"", "%"}
        # Outside mathematics a sum can be the answer itself, as in a puzzle.
        are_sums = isinstance(second, Formula) and _ARITHMETIC.fullmatch(one + other)
        if len(units) > 1 or (same and are_sums and not self.asked.maths):
            return None
        # A unit may be degrees against radians, or the variables that the other has, as in 2πhr.
        is_ambiguous = ("°" in units and r"\pi" in one + other) or (
            units and letters_in(one + other)
        )
        return None if same is False and is_ambiguous else same


def _has_cases(items: Items) -> bool:
    """As "p = 5, q = 2; p = 7, q = 3" has, whose values belong together in pairs."""
    names = [each.name for each in items.values if isinstance(each, Assigned)]
    return 1 < len(set(names)) < len(names)


def _says_more(items: Items) -> bool:
    """Whether a list is more than its values, as "n^2, n > 0" and "1, 2, ..., 9" are."""
    parts = (each.equation if isinstance(each, Assigned) else each for each in items.values)
    has_a_condition = any(_CONDITION.search(getattr(each, "latex", "")) for each in parts)
    return items.brackets in ("", "{}") and (has_a_condition or _has_cases(items))


def _agreed(results: Iterable[Same]) -> Same:
    found = set(results)
    return found.pop() if len(found) == 1 else None


def _same_moment(first: tuple[int | None, ...], second: tuple[int | None, ...]) -> Same:
    if any(None not in pair and pair[0] != pair[1] for pair in zip(first, second, strict=True)):
        return False
    return first == second or None


def _latex(value: Formula | Number) -> str:
    if isinstance(value, Formula):
        return value.latex
    amount, places = as_a_share(value).amount, as_a_share(value).places
    if places:
        whole, part = divmod(int(abs(amount) * 10**places), 10**places)
        return f"{'-' * (amount < 0)}{whole}.{part:0{places}}"
    return str(amount)
