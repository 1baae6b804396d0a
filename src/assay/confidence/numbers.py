"""Read an answer that is one exact number, however it is written."""

import re
from fractions import Fraction

_DECIMAL = r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d*)?(?:e[-+]?\d{1,3})?|\.\d+"
_FRACTIONS = (
    re.compile(r"(?:(?P<whole>\d+) ?)?\\[dt]?frac ?\{(?P<top>-?\d+)\} ?\{(?P<bottom>\d+)\}"),
    re.compile(r"(?:(?P<whole>\d+) ?)?\\[dt]?frac ?(?P<top>\d)(?P<bottom>\d)"),
    re.compile(r"(?:(?P<whole>\d+) )?(?P<top>\d+) ?/ ?(?P<bottom>\d+)"),
    re.compile(r"(?P<whole>)(?P<bottom>\w+?)分之(?P<top>\w+)"),
)
_SCALES: dict[str, Fraction | int] = {
    **dict.fromkeys(["%", "percent"], Fraction(1, 100)),
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
    "百": 100,
    "千": 10**3,
    "万": 10**4,
    "百万": 10**6,
    "千万": 10**7,
    "亿": 10**8,
}
_SCALED = re.compile(rf"({_DECIMAL}) ?({'|'.join(_SCALES)})?")
_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"两": 2}
_PLACES = {"十": 10, "百": 100, "千": 1000}
_GROUP = re.compile("(?:{0}千)?零?(?:{0}百)?零?(?:{0}?十)?{0}?".format("[一二两三四五六七八九]"))
MAX_CHARS = 200


def exact_number(text: str) -> Fraction | None:
    """`text` is in lower case, with no unit. None if it is anything but one number."""
    if len(text) > MAX_CHARS:
        return None
    sign = -1 if text[:1] in ("-", "负") else 1
    value = _unsigned((text[1:] if text[:1] in ("-", "负", "+") else text).strip())
    return None if value is None else sign * value


def _unsigned(text: str) -> Fraction | None:
    if found := _SCALED.fullmatch(text):
        return Fraction(found[1].replace(",", "")) * _SCALES.get(found[2], 1)
    for pattern in _FRACTIONS:
        if found := pattern.fullmatch(text):
            top = exact_number(found["top"])
            bottom = Fraction(100) if found["bottom"] == "百" else exact_number(found["bottom"])
            return int(found["whole"] or 0) + top / bottom if top is not None and bottom else None
    whole = _WORDS.index(text) if text in _WORDS else _chinese(text)
    return None if whole is None else Fraction(whole)


def _chinese(text: str) -> int | None:
    # A last digit straight after a place belongs to the next place down: 一百五 is 150.
    if short := re.search(r"([百千万])[一二三四五六七八九]\Z", text):
        text += {"百": "十", "千": "百", "万": "千"}[short[1]]
    for unit, size in (("亿", 10**8), ("万", 10**4)):
        if unit in text:
            high, _, low = text.partition(unit)
            above, below = _chinese(high), _chinese(low or "零")
            return None if above is None or below is None else above * size + below
    if not text or not _GROUP.fullmatch(text):
        return None
    places = re.findall("([^零十百千]?)([十百千]?)", text)
    return sum(_DIGITS.get(d, 1) * _PLACES.get(place, 1) for d, place in places if d or place)
