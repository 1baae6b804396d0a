"""Read a number with its sign and unit, on its own or in a sentence."""

import re
from dataclasses import replace
from fractions import Fraction

from assay.answers.short.numerals import NUMERAL, ORDINALS, SCALES, amount_of
from assay.answers.short.question import Asked
from assay.answers.short.units import UNIT, ratio, unit_named
from assay.answers.short.values import Found, Number, Qualified

LOSS = (
    r"\b(?:los(?:s|ses|t|es?|ing)|decreas\w+|drop\w*|f[ae]lls?|declin\w+|reduc\w+|deficit|debt"
    r"|owe[sd]?|fewer|less|lower|below|down|overdrawn|in the red)\b|减|亏|下降|零下"
)
GAIN = r"\b(?:increas\w+|profit|gain\w*|ris(?:es?|ing)|rose|surplus|more|higher|above)\b|增|盈|赚"
BOUNDS = {
    ">=": r"at least|no (?:less|fewer) than|a minimum of|>=|≥|\\geq?\b|至少",
    "<=": r"at most|no more than|up to|a maximum of|<=|≤|\\leq?\b|至多|最多",
    ">": r"(?:more|greater|larger|higher|longer|older) than|over|above|after|exceeds|>|大于|超过",
    "<": r"(?:less|fewer|smaller|lower|shorter) than|under|below|before|<|小于|少于|不到",
}
BOUNDS_AFTER = {
    ">=": r"(?:or|and) (?:more|greater|higher|above|over|up|older|later)|at least|minimum|\+|以上",
    "<=": r"(?:or|and) (?:less|fewer|lower|below|under|earlier)|at most|maximum|以下",
}
NEGATION = r"\b(?:not|never|cannot|neither|nor|nicht|pas|no es|não|не)\b|n't\b|≠|不是|不等于|ではな"

_SIGN = r"(?:(?<![\w)])[-+]|(?<=[\u3040-\u9fff])-|\b(?i:negative|minus) |负)"
_CURRENCY = r"(?:US)?\$|[€£¥₹]|USD|EUR|GBP"
_QUANTITY = re.compile(
    rf"(?P<sign>{_SIGN} ?)?(?:(?P<currency>{_CURRENCY}) ?(?P<inner_sign>-)?)?{NUMERAL}"
    rf"(?: ?(?P<scale>{'|'.join(SCALES)})(?![a-z米克])|(?P<letter>[kKMBm]|bn)\b|(?:st|nd|rd|th)\b)?"
    rf"(?:(?P<gap>[ -]?)(?P<unit>{UNIT}))?"
)
_LETTER_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9}
# Words that make a number beside them another number, or no claim at all.
CHANGES_IT = re.compile(
    r"(?i)\b(?:pi|sqrt|root|squared|cubed|factorial|power|twice|double|triple|half|halves"
    r"|thirds?|quarters? of|(?:four|fif|six|seven|eigh|nin|ten|dred|sand)ths?|dozens?|hundreds?"
    r"|thousands?|\w*illi[oó]n\w*|milliard\w*|mil|mille|plus|minus|negative|divided|multiplied|mod"
    r"|or|either|oder|ou|или|nearly|almost|wrong|incorrect|except|instead|unless|[ap]m)\b"
    r"|[\\^√π<>≤≥±∞或半]|以[上下]|分之"
)
_FUNCTION_WORD = (
    r"(?:an?|the|of|in|on|at|to|for|from|by|with|and|but|is|are|was|were|will|that|than|as|so|if"
    r"|because|since|which|each|every|per|left|total|altogether|remaining|now|old|long|not|after)\b"
)
_NOUNS = re.compile(
    rf"(?: (?!{_FUNCTION_WORD})[^\W\dA-Z][^\W\d]+(?:-[a-z]+)?\b){{0,3}}(?:(?: per |/)[a-z]+)?"
    r"(?<=[^\W\d]{2})| ?[\u3040-\u9fff\uac00-\ud7af]{1,4}|"
)
_FILLER = re.compile(r"(?: (?:in total|in all|total|left|altogether|remaining|each|old|long))*")
_WORKING = re.compile(
    r"(?<![\w.,])[$(]*\d[\d.,]*+[%)]*(?: ?(?:[-+*/×÷x]|\\times|\\cdot|\\div) ?[$(]*\d[\d.,]*+[%)]*)++"
    r" ?= ?"
)
_IN_A_FORMULA = re.compile(r"[-+*/×÷^_:] ?\Z|[A-Za-z(]\Z")
_MAIN_VERB = re.compile(r"\b(?:is|are|was|were|be|has|have|had|and) \Z")
_NEEDS_AT_LEAST = re.compile(r"\b((?:needs?|requires?|must)(?: \w+){0,2}) at least")


