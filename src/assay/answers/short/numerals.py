"""Read one exact number without its sign, in digits or in English or Chinese words."""

import re
from fractions import Fraction

from assay.answers.short.patterns import lazy

_SMALL = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen"
    "|sixteen|seventeen|eighteen|nineteen"
)
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
ORDINALS = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth"
_WORDS = {word: value for value, word in enumerate(_SMALL.split("|"))}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split("|"), 2)}
_PARTS = {word: value for value, word in enumerate(ORDINALS.split("|"), 1) if value > 2}
_PARTS |= {"half": 2, "halve": 2, "quarter": 4}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6}
SCALES = dict.fromkeys(["millionen", "millones", "millions"], 10**6) | SCALES
SCALES |= {"crore": 10**7, "billion": 10**9, "trillion": 10**12, "百万": 10**6, "千万": 10**7}
SCALES |= {"万亿": 10**12, "百": 100, "千": 10**3, "万": 10**4, "亿": 10**8}
_HAN_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"两": 2}
_HAN_PLACES = {"十": 10, "百": 100, "千": 1000}
_HAN_GROUP = lazy("(?:{0}千)?零?(?:{0}百)?零?(?:{0}?十)?{0}?".format("[一二两三四五六七八九]"))

_WITH_POINT = (
    r"(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|[1-9]\d{0,2}(?:[ ']\d{3})+|\d+)"
    r"(?:\.\d+)?|\.\d+"
)
_WITH_COMMA = (
    r"[1-9]\d{0,2}(?:[. ]\d{3})+,\d+|[1-9]\d{0,2}(?:\.\d{3}){2,}|0,\d+|\d+,(?:\d\d?|\d{4,})"
)
_POWER = (
    r"[eE][-+]?\d{1,3}| ?(?:[x×*·]|\\times|\\cdot) ?10(?:\^[{(]?[-+]?\d{1,3}[})]?|⁻?[⁰¹²³⁴-⁹]{1,3})"
)
_DECIMAL = (
    rf"(?:(?P<comma>{_WITH_COMMA})(?!,?\d)|(?P<point>{_WITH_POINT})(?!\d))(?P<power>{_POWER})?"
)
_FRACTION = (
    r"(?:\d+ ?)?\\frac ?(?:\{-?\d+\}|\d) ?(?:\{\d+\}|\d)|(?:\d+ (?:and )?)?\d+ ?/ ?\d+(?!\.?\d)"
)
_BELOW_100 = rf"(?:(?:{_TENS})(?:[- ](?:{_SMALL}))?|{_SMALL})\b"
_LARGE = r"(?:hundred|thousand|[mb]illion|trillion|dozen)\b"
_PART = rf"(?:an?|{_SMALL})[- ](?:half|halves|(?:{'|'.join(_PARTS)})s?)\b"
_SPELLED = (
    rf"\b(?:{_PART}|(?:{_BELOW_100}|a(?= {_LARGE}))(?: {_LARGE}(?:,? (?:and )?{_BELOW_100})?)*"
    rf"(?: and {_PART}| point(?: (?:{_SMALL})\b)+)?)"
)
_HAN = "[零一二两三四五六七八九十][零一二两三四五六七八九十百千万亿]*"
NUMERAL = (
    rf"(?P<numeral>(?P<fraction>{_FRACTION})|(?P<repeating>\d*\.\d*\\overline\{{\d+\}})|{_DECIMAL}"
    rf"|(?P<spelled>(?i:{_SPELLED}))|(?P<han>(?:(?:{_HAN}|百)分之)?{_HAN}))"
)
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")


def amount_of(found: re.Match[str]) -> tuple[Fraction | None, int]:
    """The value of a match of `NUMERAL`, if it has one, and the decimal places written."""
    if text := found["fraction"]:
        text = re.sub(r"frac ?(\d)", r"frac{\1}", text)
        *whole, top, bottom = map(int, re.findall(r"-?\d+", text))
        return (sum(whole) + Fraction(top, bottom) if bottom else None), 0
    if text := found["repeating"]:
        start, cycle = text.rstrip("}").split(r"\overline{")
        shift = 10 ** len(start.partition(".")[2])
        return Fraction(f"0{start}0") + Fraction(int(cycle), (10 ** len(cycle) - 1) * shift), 0
    if text := found["spelled"]:
        return _spelled(text.lower()), 0
    if text := found["han"]:
        under, _, over = text.rpartition("分之")
        above, below = _han(over), 100 if under == "百" else _han(under or "一")
        return (Fraction(above, below) if above is not None and below else None), 0
    digits = found["point"] or found["comma"].replace(".", "").replace(",", ".")
    digits = re.sub(r"[, ']", "", digits)
    power = re.sub(r"\A\D*10(?=\D)", "", found["power"] or "0").translate(_SUPERSCRIPTS)
    exponent = int(re.sub(r"[^-\d]", "", power))
    places = len(digits.partition(".")[2])
    return Fraction(digits) * Fraction(10) ** exponent, max(places - exponent, 0) if places else 0


def _spelled(text: str) -> Fraction | None:
    text, _, decimals = text.partition(" point ")
    if digits := "".join(str(_WORDS[each]) for each in decimals.split()):
        return (_spelled(text) or 0) + Fraction(f"0.{digits}")
    if part := re.search(rf"\b{_PART}\Z", text):
        count, name = re.split("[- ]", part[0])
        whole = _spelled(text[: part.start()]) or 0
        return whole + Fraction(_WORDS.get(count, 1), _PARTS[name.removesuffix("s")])
    total = group = 0
    for word in re.findall(r"\w+", text):
        if word not in SCALES:
            group += _WORDS.get(word, word == "a")
        elif SCALES[word] <= 100:
            group *= SCALES[word]
        elif group:
            total, group = total + group * SCALES[word], 0
        else:
            return None
    return Fraction(total + group)


def _han(text: str) -> int | None:
    # A last digit straight after a place belongs to the next place down: 一百五 is 150.
    if short := re.search(r"([百千万])[一二三四五六七八九]\Z", text):
        text += {"百": "十", "千": "百", "万": "千"}[short[1]]
    for unit in "亿万":
        if unit in text:
            high, _, low = text.partition(unit)
            above, below = _han(high), _han(low or "零")
            return None if above is None or below is None else above * SCALES[unit] + below
    if not text or not _HAN_GROUP.fullmatch(text):
        return None
    places = re.findall("([^零十百千]?)([十百千]?)", text)
    return sum(_HAN_DIGITS.get(d, 1) * _HAN_PLACES.get(p, 1) for d, p in places if d or p)
