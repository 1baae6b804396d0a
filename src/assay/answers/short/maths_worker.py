"""A program that reads pairs of formulas, a line of JSON each, and says whether they are equal.

`math-verify` is lenient: it drops units, primes and the base of a numeral, ignores case, rounds,
reads 2(3) as 5, and compares an equation by its right side. So it is given one side at a time, in
a spelling that it reads faithfully, and it is believed only where the values do not differ.
"""

import importlib
import json
import random
import re
import resource
import sys
from contextlib import suppress
from dataclasses import replace
from typing import Any

MEMORY_BYTES = 2**30
SURE_DIGITS = 6

_COMMANDS = (
    r"\\(?:frac|sqrt|pi|infty|(?:arc)?(?:sin|cos|tan)h?|cot|sec|csc|log|ln|exp|d?binom|[lr]floor"
    r"|[lr]ceil|alpha|beta|theta|phi|lambda|mu|sigma|omega|rho|tau)(?![a-z])"
)
# Variables that the library does not know, takes for constants, or confuses with small letters.
_RENAMED = re.compile(
    r"(?:\\(?:gamma|delta|epsilon|varphi|eta|psi)(?![a-z])|(?<!\\)[A-Z])(?:_\{\w+\})?"
)
_READABLE = re.compile(rf"(?:{_COMMANDS}|[-+*/^(){{}}\[\]|!A-Za-z\d. ]|(?<![\d}})])_)+")
_RELATION = re.compile(r"(=|<|>|\\[lgn]e(?![a-z]))")
# Where a product is implied that the library would read as a mixed number, a call or one name.
_PRODUCT = re.compile(
    r"(?<=[\d)])(?=\(|\\sqrt|\\d?binom)|(?<=\))(?=\d|\\frac)|(?<=\\pi)(?=\()"
    r"|(?<=(?<![\\a-z])[a-ei-z])(?=\()|(?<=(?<![\\a-z])d)(?=[a-z])"
)
# A logarithm with no base, and 1/2x, can each be read in two ways.
_AMBIGUOUS = re.compile(r"\\log(?!_)|/\d+[a-z\\(]")
_MIRRORED = {">": "<", r"\ge": r"\le"}


def main() -> None:
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    algebra = Algebra()
    algebra.equal("x", "1")  # the parser's first use is slow
    print("ready", flush=True)
    for line in sys.stdin:
        verdict = None
        with suppress(Exception):
            verdict = algebra.equal(*json.loads(line))
        print(json.dumps(verdict), flush=True)


class Algebra:
    """Compares formulas. It raises an error for one that it cannot read."""

    def __init__(self) -> None:
        self.library, self.sympy = map(importlib.import_module, ("math_verify", "sympy"))
        config = self.library.LatexExtractionConfig()
        tidying = replace(config.normalization_config, units=False)
        self.config = replace(config, normalization_config=tidying)

    def equal(self, first: str, second: str) -> bool | None:
        (sign, one), (other_sign, other) = self._relation(first), self._relation(second)
        if sign != other_sign:
            return False
        if sign:
            return self._same_relation(sign, one, other)
        same = self._same_value(one, other)
        for text, rounded, exact in ((first, one, other), (second, other, one)):
            found = (
                re.fullmatch(r"-?\d+\.(\d+)", text) if same is False and exact.is_number else None
            )
            if found and abs(exact - rounded).evalf(30) <= 10 ** -len(found[1]) / 2:
                digits = len(re.sub(r"\D", "", text).lstrip("0"))
                return (digits >= SURE_DIGITS and len(found[1]) >= 4) or None
        is_ambiguous = _AMBIGUOUS.findall(first) != _AMBIGUOUS.findall(second)
        return None if same is False and is_ambiguous else same

    def _relation(self, text: str) -> tuple[str, Any]:
        """The relation's sign and its left side less its right, or no sign and the expression."""
        if len(parts := _RELATION.split(text)) == 1:
            return "", self._parsed(text)
        left, sign, right = parts
        difference = self._parsed(left) - self._parsed(right)
        return (_MIRRORED[sign], -difference) if sign in _MIRRORED else (sign, difference)

    def _parsed(self, text: str) -> Any:
        text = _RENAMED.sub(lambda name: f" v_{{{int.from_bytes(name[0].encode())}}}", text)
        text = re.sub(r"(sin|cos|tan)(?:(\d+)°|\((\d+)°\))", r"\1(\\frac{\2\3\\pi}{180})", text)
        if not _READABLE.fullmatch(text) or re.search(r"!!|\d \d|\.\d*\.", text):
            raise ValueError(text)
        text = re.sub(r"(?<![\d.])(\d*)\.(\d+)", _as_a_fraction, text)
        text = _PRODUCT.sub("*", text)
        [parsed] = self.library.parse(f"$\\boxed{{{text}}}$", [self.config], "no_fallback")
        imaginary = {each: self.sympy.I for each in parsed.free_symbols if each.name == "i"}
        real = {each: self.sympy.Symbol(each.name, real=True) for each in parsed.free_symbols}
        parsed = parsed.xreplace(real | imaginary)
        if parsed.doit().has(self.sympy.zoo, self.sympy.nan):
            raise ValueError(text)
        return self.sympy.real_root(parsed) if r"\sqrt[" in text else parsed

    def _same_value(self, one: Any, other: Any) -> bool | None:
        if one == other:
            return True
        symbols = sorted((one - other).free_symbols, key=str)
        chance = random.Random(0)
        for sign in (1, 1, -1) if symbols else (1,):
            point = {
                each: self.sympy.Rational(sign * chance.randint(20, 400), 97) for each in symbols
            }
            first, second = one.doit().subs(point), other.doit().subs(point)
            roots = (one.atoms(self.sympy.Pow) | other.atoms(self.sympy.Pow)) if sign < 0 else ()
            if sign < 0 and not all(each.subs(point).is_real for each in (first, second, *roots)):
                if len(symbols) == 1 and not (first.is_real or second.is_real):
                    positive = {symbols[0]: self.sympy.Symbol("p", positive=True)}
                    one, other = one.doit().subs(positive), other.doit().subs(positive)
                continue
            if first.is_infinite or second.is_infinite:
                return None if symbols else bool(first == second)
            with suppress(ArithmeticError):  # no digit of the difference is known
                gap = (first - second).evalf(15, maxn=600, strict=True)
                if gap.is_number and gap != 0:
                    return False
        verify = self.library.verify
        return (verify(one, other, 30, 30) and verify(other, one, 30, 30)) or None

    def _same_relation(self, sign: str, one: Any, other: Any) -> bool | None:
        """One must be a multiple of the other, and for an inequality a positive one."""
        if not one.free_symbols or not other.free_symbols:
            return None
        factor = self.sympy.simplify(one / other)
        if factor.is_number and factor.is_finite and not factor.is_zero:
            return bool(sign in ("=", r"\ne") or factor.is_positive)
        if not (one.is_polynomial() and other.is_polynomial()):
            return None
        shared = self.sympy.cancel(self.sympy.sqf_part(one) / self.sympy.sqf_part(other))
        return None if shared.is_number else False


def _as_a_fraction(decimal: re.Match[str]) -> str:
    return f"({int(decimal[1] + decimal[2])}/{10 ** len(decimal[2])})"


if __name__ == "__main__":
    main()
