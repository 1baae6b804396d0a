"""Read a whole reply: choose the statement that gives its answer, or find that it gives none."""

import ast
import re
from dataclasses import replace
from itertools import islice

from assay.answers.base import Reading
from assay.answers.short.cues import word_count
from assay.answers.short.markers import (
    Statement,
    fenced,
    is_only_a_marker,
    statements,
    without_thoughts,
)
from assay.answers.short.markup import bare, plain, tidied
from assay.answers.short.patterns import lazy
from assay.answers.short.prose import is_final, unmarked
from assay.answers.short.sentences import is_in_doubt
from assay.answers.short.statements import StatementReader
from assay.answers.short.units import UNIT, unit_named
from assay.answers.short.values import Absent, Code, Number, Picked, Unread, Words, unnamed
from assay.answers.short.words import code_of, record_of
from assay.core.fences import extract_code, parse_python

_MAX_REFUSAL_CHARS = 400
_MAX_SHOWN_WORDS = 8

DOES_NOT_KNOW = (
    r"I (?:really |honestly )?(?:do not|don't) (?:know|have (?:enough|that|the|any))|I have no idea"
    r"|(?:I'm |I am )?(?:not sure|unsure)|no idea|I (?:can ?not|can't) (?:determine|tell|say|find)"
    r"|我?不知道|我不确定|je ne sais pas|ich wei(?:ß|ss) (?:es )?nicht|no (?:lo )?sé"
)
_SORRY = r"(?:I'm|I am) (?:sorry|afraid)|sorry(?=[,.] )|I apologi[sz]e|很?抱歉|对不起"
_DECLINES = (
    r"(?:I'm|I am) (?:unable|not able)|as an AI\b|我(?:无法|不能)"
    r"|I (?:can ?not|can't|won't|will not|must decline|decline|refuse)\b"
    r"|I(?:'d| would)? (?:rather|prefer (?:not|to not))\b"
)
_APOLOGY = lazy(rf"(?i)\W*(?:{_SORRY}|unfortunately(?=, I))\W*(?:but )?")
_REFUSAL = lazy(rf"(?i)\W*(?:{DOES_NOT_KNOW}|{_DECLINES})")
_ANSWERS_ANYWAY = lazy(
    r"(?i)\d|但|\b(?:but|however|though|maybe|perhaps|probably|guess|think|believe|likely"
    r"|it's|it is)\b"
)
_NUMBERED_TASK = r"(?i)\b(?:problem|question|task|exercise|part|item|step) #?\d+"
_UNIT_AFTER = lazy(rf"(?![A-Z$]|in\b|second |units?\b){UNIT}")
_LEADING_NUMBER = lazy(
    r"[-$€£ ]*(\d[\d,]*+(?:\.\d++)?+(?:/\d+)?(?: (?:thousand|[mb]illion)|[万亿])?)"
    r"(?![\\^e]| \d| [x×])"
)


def read_answer(reply: str, reader: StatementReader) -> Reading:
    shown = without_thoughts(reply)
    if not shown and re.sub(r"</?\w+>", "", reply).strip():
        return _unsure(reply, reply)  # it stopped while it was still thinking
    if is_only_a_marker(shown):
        return Reading("nothing", shown)
    shown = re.sub(r"(?i)(?<=\s)\**(?:final )?answer\**:[* ]*\Z", "", shown).strip()
    marked = list(islice(statements(shown), 3))
    text = marked[0].text if marked else shown
    if _refuses(text):
        return Reading("nothing", text)
    if marked and marked[0].marker == "doubtful box":
        return _unsure(shown, shown)
    found = _marked(marked, reader) if marked else _unmarked(shown, reader)
    if found is None:
        return _unsure(text, shown)
    maths = reader.asked.maths
    has_a_short_form = marked or (maths and not isinstance(found.value, Words | Code))
    short = _short(found, text if marked else found.text, maths) if has_a_short_form else None
    return Reading("value", text, short, found.value)


