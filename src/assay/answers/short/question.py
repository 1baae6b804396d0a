"""What a question says about how its answers are to be read."""

import re
from dataclasses import dataclass
from fractions import Fraction
from string import ascii_uppercase

from assay.answers.short.markup import plain
from assay.answers.short.numerals import NUMERAL, amount_of
from assay.answers.short.units import UNIT, unit_named
from assay.answers.short.values import Sort

QUESTION_CHARS = 20_000

_ON_A_LINE = re.compile(r"(?m)^[ \t*-]{0,8}[(（]?([A-Za-z])[.):、）：][ *]*")
_IN_A_LINE = re.compile(r"(?:(?<!\S)|(?<=[?。,;？，]))[(（]?([A-Z])[.):、）：] *")
_ASKS_FOR_A_NUMBER = re.compile(
    r"(?i)\bhow (?:many|much|old|far|long|tall|fast)\b|\b(?:what|which) (?:year|percent)|多少"
)
_ASKS_FOR_A_UNIT = re.compile(
    rf"\b(?:[Hh]ow many (?:more |total )?({UNIT})|(?:answer|[Ww]hat|[Hh]ow)\b[^.?]{{0,80}}? in "
    rf"({UNIT})(?=[?,.)]))"
)


@dataclass(frozen=True)
class Asked:
    """The setting in which an answer is read. `wanted` is the sort of value to look for."""

    text: str
    stem: str  # without the options
    options: dict[str, str]
    numbers: frozenset[Fraction | None]
    unit: str
    maths: bool
    wanted: Sort | None = None
    stressed: frozenset[Fraction] = frozenset()  # the numbers that the statement has in bold

    @classmethod
    def of(cls, question: str, maths: bool) -> "Asked":
        text = question[-QUESTION_CHARS:]
        stem, options = _options(text)
        stem = plain(stem[-2000:])
        numbers = re.finditer(NUMERAL, stem)
        amounts = frozenset(amount_of(each)[0] for each in numbers if len(each[0]) < 50)
        units = [first or second for first, second in _ASKS_FOR_A_UNIT.findall(stem)]
        wanted: Sort | None = "number" if maths or _ASKS_FOR_A_NUMBER.search(stem) else None
        is_money = re.search(r"\$\d.*[Hh]ow much", stem) and not re.search(r"\bcents?\b", stem)
        unit = unit_named(units[-1]) if units else "dollar" if is_money else ""
        return cls(text, stem, options, amounts, unit, maths, wanted)

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.stem, re.IGNORECASE))


def _options(question: str) -> tuple[str, dict[str, str]]:
    """The text before the last list lettered from A, and the options in that list."""
    for pattern in (_ON_A_LINE, _IN_A_LINE):
        runs: list[list[re.Match[str]]] = [[]]
        for mark in pattern.finditer(question):
            if mark[1].upper() == "A":
                runs.append([mark])
            elif ascii_uppercase.index(mark[1].upper()) == len(runs[-1]):
                runs[-1].append(mark)
        if marks := next((run for run in reversed(runs) if len(run) > 1), None):
            ends = [*(mark.start() for mark in marks[1:]), len(question)]
            return question[: marks[0].start()], {
                mark[1].upper(): question[mark.end() : end].partition("\n")[0].strip(" ,;")
                for mark, end in zip(marks, ends, strict=True)
            }
    return question, {}
