"""Whether two pieces of free text are the same answer. Either may be another name for the other."""

import re

from assay.answers.base import Same
from assay.answers.short.cues import ANY_ORDER, IN_ORDER
from assay.answers.short.patterns import lazy
from assay.answers.short.question import Asked, stem_of, stems_of
from assay.answers.short.values import Words
from assay.answers.short.words import normal_form

_OFFERS = lazy(r"(?i) or |\||:[^:]*[,/]|one of|choose from|options|labels|categories")
_BETWEEN_OFFERS = lazy(r",? or |[,/|:;()\[\]]")
# No two in one of these are names for the same thing.
_SETS = (
    "(?:mon|tues|wednes|thurs|fri|satur|sun)day",
    "january|february|march|april|may|june|july|august|september|october|november|december",
    "mercury|venus|earth|mars|jupiter|saturn|uranus|neptune",
    "north|south|east|west",
    "even|odd|neither",
)
_NAMES_ANOTHER = set(stems_of("new old north south east west great little upper lower"))
_UNITS = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"]
_ROMAN = {"x" * (number // 10) + _UNITS[number % 10]: str(number) for number in range(1, 40)}


def same_words(first: Words, second: Words, asked: Asked) -> Same:
    one, other = first.text.casefold(), second.text.casefold()
    if one == other:  # case was kept because it can matter, as in Co and CO
        is_a_symbol = len(one) <= 4 and (first.text.islower() or second.text.islower())
        return (is_a_symbol and not asked.says("print|output|case")) or None
    if (
        one.replace(" ", "") == other.replace(" ", "")
        and len(one) > 7
        and not first.parts + second.parts
    ):
        return None if re.search(r"\d", one) or asked.says("print|output|spac") else True
    if one.rstrip("+#-") == other.rstrip("+#-"):
        return False
    if first.parts and sorted(first.parts) == sorted(second.parts):
        if first.parts == second.parts or asked.says(IN_ORDER):
            return first.parts == second.parts
        return asked.says(ANY_ORDER) or None
    if sorted(one.split()) == sorted(other.split()) and asked.says(r"\bsort|alphabetical"):
        return False
    if _adds_nothing(one, other, asked) or _adds_nothing(other, one, asked):
        return True
    (shape, numbers), (other_shape, other_numbers) = _numbered(one), _numbered(other)
    if shape == other_shape:  # Henry VII is not Henry VIII, but a 10 may round a 9.8
        return (numbers == other_numbers) if shape[0].isalpha() else None
    are_rivals = any(re.fullmatch(f"(?:{each}) (?:{each})", f"{one} {other}") for each in _SETS)
    return False if are_rivals or _are_alternatives(one, other, asked) else None


def _adds_nothing(longer: str, name: str, asked: Asked) -> bool:
    """Whether the one only adds a gloss, or a noun or a place that the question supplies."""
    gloss = re.fullmatch(rf"{re.escape(name)} \(([^()]+)\)", longer)
    if gloss:
        initials = "".join(each[0] for each in name.split())
        return (
            gloss[1] == initials
            or gloss[1][0].isdigit()
            or (asked.says("formula") and " " in gloss[1])
            or gloss[1] in asked.head
        )
    before, found, after = f" {longer} ".partition(f" {name} ")
    extra = {stem_of(each) for each in f"{before} {after}".split() if each not in ("of", "the")}
    return bool(found and extra) and extra <= asked.head and not extra & _NAMES_ANOTHER


def _numbered(text: str) -> tuple[str, list[str]]:
    """A name with its numbers taken out, and those in digits."""
    text = re.sub(r"(?<= )[ivx]+\Z", lambda found: _ROMAN.get(found[0], found[0]), text)
    return re.sub(r"\d+", "#", text), re.findall(r"\d+", text)


def _are_alternatives(first: str, second: str, asked: Asked) -> bool:
    """Whether the question offers both, as in "Is it red, green or blue?"."""
    text = re.sub(r"\n *(?:[-*•]|\d+[.)]) ", " | ", asked.text[-4000:]).replace("_", " ")
    for sentence in filter(_OFFERS.search, re.split(r"[.?!]\s|\n", text)):
        *parts, last = (normal_form(each.strip()) for each in _BETWEEN_OFFERS.split(sentence))
        # The words before the first, and after the last, are the question's own.
        one, other = (
            {each for each in parts if f" {each}".endswith(f" {name}")}
            | ({last} if f"{last} ".startswith(f"{name} ") else set())
            for name in (first, second)
        )
        if one and other and not one & other:
            return True
    return False