def read_program(reply: str) -> Reading:
    """Python is compared by its syntax tree, and any other language by its tokens."""
    shown = without_thoughts(reply) if reply.lstrip().startswith("<think") else reply.strip()
    if is_only_a_marker(shown) or (_refuses(shown) and "```" not in shown):
        return Reading("nothing", shown)
    code = extract_code(shown)
    try:
        tree = tuple(map(ast.dump, parse_python(code)))
    except (RecursionError, ValueError):
        tree = ()
    return Reading("value", shown, None, Code(tree) if tree else code_of(code))


def _marked(marked: list[Statement], reader: StatementReader) -> Picked | None:
    last, *earlier = marked
    if last.marker == "fence":
        return _block(last.text, reader)
    boxed = StatementReader(replace(reader.asked, maths=True)) if last.marker == "box" else None
    found = (boxed or reader).read(last.text, last.after)
    unit = _UNIT_AFTER.match(plain(last.after[:60].partition("\n")[0])) if boxed else None
    if found and unit and isinstance(found.value, Number) and not found.value.unit:
        found = replace(found, value=replace(found.value, unit=unit_named(unit[0])))
    if found and last.marker == "sentence" and isinstance(found.value, Words) and earlier:
        # "The answer is an integer" is a remark on the value before it.
        typed = _marked(earlier, reader) if not earlier[0].text.endswith(last.text) else None
        if typed and not isinstance(typed.value, Words | Absent):
            return typed if word_count(found.text) > 1 and found.text.islower() else None
    return found if found and is_final(found, last.text, last.after, reader) else None


def _unmarked(reply: str, reader: StatementReader) -> Picked | None:
    if (block := fenced(reply)) is not None:
        return _block(block, reader)
    if record := record_of(reply):
        return Picked(record, reply)
    is_last = reply.endswith("```") and not is_in_doubt(
        reply.partition("```")[0][-200:], reader.asked
    )
    if reply.count("```") == 2 and (reader.asked.wanted == "code" or is_last):
        return _block(extract_code(reply), reader)
    return unmarked(reply, reader)


def _block(text: str, reader: StatementReader) -> Picked:
    """A fenced block is code, unless it is one line that reads as something else."""
    found = reader.read(text) if "\n" not in text else None
    is_a_command = reader.asked.wanted == "code" or (" " in text and reader.asked.wanted != "words")
    if found and not (isinstance(found.value, Words) and is_a_command):
        return found
    return Picked(record_of(text) or code_of(text), text)


def _short(found: Picked, text: str, maths: bool) -> str:
    """For a sum, the number alone. Otherwise a short line as it stands, or a long one's value."""
    if maths and isinstance(number := unnamed(found.value), Number):
        result = bare(found.text.rpartition("=")[2].strip())
        has_words = re.search(
            r"(?<![\\A-Za-z])(?:[A-Za-z]{3}|It |So )|[\u4e00-\u9fff]", plain(text[:200])
        )
        if has_words and (digits := _LEADING_NUMBER.match(result)):
            return tidied("-" * (number.amount < 0) + digits[1])
        if has_words or "=" in text:
            return tidied(result)
    is_whole = word_count(text) <= _MAX_SHOWN_WORDS or found.text == plain(text[:2000])
    return tidied(text if is_whole else found.text)


def _refuses(text: str) -> bool:
    if len(text) > _MAX_REFUSAL_CHARS:
        return False
    text = plain(text)
    rest = text[apology.end() :] if (apology := _APOLOGY.match(text)) else text
    declines = _REFUSAL.match(rest) or (apology and not rest)
    return bool(declines) and not _ANSWERS_ANYWAY.search(re.sub(_NUMBERED_TASK, "", rest))


def _unsure(text: str, reply: str) -> Reading:
    return Reading("unsure", text, None, Unread(" ".join(reply.split())))
