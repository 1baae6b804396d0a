"""The figures and names in an answer that its sources do not have. No model is asked."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from assay.answers.short.numerals import NUMERAL, SCALES, amount_of
from assay.memory import terms
from assay.parts.quotations import sentences_of, size_of

SHORT_WORDS = 5

_SCALES = SCALES | {"k": 10**3, "bn": 10**9}
_UNITS = {
    **dict.fromkeys(("$", "usd", "dollar", "美元"), "dollar"),
    **dict.fromkeys(("€", "eur", "euro", "欧元"), "euro"),
    **dict.fromkeys(("£", "gbp"), "sterling"),
    **dict.fromkeys(("%", "percent"), "percent"),
    **{each: each for each in ("second", "minute", "hour", "day", "week", "month", "year")},
    "分钟": "minute",
    "小时": "hour",
    "天": "day",
    "周": "week",
    "个月": "month",
    "年": "year",
}
_FIGURE = re.compile(
    rf"(?P<minus>(?<![\w)%-])[-−](?=[$€£]?\d)|\bminus )?(?P<symbol>[$€£] ?)?{NUMERAL}"
    rf"(?: ?(?P<scale>(?i:{'|'.join(sorted(_SCALES, key=len, reverse=True))}))(?![a-z]))?"
    rf"(?:[- ]?(?P<unit>(?i:{'|'.join(map(re.escape, _UNITS))}))s?(?![a-z]))?"
)
_ONE_OF = re.compile(r"(?i)\b(?:an?|per|each|every)(?= (?:hour|day|week|month|year)\b)")
_AFTERNOON = re.compile(r"(?i)\b(\d\d?)(?::\d\d)? ?p\.?m\b")
_BESIDE_A_NUMBER = re.compile(
    r"\b([A-Z][a-z]{2})[a-z]*\.? \d|\d(?:st|nd|rd|th)?(?: of)? ([A-Z][a-z]{2})"
)
# Numbers that only arrange a reply, and its headings.
_LAYOUT = re.compile(
    r"(?im)^[\s*#]*(?:step )?\d+[.):、](?!\d)|\bstep \d+:|\[\d+\]|^#+ .*|^\*\*[^*\d\n]+:\*\*"
)
_MONTHS = "january february march april may june july august september october november december"
_NO_NAMES = "yes no none true false answer nothing never always"
# What may be a month: the middle of a date that starts with its year, or else either first part.
_MONTH_IN_FIGURES = re.compile(
    r"(?<!\d)(?:\d{4}[-/.](\d\d?)(?:[-/.]\d\d?)?|(\d\d?)(?:/|[-.](?=\d\d?[-.]\d))(\d\d?)\b"
    r"(?:[-/.]\d{2,4})?|(\d\d?)(?:/\d{4}| ?月))"
)
_ASKS_FOR_A_NAME = re.compile(
    r"(?i)\b(?:whom?|whose|where|which|names?|named|called)\b|\bwhat (?!(?:is|are|was|were|do|does"
    r"|did|has|have|had|can|could|may|must|should|will|would|happens|happened|if|about)\b)|[谁哪]"
)
_FIRST_WORD = re.compile(r"[\W_]*(?P<word>[^\W\d_]+)(?P<owns>['’]s\b)?")
_ADVERB = re.compile(r"[\W_]*\w{3,}(?:al|ful|ic|ite|ate|ive|ous|ent|ant|ed|ing|ain|ar)ly\b")
_OPENERS = frozenset(
    """according again although among another anybody anyone around based because besides between
    correct despite during each either even every everybody everyone except following given hence
    however indeed inside instead just let likewise meanwhile moreover furthermore nearly neither
    nevertheless nobody note now often once one only other others otherwise outside over overall per
    please reasoning analysis explanation roughly since someone sometimes source still sure
    therefore though through thus under unless until up upon whereas within without
    yet""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Figure:
    """A number as it was `said`, with its sign and scale, and its unit if that is a common one."""

    said: str
    amount: Fraction
    unit: str | None = None

    def is_among(self, others: Iterable["Figure"]) -> bool:
        alike = (each for each in others if each.amount == self.amount)
        return any(None in (self.unit, it.unit) or it.unit == self.unit for it in alike)


