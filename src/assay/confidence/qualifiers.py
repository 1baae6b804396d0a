"""The words around a number that can make it another answer: "5 km" is "5", but is not "5 m"."""

import re

# Pairs of what is qualified, and how.
Qualifiers = frozenset[tuple[str, str]]

_UNITS = (
    "km|kilomet(?:er|re)s?|千米|公里",
    "cm|centimet(?:er|re)s?|厘米",
    "mm|millimet(?:er|re)s?|毫米",
    "m|met(?:er|re)s?|米",
    "mi|miles?",
    "ft|foot|feet",
    "inch(?:es)?",
    "kg|kilograms?|千克|公斤",
    "g|grams?|克",
    "lbs?|pounds?",
    "ml|millilit(?:er|re)s?|毫升",
    "l|lit(?:er|re)s?|升",
    "s|secs?|seconds?|秒",
    "mins?|minutes?|分钟",
    "h|hrs?|hours?|个?小时",
    "days?|天",
    "weeks?|周",
    "months?|个月",
    "years?|年",
    "cents?|美分",
    "dollars?|美元",
    "euros?|欧元",
)
_PATTERNS = [
    *(("unit", re.compile(rf"\d ?(?:{each})(?![a-z])")) for each in _UNITS),
    *(("currency", re.compile(sign)) for sign in "€£¥"),
    ("direction", re.compile(r"\b(?:increas|profit|gain|ris[ei]|more\b|at least)|增|盈|赚|至少")),
    ("direction", re.compile(r"\b(?:decreas|los[est]|drop|fewer|less\b|at most)|减|亏|至多|最多")),
]


def qualifiers_of(answer: str) -> Qualifiers:
    text = answer.lower()
    return frozenset((aspect, each.pattern) for aspect, each in _PATTERNS if each.search(text))


def compatible(first: Qualifiers, second: Qualifiers) -> bool:
    """Whatever both of them qualify, they qualify alike."""
    both = {aspect for aspect, _ in first} & {aspect for aspect, _ in second}
    return both == {aspect for aspect, _ in first & second}
