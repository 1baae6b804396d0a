"""The Game of 24: make 24 from four numbers. Any right expression counts."""

import ast
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from functools import partial

from assay.answers.short import stated_answer
from assay.core.fences import parse_python
from assay.data.question import Question
from assay.verifiers import function

ASK = (
    "Make 24 from the numbers {}. Use each exactly once, with + - * / and brackets. "
    "The answer is one expression."
)
_OPERATORS: dict[type, Callable[[Fraction, Fraction], Fraction]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}")
_SPELLINGS = {
    r"\\left|\\right|\\[()\[\],;! ]|[$`]|\*\*(?=\s*\Z)": "",
    r"\\times|\\cdot|[×·]|(?<![a-z])x(?![a-z])": "*",
    r"\\div|÷": "/",
    "[−–]": "-",
    r"[\[{]": "(",
    r"[\]}]": ")",
    r"(?<=[\d)]) ?(?=\()": "*",
}


def puzzle(number: int, numbers: tuple[int, ...]) -> Question:
    check = function(partial(makes_24, numbers), extract=False)
    text = ASK.format(", ".join(map(str, numbers)))
    return Question(text, id=number, kind="logic", hidden_check=check)


def makes_24(numbers: tuple[int, ...], reply: str) -> bool:
    """Reads the marked answer, or else the last line."""
    stated = (stated_answer(reply) or reply.strip().rpartition("\n")[2])[-300:]
    while _FRACTION.search(stated):  # the innermost first
        stated = _FRACTION.sub(r"((\1)/(\2))", stated)
    for spelling, plain in _SPELLINGS.items():
        stated = re.sub(spelling, plain, stated)
    for expression in re.findall(r"[\d(][\d()+*/ -]*[\d)]", stated):
        if sorted(map(int, re.findall(r"\d+", expression))) == sorted(numbers):
            parsed = parse_python(expression)
            return bool(parsed) and isinstance(parsed[0], ast.Expr) and _is_24(parsed[0].value)
    return False


def _is_24(expression: ast.expr) -> bool:
    def value(node: ast.expr) -> Fraction:
        if isinstance(node, ast.BinOp):
            return _OPERATORS[type(node.op)](value(node.left), value(node.right))
        return Fraction(ast.literal_eval(node))

    try:
        return value(expression) == 24
    except (KeyError, ValueError, TypeError, ZeroDivisionError):
        return False
