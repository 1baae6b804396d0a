"""Reduce answers that differ only in how they are written to one form."""

import ast
import json
import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from assay.confidence.numbers import exact_number
from assay.confidence.qualifiers import Qualifiers, compatible, qualifiers_of
from assay.core.fences import parse_python
from assay.core.short_answer import normalise, sole_number, stated_answer
from assay.core.task import Kind

MAX_FORMULA_CHARS = 300

_OPTION = re.compile(r"(?:(?<!\S)|(?<=[?。,;]))\(?([A-J])[.):、] *")
_LETTER = re.compile(
    r"(?:(?i:option|choice) |选项?|选择)? ?[(\[]?"
    r"(?:([A-Ja-j])(?:[.:)\]]*|选项)|([A-J])(?:[).:、]| -)[ *]*(.+))"
)
_LETTERS = re.compile(r"\(?[A-J]\)?(?:(?:,? and |[,、和&] ?| & )\(?[A-J]\)?)+")
# Dates, times, ranges, scores and other bases are not sums.
_NOT_A_SUM = re.compile(r"[\d.]+(?: ?[-–:/x] ?[\d.]+)+|\w+_\{?\d+\}?")
_DRESS = re.compile(r"\\left|\\right|\\[,!; ]|\\[()\[\]]|\$|[€£¥](?=\d)|\^\{?\\circ\}?|°(?![a-z])")
_UNIT = re.compile(r" ?(?:[a-z]{2,}(?:[ /][a-z]+){0,2}|[\u4e00-\u9fff]{1,4})\Z| [gmlsh]\Z")
_NOT_UNITS = re.compile(
    r"\b(?:pi|[ap]m|or|more|less|fewer|sqrt|half|third|quarter|\w+th|dozen|squared|thousand)s?\b"
    r"|illion|半|以[上下]"
)
_MONEY_OR_COUNT = re.compile(r" ?(?:dollars?|元|个)\Z")
_WORD = re.compile(r"(?<![\\a-z])(?!sqrt|sin|cos|tan|log|exp)[a-z]{3}|\bor\b|[^\x00-\x7fπ√×²³]")
_ENVIRONMENT = re.compile(r"\\(?:begin|end)\{\w+\}")


@dataclass(frozen=True, slots=True)
class Form:
    """An answer's normal form.

    Answers with equal keys mean the same, unless they have `qualifiers` that conflict. `sort` says
    what else could show that they do.
    """

    key: str
    sort: Literal["exact", "number", "formula", "words"]
    qualifiers: Qualifiers = frozenset()


def options_of(question: str) -> dict[str, str]:
    """The choices that a question lists, by letter."""
    question = unicodedata.normalize("NFKC", question[-20_000:])
    marks = list(_OPTION.finditer(question))
    ends = [mark.start() for mark in marks[1:]] + [len(question)]
    listed = {
        mark[1]: question[mark.end() : end].partition("\n")[0].strip(" ,;")
        for mark, end in zip(marks, ends, strict=False)
    }
    return listed if {"A", "B"} <= listed.keys() else {}


def normal_form(answer: str, kind: Kind, options: dict[str, str]) -> Form:
    if kind == "code":
        parsed = [ast.dump(statement) for statement in parse_python(answer)]
        return Form(" ".join(parsed or answer.split()), "exact")
    if answer.lstrip().startswith(('{"', '["', "[{", "{\n")):
        try:
            return Form(json.dumps(json.loads(answer), sort_keys=True), "exact")
        except (ValueError, RecursionError):
            pass
    answer = normalise(answer)
    if _LETTERS.fullmatch(answer):
        return Form(",".join(sorted(re.findall(r"\b[A-J]\b", answer, re.ASCII))), "exact")
    # With no list to go by, only a bracket shows that "B) Rome" is a choice and "B. Smith" is not.
    letter = _LETTER.fullmatch(answer)
    if letter and (letter[1] or letter[2] in options or answer.lstrip("(")[1:2] == ")"):
        return Form((letter[1] or letter[2]).upper(), "exact")
    form = _plain_form(answer, kind)
    chosen = [
        each for each, text in options.items() if agree(_plain_form(normalise(text), kind), form)
    ]
    return Form(chosen[0], "exact") if len(chosen) == 1 else form


def reply_form(question: str, kind: Kind, reply: str) -> Form:
    """The form of the answer that a reply states, or else of the whole reply."""
    return normal_form(stated_answer(reply, kind) or reply, kind, options_of(question))


def agree(first: Form, second: Form) -> bool:
    return first.key == second.key and compatible(first.qualifiers, second.qualifiers)


def _plain_form(answer: str, kind: Kind) -> Form:
    text = _DRESS.sub("", answer.lower().replace("−", "-").replace("{,}", ",").replace("\\%", "%"))
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text.strip())
    text = re.sub("[¼-¾⅐-⅞]", lambda sign: unicodedata.normalize("NFKC", sign[0]), text)
    text = text.replace("\N{FRACTION SLASH}", "/")
    number = _number(text, kind)
    if number is None and kind == "math" and (sole := sole_number(answer)):
        number = _number(sole.lower() + "%" * ("%" in text), kind)
    if number is not None:
        return Form(number, "number", qualifiers_of(answer))
    if _NOT_A_SUM.fullmatch(text):
        return Form(text.replace(" ", "").replace("–", "-"), "exact")
    wordless = len(text) <= MAX_FORMULA_CHARS and not _WORD.search(_ENVIRONMENT.sub("", text))
    if wordless and re.search(r"[\d\\^π√]|\w ?[-+*/=] ?\w", text):
        return Form(
            re.sub(r"(\\[a-z]+ (?=[a-z])|\d (?=\d))| ", r"\1", text),
            "formula" if kind == "math" or "\\" in text else "words",
        )
    # Punctuation goes, but not a sign or what is part of a number or a name such as C#.
    words = re.sub(
        r"""["'“”‘’«»《》「」*_?。、()]|!(?!\))|[.,;:](?!\d)|(?<=[^\W\d])-(?=[^\W\d])""", " ", text
    )
    words = re.sub(r"\A(?:the|an?) (?=\S)", "", " ".join(words.split()))
    return Form(re.sub(r"(?<=[\u4e00-\u9fff]) | (?=[\u4e00-\u9fff])", "", words) or text, "words")


def _number(text: str, kind: Kind) -> str | None:
    """In a sum the question sets the unit, so it can go. Elsewhere 5 km is not 5 miles."""
    if len(text) > MAX_FORMULA_CHARS:
        return None
    for end in range(len(text), 0, -1):
        rest = text[end:]
        is_unit = kind == "math" and _UNIT.fullmatch(rest) and not _NOT_UNITS.search(rest)
        if not rest or is_unit or _MONEY_OR_COUNT.fullmatch(rest):
            splits_a_word = rest[:1].isascii() and (text[end - 1] + rest[:1]).isalpha() and rest
            if not splits_a_word and (number := exact_number(text[:end])) is not None:
                return str(number)
    return None
