"""Ways to hold a reply against a gold answer. Which part of a reply is read never depends on it."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from fractions import Fraction

from assay.confidence.clusters import equal_answers
from assay.confidence.normal_form import normal_form, options_of
from assay.confidence.qualifiers import compatible, qualifiers_of
from assay.core.short_answer import (
    changes_its_number,
    marked_answer,
    normalise,
    numbers_in,
    stated_answer,
)
from assay.core.task import Kind

MAX_GOLD_CHARS = 200
TOLERANCE = 1e-6  # relative, for numbers that are not whole
_BARE_ANSWER_WORDS = 12
_CLOCK = re.compile(r"(?i)\b\d\d?(?::\d\d)? ?[ap]m\b")
_COMPOUND_UNIT = re.compile(r"(?<=\d) [a-z]+(?:/[a-z]+|[²³]|\^[23]){1,3}\Z")


@dataclass(frozen=True)
class GoldCase:
    """A question with its gold answer."""

    question: str
    kind: Kind
    gold: str

    @classmethod
    def of(cls, question: str, kind: Kind, answer: str) -> "GoldCase":
        """A worked solution counts by its marked answer."""
        return cls(question, kind, marked_answer(answer) or answer)


@dataclass(frozen=True)
class Matcher:
    """One way to check a reply against a gold answer.

    `match` gives None if the reply has no final answer to read. `needs` describes, for an error
    message, the gold that `suits` accepts.
    """

    match: Callable[[GoldCase, str], Awaitable[bool | None]]
    suits: Callable[[GoldCase], bool]
    needs: str


def _is_prose(text: str) -> bool:
    return len(re.findall(r"[\u4e00-\u9fff]{1,2}|[^\W\d]{2,}", text)) > _BARE_ANSWER_WORDS


async def _exact(case: GoldCase, reply: str) -> bool:
    def plain(text: str) -> str:
        return " ".join(text.split()).casefold()

    whole = re.sub(r"\A(-?\d+)\.0+\Z", r"\1", case.gold)  # as pandas saves a whole number
    if plain(reply) in (plain(case.gold), plain(whole)):
        return True
    return plain(marked_answer(reply) or "\0") == plain(normalise(case.gold))


async def _same_meaning(case: GoldCase, reply: str) -> bool | None:
    if await equal_answers(case.question, case.kind, reply, f"Answer: {case.gold}"):
        return True
    return None if not stated_answer(reply, case.kind) and _is_prose(reply) else False


async def _math(case: GoldCase, reply: str) -> bool | None:
    if _value(case.gold) is not None:
        return await _number(case, reply)
    return await _same_meaning(GoldCase(case.question, "math", case.gold), reply)


def _value(text: str) -> Fraction | None:
    form = normal_form(text, "math", {})
    return Fraction(form.key) if form.sort == "number" else None


async def _number(case: GoldCase, reply: str) -> bool | None:
    if not (stated := stated_answer(reply, "math")):
        stated = reply.strip()
    if len(numbers_in(reply)) == 1 and not marked_answer(reply) and not _is_prose(reply):
        stated = normalise(reply)  # the words around its number may change it
    stated = re.sub(r"\A<([^<>]+)>\Z", r"\1", stated)  # as in the instructions' placeholder
    stated = _CLOCK.sub(lambda time: "" if time[0] in case.question else time[0], stated)
    stated = re.sub(r"(?<![\d,.])(\d+),(\d\d?)(?![\d,])", r"\1.\2", stated)  # a decimal comma
    form, gold = normal_form(stated, "math", {}), normal_form(case.gold, "math", {})
    if form.sort == "formula" and await equal_answers(case.question, "math", reply, case.gold):
        return True
    result = _COMPOUND_UNIT.sub("", stated.rpartition("=")[2])
    if changes_its_number(result) or normal_form(result, "math", {}).sort == "formula":
        return False
    found = _value(stated) if form.sort == "number" else _result_in(stated, case.question)
    if found is None:
        return None if form.sort == "words" else False
    wanted = Fraction(gold.key)
    # Whether a percentage is written with its sign is no part of being right.
    signed, gold_signed = ("%" in text or "percent" in text for text in (stated, case.gold))
    readings = [found, found * Fraction(100) ** (signed - gold_signed)]
    close = any(
        each == wanted
        or (wanted.denominator > 1 and abs(each - wanted) <= abs(wanted) * Fraction(TOLERANCE))
        for each in readings
    )
    units = qualifiers_of(re.sub(r"\A\$([\d.,]+)\Z", r"\1 dollars", case.gold))
    return close and compatible(qualifiers_of(stated), units)


def _result_in(sentence: str, question: str) -> Fraction | None:
    """Of several numbers: the one after the last "=", or the one that the question lacks."""
    if re.search(r"(?i)\b(?:or|not)\b|或|不是", sentence):
        return None
    values = {_value(each) for each in numbers_in(sentence.rpartition("=")[2])}
    if len(values) > 1:
        values -= {_value(each) for each in numbers_in(question)}
    return values.pop() if len(values) == 1 else None


def _letters(case: GoldCase, text: str) -> str | None:
    form = normal_form(text, "general", options_of(case.question))
    return form.key if form.sort == "exact" and re.fullmatch("[A-J](,[A-J])*", form.key) else None


async def _choice(case: GoldCase, reply: str) -> bool | None:
    stated = marked_answer(reply) or reply.strip()
    chosen = _letters(case, stated) or _letters(case, stated.rpartition("\n")[2])
    if chosen is None and len(named := set(re.findall(r"\(?\b([A-J])\)", stated))) == 1:
        chosen = named.pop()
    return None if chosen is None else chosen == _letters(case, case.gold)


def _is_a_choice(case: GoldCase) -> bool:
    letters, options = _letters(case, case.gold), options_of(case.question)
    return letters is not None and (not options or set(letters.split(",")) <= options.keys())


def _is_short(case: GoldCase) -> bool:
    return len(case.gold) <= MAX_GOLD_CHARS and not _is_prose(case.gold)


async def _automatic(case: GoldCase, reply: str) -> bool | None:
    if options_of(case.question) and _is_a_choice(case):
        return await _choice(case, reply)
    is_number = normal_form(case.gold, case.kind, {}).sort == "number"
    return await (_math if is_number or case.kind == "math" else _same_meaning)(case, reply)


MATCHERS = {
    "auto": Matcher(
        _automatic,
        lambda case: _is_short(case) and case.kind != "code",
        "a short answer. Grade with --grader judge or exact, or give hidden_tests",
    ),
    "exact": Matcher(_exact, lambda case: True, ""),
    "numeric": Matcher(_number, lambda case: _value(case.gold) is not None, "a number"),
    "math": Matcher(_math, _is_short, "a number or a formula"),
    "choice": Matcher(_choice, _is_a_choice, "one of the choices, or its letter"),
}