def quantity_of(text: str, asked: Asked) -> Number | None:
    """The number, if the text is one number with at most a unit and what it counts."""
    if (word := text.lower().removeprefix("the ")) in ORDINALS.split("|"):
        return Number(Fraction(ORDINALS.split("|").index(word) + 1))
    found = _QUANTITY.match("one half" if word == "half" else text)
    if not found or not (number := _number(found, asked)):
        return None
    rest = text[found.end() :]
    # As in "2 hours and 30 minutes".
    if (smaller := _QUANTITY.fullmatch(re.sub(r"\A,? (?:and )?", "", rest))) and smaller["unit"]:
        part = _number(smaller, asked)
        size = ratio(number.unit, part.unit) if part else None
        if part and size and size > max(part.amount, 1) and min(number.amount, part.amount) >= 0:
            return Number(number.amount * size + part.amount, part.unit)
    nouns = _nouns_in(rest)
    if CHANGES_IT.search(rest) or not _FILLER.fullmatch(rest[len(nouns) :]):
        return None
    if re.search(NUMERAL, nouns) or (found["han"] and len(nouns) > 1):
        return None
    return _described(number, nouns, rest)


def amounts_in(text: str, asked: Asked) -> list[Fraction]:
    numbers = (_number(each, asked) for each in _QUANTITY.finditer(text))
    return [each.amount for each in numbers if each]


def quantity_in(sentence: str, asked: Asked) -> Found | None:
    """The one number that a sentence gives, leaving out its working and what the question gave."""
    sentence = _NEEDS_AT_LEAST.sub(r"\1", _WORKING.sub(_unless_in_a_formula, sentence))
    for clock in re.findall(r"(?i)\b\d\d?(?::\d\d)? ?[ap]m\b", sentence):
        sentence = sentence.replace(clock, "") if clock in asked.stem else sentence
    # The side of an equation is no answer, but a label such as "Total =" is harmless.
    label, equals, result = sentence.rpartition("=")
    if equals and not re.search(r"(?:\A|[^\W\d]{2}[,:]? )[A-Za-z] ?\Z|[^\W\d]{2}\)? ?\Z", label):
        return None
    numbers = [(each, _number(each, asked)) for each in _QUANTITY.finditer(sentence)]
    numbers = [each for each in numbers if each[0].start() >= len(label)]
    if len(numbers) > 1:
        numbers = [each for each in numbers if not _is_incidental(*each, asked)]
    if not numbers or len({number and number.amount for _, number in numbers}) > 1:
        return None
    found, number = numbers[-1]
    before, after = sentence[: found.start()], sentence[found.end() :]
    if number is None or not _stands_alone(before, after):
        return None
    written = ("-" if number.amount < 0 else "") + found["numeral"]
    written += sentence[found.end("numeral") : max(found.end("scale"), found.end("letter"))]
    for how, bound in BOUNDS.items():
        if re.search(rf"(?i)(?:(?<![a-z])(?:{bound})) ?\Z", before):
            return Found(Qualified(how, (number,)), sentence)  # type: ignore[arg-type]
    if re.search(rf"(?i)(?:{NEGATION})(?: be| equal| to| exactly)* ?\Z", before):
        return Found(Qualified("not", (number,)), sentence)
    around = _QUANTITY.sub(" ", before) + " " + _QUANTITY.sub(" ", after)
    doubts = [*CHANGES_IT.findall(around), *re.findall(rf"(?i){NEGATION}|\bif\b|\?", around)]
    harmless = r"(?i)half|twice|double|if|not|n't"  # where the question has them, and far off
    near = " ".join([*before.split()[-3:], *after.split()[:3]])
    if any(
        each in near or not (re.fullmatch(harmless, each) and asked.says(each)) for each in doubts
    ):
        return None
    if re.match(rf"(?: \w+){{0,2}} (?:{'|'.join(BOUNDS_AFTER.values())})\W*\Z", after):
        return None
    return Found(_described(number, _nouns_in(after), around), written)


