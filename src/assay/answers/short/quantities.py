"""Read a number with its sign, its unit and what it counts."""

import re
from dataclasses import replace
from fractions import Fraction

from assay.answers.short.cues import BOUNDS_AFTER, CHANGES_A_NUMBER, GAIN, LOSS
from assay.answers.short.numerals import NUMERAL, ORDINALS, SCALES, amount_of
from assay.answers.short.patterns import lazy
from assay.answers.short.question import Asked
from assay.answers.short.units import UNIT, ratio, unit_named
from assay.answers.short.values import Number

_SIGN = (
    r"(?:(?<![\w)])[-+]|(?<=[\u3040-\u9fff])-|\b(?i:negative|minus|moins|menos|минус) |负|マイナス)"
)
_CURRENCY = r"(?:US)?\$|[€£¥₹]|USD|EUR|GBP"
_SCALE = rf" ?(?P<scale>(?i:{'|'.join(SCALES)}))(?![a-z米克])|(?P<letter>[kKMBm]|bn)\b"
_ORDINAL = r"(?:\^\{? ?)?(?:st|nd|rd|th)\b\}?"
QUANTITY = lazy(
    rf"(?P<sign>{_SIGN} ?)?(?:(?P<currency>{_CURRENCY}) ?(?P<inner_sign>-)?)?{NUMERAL}"
    rf"(?:{_SCALE}|{_ORDINAL})?(?:(?P<gap>[ -]?)(?P<unit>{UNIT}))?"
)
_LETTER_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9}
_FUNCTION_WORD = (
    r"(?:an?|the|of|in|on|at|to|for|from|by|with|and|but|is|are|was|were|will|that|than|as|so|if"
    r"|because|since|which|each|every|per|left|total|altogether|remaining|now|old|long|not|after)\b"
)
_NOUNS = lazy(
    rf"(?: (?!{_FUNCTION_WORD})[^\W\dA-Z][^\W\d]+(?:-[a-z]+)?\b){{0,3}}(?:(?: per |/)[a-z]{{2,}})?"
    r"(?<=[^\W\d]{2})| ?(?![多余不]|未満|이[상하]|미만)[\u3040-\u9fff\uac00-\ud7af]{1,4}|"
)
_FILLER = lazy(r"(?: (?:in total|in all|total|left|altogether|remaining|each|old|long))*")
_MAX_CHARS = 400


def quantity_of(text: str, asked: Asked) -> Number | None:
    """The number, if the text is one number with at most a unit and what it counts."""
    if (word := text.lower().removeprefix("the ")) in ORDINALS.split("|"):
        return Number(Fraction(ORDINALS.split("|").index(word) + 1))
    if asked.says("chance|probab|fraction|share|proportion"):
        text = re.sub(r"\A(\d+) (?:in|out of) (\d+)\Z", r"\1/\2", text)
    text = re.sub(r"\A百分之([\d.]+)\Z", r"\1%", "one half" if word == "half" else text)
    found = QUANTITY.match(text)
    if not found or not (number := number_of(found, asked)):
        return None
    rest = text[found.end() :]
    # As in "2 hours and 30 minutes".
    if (smaller := QUANTITY.fullmatch(re.sub(r"\A,? ?(?:and )?", "", rest))) and smaller["unit"]:
        part = number_of(smaller, asked)
        size = ratio(number.unit, part.unit) if part else None
        if part and size and size > 1 and size > part.amount >= 0 and number.amount >= 0:
            return Number(number.amount * size + part.amount, part.unit)
    nouns = nouns_at(rest)
    is_open = any(re.fullmatch(each, rest.strip()) for each in BOUNDS_AFTER.values())
    if is_open or CHANGES_A_NUMBER.search(rest) or not _FILLER.fullmatch(rest[len(nouns) :]):
        return None
    are_variables = re.fullmatch(" [abx-z][bcx-z]{1,2}", nouns)
    if are_variables or re.search(NUMERAL, nouns) or (found["han"] and len(nouns) > 1):
        return None
    return described(number, nouns, rest)


def amounts_in(text: str, asked: Asked) -> list[Fraction]:
    numbers = (number_of(each, asked) for each in QUANTITY.finditer(text))
    return [each.amount for each in numbers if each]


def number_of(found: re.Match[str], asked: Asked) -> Number | None:
    """The value of a match of `QUANTITY`. None if it is part of a formula or a name."""
    amount, places = amount_of(found) if len(found[0]) < _MAX_CHARS else (None, 0)
    unit, letter, currency = found["unit"] or "", found["letter"], found["currency"]
    if amount is None or (found["sign"] and found["inner_sign"]):
        return None
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", found["numeral"]) and asked.is_continental:
        amount, places = amount * 1000, 0
    attached = letter or ("" if found["gap"] else unit)
    if re.fullmatch("[A-Za-z]", attached) and not currency:
        # "2m" is a product if the question has an m, and the "1960s" are not seconds.
        is_a_name = attached in "kABCFKN" if asked.maths else attached == "B" and not places
        is_a_variable = re.search(rf"(?<![\w'/])(?<!\d ){attached}\b", asked.stem)
        if is_a_name or is_a_variable or found[0].endswith("0s"):
            return None
        if letter == "m" or (letter == "K" and asked.says("temperature|kelvin")):
            unit, letter = letter + unit, None
    scale = (SCALES | _LETTER_SCALES).get((found["scale"] or letter or "").lower(), 1)
    sign = 1 if (found["sign"] or found["inner_sign"] or "+").strip() == "+" else -1
    name = unit_named(currency or unit) if currency or unit else ""
    name = "£" if unit.startswith("pound") and "£" in asked.stem else name
    if currency and unit and not unit_named(unit).startswith(name):
        return None
    return Number(sign * amount * scale, name, places=places if scale == 1 else 0)


def nouns_at(text: str) -> str:
    """The words that start the text after a number, and say what it counts."""
    found = re.match(r"(?: per |/)[a-z]{2,}", text) or _NOUNS.match(text)
    return found[0] if found else ""


def described(number: Number, nouns: str, around: str) -> Number:
    """The number with its nouns, and the direction that the words `around` it give."""
    falls, rises = (bool(re.search(each, around.lower())) for each in (LOSS, GAIN))
    names = re.findall(r"\w+", re.sub(rf"{LOSS}|{GAIN}|个|です|입니다", "", nouns))
    stems = frozenset(re.sub(r"(?:ie|e)?s\Z|[ey]\Z", "", name) for name in names)
    return replace(number, nouns=stems, direction=-1 if falls else int(rises))
