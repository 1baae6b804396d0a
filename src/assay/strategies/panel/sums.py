"""Recompute the sums that a worked answer states.

A false alarm costs a review and may break a right answer, so whatever could be read in two ways is
passed over: algebra, clock times, mixed numbers, remainders, and sums that change their unit.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from assay.core.calculator import NotArithmetic, calculate, written

MAX_CHARS = 50_000

_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_SCALES = "hundred|thousand|million|billion|dozen|percent|squared|cubed|halves|thirds|fourths"
_UNIT = rf"(?: (?!{_SCALES})[a-z]{{2,}})?(?:/[a-z]{{2,}})?"
_TERM = rf"\(* ?{_NUMBER}{_UNIT} ?\)*"
_SUM = re.compile(
    rf"(?<![\d,.])(?P<left>{_TERM}(?: ?[-+*/] ?{_TERM}){{1,50}}) ?= ?(?P<right>-?{_NUMBER})"
    rf"(?![\dA-Za-z(\\^%!…]| ?[百千万亿又余分]|[.,:]\d| \d"
    rf"| (?:[a-z]|rem\w*|with|and|of|{_SCALES})\b)"
    rf"(?P<unit>(?>{_UNIT}))(?! ?[-+*^(%\\]| ?/ ?[\d(]|,? (?:with|and|rem\w*) (?:a |\d))"
)
# What may come before a sum. After anything else, it could be the end of a longer one.
_OPENING = re.compile(
    r"(?i)(?:\A|[\n=，：]|[:,;.] |[\u4e00-\u9fff]|\b(?!(?:of|by|than|from|and|plus|minus|times"
    r"|twice|half|double|triple|over|mod|sqrt|log|sin|cos|tan) )[a-z]{2,} ) *(?:(?<=\n)- )?\Z"
)
_PLAINER = (
    (r"\\times|\\cdot|[×·]|(?<=\d) x (?=\d)", " * "),
    (r"\\div|÷", " / "),
    (r"\\text ?\{ ?([^{}]*)\}", r" \1"),
    (r"[−–]", "-"),
    (r"(?<![\d ]) ?\\[dt]?frac\{([^{}]+)\}\{([^{}]+)\}", r" ((\1) / (\2))"),
    (r"(?<!\d )(?<=[ ])\\[dt]?frac\{([^{}]+)\}\{([^{}]+)\}", r"((\1) / (\2))"),
    (r"\\[\[\]()]|\$\$", "\n"),
    (r"\\left|\\right|\\?[$€£¥]|\*\*|\\[,!]", ""),
    (r"\{,\}", ","),
    (r"[ \t]+", " "),
)
# A result in one of these may have been converted, by one of these factors.
_MEASURE = re.compile(
    r" (?:(?:second|minute|hour|day|week|month|year|cent|dollar|\w*met(?:er|re)|\w*gram"
    r"|\w*lit(?:er|re))s?|feet|inches|[kcm]m|kg|ml)\b"
)
_CONVERSIONS = (7, 12, 24, 60, 100, 1000, 3600)


@dataclass(frozen=True)
class StatedSum:
    """A sum as it was stated, and what it really comes to."""

    left: str
    stated: str
    value: Fraction

    @property
    def is_right(self) -> bool:
        """It may be rounded, or cut, after the places that it shows."""
        places = len(self.stated.partition(".")[2])
        return abs(Fraction(self.stated.replace(",", "")) - self.value) < Fraction(1, 10**places)

    def __str__(self) -> str:
        return f"{self.left} is {written(self.value)}, not {self.stated}."


def stated_sums(text: str) -> Iterator[StatedSum]:
    text = text[:MAX_CHARS]
    for pattern, plainer in _PLAINER:
        text = re.sub(pattern, plainer, text)
    for found in _SUM.finditer(text):
        left, start = found["left"].strip(), found.start()
        if not _OPENING.search(text[max(start - 40, 0) : start + found["left"].startswith(" ")]):
            continue
        if re.search(r"\d/\d.*/|/ .*\d/\d", left):  # is 6 / 1/2 three, or twelve?
            continue
        if _mixes_units(left, found["unit"]):
            continue
        try:
            stated = StatedSum(left, found["right"], _value_of(left))
        except NotArithmetic:
            continue
        if stated.is_right or not _has_another_reading(stated, found["unit"]):
            yield stated


def _has_another_reading(wrong: StatedSum, unit: str) -> bool:
    """It may be converted, or its dash may follow a label ("Day 2 - ") or make a range ("9-5")."""
    said = Fraction(wrong.stated.replace(",", ""))
    if _MEASURE.match(unit) and any(wrong.value in (said * by, said / by) for by in _CONVERSIONS):
        return True
    if not (dashed := re.fullmatch(r"(\d+) ?- ?(.+)", wrong.left)):
        return False
    try:
        rest = _value_of(dashed[2])
    except NotArithmetic:
        return False
    span = rest - int(dashed[1])
    return said in (rest, span, span + 1, span + 12)


def _value_of(left: str) -> Fraction:
    return calculate(re.sub("/?[a-z]+|,", "", left))


def _mixes_units(left: str, result: str) -> bool:
    """As in 2 hours + 30 minutes, and 3 feet * 2 = 72 inches."""
    units, own = ({it[:3] for it in re.findall("[a-z]+", each)} for each in (left, result))
    return bool(re.search("[-+]", left) and len(units) > 1) or bool(units and own - units)