def _unless_in_a_formula(working: re.Match[str]) -> str:
    before = working.string[max(working.start() - 3, 0) : working.start()]
    return working[0] if re.search(r"[-+*/×÷^] ?\Z", before) else ""


def _is_incidental(found: re.Match[str], number: Number | None, asked: Asked) -> bool:
    """Whether a number only sets the scene, as the 3 in "After eating 3, she has 13"."""
    if found["numeral"].lower() in ("one", "一"):
        return True
    before, after = found.string[: found.start()], found.string[found.end() :]
    is_claimed = _MAIN_VERB.search(before) or re.match(r",? (?:and|to) \W?\d|, \d", after)
    is_claimed = is_claimed or re.search(r"\d (?:to|out of) \Z|\d, \Z", before)
    return bool(number and number.amount in asked.numbers and not is_claimed)


def _stands_alone(before: str, after: str) -> bool:
    """Whether a number is no part of a formula, or of a name such as "Apollo 11"."""
    in_a_name = re.search(r"\b(?!In|On|By|At|Total|Only|About|So|Just)[A-Z][a-z]+ \Z", before)
    in_a_formula = _IN_A_FORMULA.search(re.sub(r"[^\W\d]{2}: ?\Z| \(\Z", " ", before))
    goes_on = re.match(r" ?[-+*/×÷^_:(] ?[\d(]|[A-Za-z]|[.,]\d| ?[-+*/] ?[a-z]\b| [b-z]\b", after)
    return not (in_a_name or in_a_formula or goes_on)


def _number(found: re.Match[str], asked: Asked) -> Number | None:
    amount, places = amount_of(found) if len(found[0]) < 400 else (None, 0)
    unit, letter = found["unit"] or "", found["letter"]
    if amount is None or (found["sign"] and found["inner_sign"]):
        return None
    is_attached = letter or (len(unit) == 1 and unit.isascii() and not found["gap"])
    if is_attached and (name := letter or unit).isalpha() and not found["currency"]:
        # Is "2m" a length or a product? And the "1960s" are not seconds.
        is_variable = name in "kABCFKN" if asked.maths else name == "B" and not places
        if is_variable or asked.says(rf"(?<![\w'/])(?<!\d ){name}\b") or found[0].endswith("0s"):
            return None
        if letter in ("m", "K"):
            unit, letter = letter + unit, None
    scale = SCALES.get(found["scale"]) or _LETTER_SCALES.get((letter or "").lower(), 1)
    sign = -1 if (found["sign"] or found["inner_sign"] or "+").strip() != "+" else 1
    name = unit_named(found["currency"] or unit) if found["currency"] or unit else ""
    if found["currency"] and unit and not unit_named(unit).startswith(name):
        return None
    return Number(sign * amount * scale, name, places=places if scale == 1 else 0)


def _nouns_in(after: str) -> str:
    found = re.match(r"(?: per |/)[a-z]+", after) or _NOUNS.match(after)
    return found[0] if found else ""


def _described(number: Number, nouns: str, around: str) -> Number:
    direction = (
        -1 if re.search(LOSS, around.lower()) else int(bool(re.search(GAIN, around.lower())))
    )
    names = re.findall(r"\w+", re.sub(rf"{LOSS}|{GAIN}|个|です|입니다", "", nouns))
    stems = frozenset(re.sub(r"(?:ie|e)?s\Z|[ey]\Z", "", name) for name in names)
    return replace(number, nouns=stems, direction=direction)
