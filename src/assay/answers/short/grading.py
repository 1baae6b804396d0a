"""The built-in ways to hold a reply against a gold answer."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from assay.answers.base import Graded
from assay.answers.short.cues import word_count
from assay.answers.short.gold import Gold
from assay.answers.short.markers import stated_answer, without_thoughts
from assay.answers.short.markup import tidied
from assay.answers.short.question import Asked
from assay.answers.short.reader import ShortAnswer
from assay.answers.short.statements import MAX_WORDS
from assay.answers.short.values import Choice, Number, Qualified, Words, unnamed
from assay.core.task import Kind

MAX_GOLD_CHARS = 200


@dataclass(frozen=True)
class Matcher:
    """One way to check a reply against a gold answer.

    `grade` takes the question, its kind, the reply and the gold, and `suits` all but the reply.
    `needs` describes, for an error message, the gold that `suits` accepts.
    """

    grade: Callable[[str, Kind, str, str], Awaitable[Graded]]
    suits: Callable[[str, Kind, str], bool]
    needs: str


async def _automatic(question: str, kind: Kind, reply: str, gold: str) -> Graded:
    return await ShortAnswer(question, kind).grade(reply, gold)


async def _math(question: str, kind: Kind, reply: str, gold: str) -> Graded:
    return await ShortAnswer(question, "math").grade(reply, gold)


async def _choice(question: str, kind: Kind, reply: str, gold: str) -> Graded:
    return await ShortAnswer(question, "general").grade(reply, gold)


async def _exact(question: str, kind: Kind, reply: str, gold: str) -> Graded:
    """The same text apart from case and spacing, as the whole reply or as its marked answer."""

    def folded(text: str) -> str:
        return " ".join(text.split()).casefold()

    def trimmed(text: str) -> str:
        """`tidied` strips marks from the ends, and they can be part of an answer such as A*."""
        return folded(tidied(text) + "".join(re.findall(r"[*_]", text)))

    reading = ShortAnswer(question, kind).read(reply)
    expected = stated_answer(gold) or gold
    whole = re.sub(r"\A(-?\d+)\.0+\Z", r"\1", expected)  # as pandas saves a whole number
    if folded(without_thoughts(reply)) in map(folded, (gold, expected, whole)):
        return Graded(True, reading)
    stated = stated_answer(reply)
    withdrawn = isinstance(reading.value, Qualified) and reading.value.how == "withdrawn"
    return Graded(bool(stated and not withdrawn and trimmed(stated) == trimmed(expected)), reading)


def _gold(question: str, kind: Kind, gold: str) -> Gold:
    return Gold.of(gold, Asked.of(question, kind == "math"))


def _is_short(question: str, kind: Kind, gold: str) -> bool:
    found = _gold(question, "math", gold)
    is_prose = isinstance(found.value, Words) and word_count(found.text) > MAX_WORDS
    return len(found.text) <= MAX_GOLD_CHARS and not is_prose


def _is_a_number(question: str, kind: Kind, gold: str) -> bool:
    return isinstance(unnamed(_gold("", "math", gold).value), Number)


def _is_a_choice(question: str, kind: Kind, gold: str) -> bool:
    return isinstance(_gold(question, "general", gold).value, Choice)


MATCHERS = {
    "auto": Matcher(
        _automatic,
        lambda question, kind, gold: kind != "code" and _is_short(question, kind, gold),
        "a short answer. Grade with --grader judge or exact, or give hidden_tests",
    ),
    "exact": Matcher(_exact, lambda question, kind, gold: True, ""),
    "numeric": Matcher(_math, _is_a_number, "a number"),
    "math": Matcher(_math, _is_short, "a number or a formula"),
    "choice": Matcher(_choice, _is_a_choice, "one of the choices, or its letter"),
}
