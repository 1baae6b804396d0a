"""The typed values that a short answer is read as. Equal values are the same answer."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

Sort = Literal["number", "formula", "choice", "yes_no", "date", "code", "words"]
Qualifier = Literal["either", "not", "withdrawn", "between", "<", "<=", ">", ">="]


@dataclass(frozen=True)
class Number:
    """An exact amount, with its `unit` of measure and the `nouns` for what is counted."""

    amount: Fraction
    unit: str = ""
    nouns: frozenset[str] = frozenset()
    direction: int = 0  # -1 for a loss or a fall, 1 for a gain
    places: int = 0  # the decimal places written, to which it may have been rounded


@dataclass(frozen=True)
class Formula:
    """An expression, an equation or an inequality, in LaTeX."""

    latex: str
    unit: str = ""


@dataclass(frozen=True)
class Assigned:
    """A value with what it is the value of: the `x` of "x = 5", or the sum in "2 + 3 = 5"."""

    name: str
    value: "Value"
    equation: Formula | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Items:
    """A tuple, interval, set or list. `brackets` is the pair around it, "union", or empty."""

    values: tuple["Value", ...]
    brackets: str = ""


@dataclass(frozen=True)
class Choice:
    """The letters of the options chosen. `option` is the value that a single one stands for."""

    letters: frozenset[str]
    option: "Value | None" = field(default=None, compare=False)


@dataclass(frozen=True)
class YesNo:
    """Yes or true, no or false."""

    yes: bool


@dataclass(frozen=True)
class Moment:
    """A date or a time: each way to read it, as year, month, day and second of the day."""

    readings: tuple[tuple[int | None, ...], ...]


@dataclass(frozen=True)
class Code:
    """Text in which every token counts, and its case too."""

    tokens: tuple[str, ...]


@dataclass(frozen=True)
class Words:
    """Free text in a normal form. `parts` are its items, if it can be read as a list."""

    text: str
    parts: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Absent:
    """A claim that there is no such thing, or that the question cannot be answered."""

    why: Literal["none", "unanswerable"]


@dataclass(frozen=True)
class Qualified:
    """Values that are mentioned, but not given as the answer."""

    how: Qualifier
    values: tuple["Value", ...]


@dataclass(frozen=True)
class Unread:
    """A reply whose answer cannot be picked out. It is the same only as its own copy."""

    text: str


Plain = Number | Formula | Choice | YesNo | Moment | Code | Words | Absent
Value = Plain | Assigned | Items | Qualified | Unread


@dataclass(frozen=True)
class Picked:
    """A value, and the text that it was read from.

    It is `picked` if it was drawn from a sentence, and so may be only a step in the working.
    """

    value: Value
    text: str
    picked: bool = False


_SORTS: dict[type, Sort] = {
    Number: "number",
    Formula: "formula",
    Choice: "choice",
    YesNo: "yes_no",
    Moment: "date",
    Code: "code",
}


def unnamed(value: Value) -> Value:
    return value.value if isinstance(value, Assigned) else value


def sort_of_value(value: Value | None) -> Sort:
    if isinstance(value, Assigned):
        return sort_of_value(value.value)
    if isinstance(value, Items | Qualified):
        first = sort_of_value(value.values[0])
        return "formula" if first == "number" and isinstance(value, Items) else first
    return _SORTS.get(type(value), "words")