def new_figures(claim: str, quoted: Sequence[str], passages: Sequence[str]) -> list[str]:
    """Those that are neither `quoted`, nor in the passages' sentence on the same subject."""
    known, new = _known(quoted), []
    sentences = [(it, terms.subject_words(it)) for each in passages for it in sentences_of(each)]
    for sentence in sentences_of(_LAYOUT.sub("", claim)):
        if lacking := [each for each in _claimed(sentence) if not each.is_among(known)]:
            words = terms.subject_words(_FIGURE.sub(" ", sentence))
            most = max((len(words & theirs) for _, theirs in sentences), default=0)
            near = _known([it for it, theirs in sentences if len(words & theirs) == most > 0])
            new += [each.said for each in lacking if not each.is_among(near)]
    return new


def new_names(claim: str, question: str, texts: Iterable[str]) -> list[str]:
    """Its capitalised words that neither the question nor any of the texts has.

    Abbreviations such as PM and USD do not count. Stems would take Jones for Jon, so only a plural
    may differ.
    """
    text = "\n".join([question, *texts, _NO_NAMES])
    words_there = {*map(str.casefold, _letters(text)), *terms.COMMON}
    known = words_there | {each + "s" for each in words_there} | set(_months_of(text))
    asked, names = set(terms.words(question)), []
    wants_a_name = bool(_ASKS_FOR_A_NAME.search(question))
    for clause in re.split(r"[\n:]", "\n".join(sentences_of(_LAYOUT.sub("", claim)))):
        words = _letters(_FIGURE.sub(" and ", clause))
        is_name = [each[0].isupper() and not (each.isupper() and len(each) <= 3) for each in words]
        is_alone = len(words) == 1 and size_of(claim) <= SHORT_WORDS
        starts_one = is_alone or (is_name[1:2] == [True] and not _has_an_opener(clause))
        starts_one = starts_one or _opens_with_its_point(clause, asked, wants_a_name)
        names += [it for at, it in enumerate(words) if is_name[at] and (at or starts_one)]
    return [each for each in names if not known & {each.casefold(), each.casefold() + "s"}]


def _letters(text: str) -> list[str]:
    """Its runs of letters, with Latin ones apart from Chinese."""
    return re.findall(r"[^\W\d_]+", " ".join(terms.tokens(text)))


def _months_of(text: str) -> Iterator[str]:
    """Each way to write the months that it has, in letters or in figures."""
    numbers = {each.lstrip("0") for parts in _MONTH_IN_FIGURES.findall(text) for each in parts}
    words = set(map(str.casefold, _letters(text)))
    for number, month in enumerate(_MONTHS.split(), 1):
        ways = {month, month[:3], "sept" if number == 9 else month}
        if words & ways or str(number) in numbers:
            yield from ways


def _opens_with_its_point(clause: str, asked: set[str], wants_a_name: bool) -> bool:
    """Any first word has a capital, so it passes for a name only where the answer may hang on it.

    That is where a name is asked for, where it owns something, and where all the rest was `asked`.
    """
    first = _FIRST_WORD.match(clause)
    if not first or _has_an_opener(clause):
        return False
    rest = set(terms.words(clause[first.end() :]))
    return wants_a_name or bool(first["owns"]) or (bool(rest) and rest <= asked)


def _has_an_opener(clause: str) -> bool:
    """Whether its first word is one such as "Therefore", which is no part of a name after it."""
    first = _FIRST_WORD.match(clause)
    return bool(first and first["word"].lower() in _OPENERS) or bool(_ADVERB.match(clause))


def _claimed(text: str) -> Iterator[Figure]:
    """Without a unit, "one" and 一 are mostly no counts."""
    return (each for each in _figures(text) if each.said.lower() not in ("one", "一"))


def _known(texts: Sequence[str]) -> list[Figure]:
    """With the other ways to write a date or a time."""
    text = _ONE_OF.sub("one", "\n".join(texts))
    parts = [
        int(it) for each in re.findall(r"\d+\.\d+\.\d+", text) for it in each[:40].split(".") if it
    ]
    parts += [int(each) + 12 for each in _AFTERNOON.findall(text)]
    starts = {"".join(each).lower() for each in _BESIDE_A_NUMBER.findall(text)}
    parts += [n for n, month in enumerate(_MONTHS.split(), 1) if month[:3] in starts]
    return [*_figures(text), *(Figure("", Fraction(each)) for each in parts)]


def _figures(text: str) -> Iterator[Figure]:
    for found in _FIGURE.finditer(unicodedata.normalize("NFKC", text).replace("/", " ; ")):
        if (amount := amount_of(found)[0]) is not None:
            amount *= _SCALES[found["scale"].lower()] if found["scale"] else 1
            unit = _UNITS.get((found["symbol"] or found["unit"] or "").strip().lower())
            yield Figure(found[0].strip(), -amount if found["minus"] else amount, unit)
