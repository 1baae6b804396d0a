"""Work out a model's arithmetic exactly, without running any of its code.

It reads the part of Python that is a list of sums: numbers, names, operators and a few functions.
There are no loops, and numbers have a limit, so its time grows only with the text's length.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from assay.core.fences import parse_python

MAX_CHARS = 20_000
MAX_BITS = 4096

Number = Fraction


class NotArithmetic(Exception):
    """The text cannot be worked out. The message says why."""


def _power(base: Number, exponent: Number) -> Number:
    size = max(base.numerator.bit_length(), base.denominator.bit_length())
    if abs(exponent) * size > 2 * MAX_BITS:
        raise OverflowError
    return (
        base**exponent.numerator
        if exponent.denominator == 1
        else Fraction(math.pow(base, exponent))
    )


def _round(number: Number, places: Number = Fraction(0)) -> Number:
    """A half goes up, as at school."""
    scale = _power(Fraction(10), places)
    return (1 if number > 0 else -1) * math.floor(abs(number) * scale + Fraction(1, 2)) / scale


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "ceil": math.ceil,
    "floor": math.floor,
    "int": int,
    "float": Fraction,
    "round": _round,
    "sqrt": math.sqrt,
}
_OF_LISTS: dict[str, Callable[..., Any]] = {"min": min, "max": max, "sum": sum, "len": len}


def calculate(source: str) -> Number:
    """The number that it prints last, or else the value of its last line."""
    if len(source) > MAX_CHARS or not (statements := parse_python(source)):
        raise NotArithmetic("it is not valid Python")
    calculation = _Calculation()
    try:
        for each in statements:
            calculation.do(each)
    except ZeroDivisionError:
        raise NotArithmetic("it divides by zero") from None
    except (OverflowError, RecursionError):
        raise NotArithmetic("it is too large") from None
    except (TypeError, ValueError):
        raise NotArithmetic("it gives a function the wrong arguments") from None
    results: Sequence[Any] = (
        [calculation.last] if calculation.printed is None else calculation.printed
    )
    if len(results) != 1 or not isinstance(results[0], Fraction):
        raise NotArithmetic("its result is not one number")
    return results[0]


def written(number: Number) -> str:
    """Without an exponent, and to ten decimal places at most."""
    places = 10 + max(0, len(str(number.denominator)) - len(str(abs(number.numerator))))
    whole, part = divmod(round(abs(number) * 10**places), 10**places)
    return "-" * (number < 0) + f"{whole}.{part:0{places}}".rstrip("0").rstrip(".")


class _Calculation:
    def __init__(self) -> None:
        self._names: dict[str, Number | list[Number]] = {"pi": Fraction(math.pi)}
        self.printed: list[Number] | None = None
        self.last: Number | list[Number] | None = None

    def do(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign([ast.Name(name)], value):
                self._names[name] = self.last = self._value(value)
            case ast.AugAssign(ast.Name(name) as target, sign, value):
                self._names[name] = self.last = self._value(ast.BinOp(target, sign, value))
            case ast.Expr(ast.Call(ast.Name("print"), shown)):
                self.printed = [self._number(it) for each in shown for it in _values_in(each)]
            case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant(str())):
                pass
            case ast.Expr(value):
                self.last = self._value(value)
            case _:
                raise NotArithmetic(f"line {statement.lineno} is more than arithmetic")

    def _value(self, node: ast.expr) -> Number | list[Number]:
        match node:
            case ast.Constant(int() | float() as number):
                return _bounded(Fraction(repr(number) if isinstance(number, float) else number))
            case ast.Name(name) | ast.Attribute(ast.Name("math"), name):
                if name not in self._names:
                    raise NotArithmetic(f"it uses {name} before giving it a value")
                return self._names[name]
            case ast.List(items) | ast.Tuple(items):
                return [self._number(each) for each in items]
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _bounded(_OPERATORS[type(sign)](self._number(left), self._number(right)))
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return _bounded(_OPERATORS[type(sign)](self._number(operand)))
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("math"), name), given, []):
                if name in _FUNCTIONS:
                    return _bounded(_FUNCTIONS[name](*map(self._number, given)))
                if name in _OF_LISTS:
                    listed = self._value(given[0] if len(given) == 1 else ast.List(given))
                    return _bounded(_OF_LISTS[name](listed))
        raise NotArithmetic(f"line {node.lineno} is more than arithmetic")

    def _number(self, node: ast.expr) -> Number:
        if isinstance(value := self._value(node), list):
            raise NotArithmetic("it uses a list as a number")
        return value


def _values_in(shown: ast.expr) -> list[ast.expr]:
    """What a `print` shows, apart from its words."""
    match shown:
        case ast.JoinedStr(parts):
            return [_as_formatted(each) for each in parts if isinstance(each, ast.FormattedValue)]
        case ast.Constant(str()):
            return []
    return [shown]


def _as_formatted(shown: ast.FormattedValue) -> ast.expr:
    """As in {cost:.2f}."""
    places = shown.format_spec and re.search(r"\.(\d\d?)f", ast.unparse(shown.format_spec))
    if not places:
        return shown.value
    rounded = ast.Call(ast.Name("round"), [shown.value, ast.Constant(int(places[1]))], [])
    return ast.copy_location(rounded, shown)


def _bounded(value: Any) -> Number:
    number = Fraction(value)
    if max(number.numerator.bit_length(), number.denominator.bit_length()) > MAX_BITS:
        raise OverflowError
    return number
