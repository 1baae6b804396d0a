"""Find the answer in a reply with no marker. Only its start and its conclusion can hold one."""

import re

from assay.answers.short.markers import BULLET, TAIL_CHARS
from assay.answers.short.markup import plain, unwrapped
from assay.answers.short.parsing import value_of
from assay.answers.short.quantities import amounts_in
from assay.answers.short.statements import SENTENCE_END, StatementReader, word_count
from assay.answers.short.values import Choice, Found, Number, Words, YesNo

MAX_BARE_WORDS = 6
_CONCLUDES = re.compile(r"(?i)\W*(?:so|thus|therefore|hence|in total|finally|所以|因此)(?![a-z])")
_COMMENTS = re.compile(
    r"(?i)\W*(?:check|to (?:check|verify)|verif|let(?: me|'s) (?:double.)?(?:check|verify)|note"
    r"|expla|reason|th(?:is|at)(?: is|'s) because|here(?: is|'s) (?:how|why)|why\b|step|proof)"
)
_PLEASANTRY = re.compile(r"(?i)\W*(?:(?:I )?hope|let me know|feel free|done\b|\Z)")
_OPTION_LINE = re.compile(r"(?m)^\W{0,5}[A-Z][.):]\W* \w")


def unmarked(reply: str, reader: StatementReader) -> Found | None:
    if len(reply) > TAIL_CHARS:
        return conclusion(reply[-TAIL_CHARS:].partition(" ")[2], reader)
    first, _, rest = reply.partition("\n")
    if not rest.strip() and not re.search(SENTENCE_END, plain(first).rstrip("。")):
        return reader.read(unwrapped(first), in_prose=word_count(first) > MAX_BARE_WORDS)
    if re.fullmatch(r"(?s)\\\[.*\\\]|\$\$.*\$\$|(?:SELECT|WITH) .*", reply):
        return reader.read(unwrapped(reply), in_prose=True)
    if all(re.match(BULLET, line) and word_count(line) < 4 for line in reply.splitlines()):
        return reader.read(reply)
    opening, ending = _opening(first, rest, reader), conclusion(reply, reader)
    if opening and ending and opening.value != ending.value:
        # A value alone on the first line is the answer, unless the reply then comes to another.
        last = _sentences(reply)[-1]
        if _CONCLUDES.match(last) or value_of(last, reader.asked):
            agrees = isinstance(opening.value, Number) and isinstance(ending.value, Number)
            agrees = agrees and _amount(opening) == _amount(ending)
            return ending if agrees or not stands_alone(opening, first) else None
        if not stands_alone(opening, first) and not _COMMENTS.match(
            " ".join(_sentences(reply)[1:])
        ):
            return ending if _amount(opening) == _amount(ending) or "=" in first else None
    if opening and isinstance(opening.value, Number) and not ending:
        return opening if is_final(opening, first, rest, reader) else None
    return opening or ending


def stands_alone(found: Found, line: str) -> bool:
    """Whether the value opens its line, and is not drawn from a sentence or a sum."""
    opening = plain(line).lstrip("$€£(\"'")
    if isinstance(found.value, Choice | YesNo | Words):
        return True
    first = re.split(SENTENCE_END, opening)[0]
    return opening.startswith(found.text.lstrip("$€£(\"'")) and "=" not in first


def is_final(found: Found, line: str, after: str, reader: StatementReader) -> bool:
    """Whether a number is the answer, and not the first step of the working that follows it."""
    if not isinstance(found.value, Number) or stands_alone(found, line):
        return True
    later = " ".join(_sentences(f"{line}\n{after}")[1:])
    new = [
        each for each in amounts_in(later[:2000], reader.asked) if each not in reader.asked.numbers
    ]
    return bool(_COMMENTS.match(later)) or new[-1:] in ([], [found.value.amount])


def conclusion(text: str, reader: StatementReader) -> Found | None:
    """The value in the last sentence, if that is no comment on an earlier one."""
    sentences = _sentences(text)
    if not sentences or _COMMENTS.match(last := sentences[-1]) and not last.startswith("Step"):
        return None
    if len(_OPTION_LINE.findall(text)) > 1 and _OPTION_LINE.match(last):
        return None
    if len(sentences) > 1 and re.search(r"(?i)\b(?:not|wrong|incorrect)\b[^.]*:\Z", sentences[-2]):
        return None
    found = reader.read(re.sub(r"\AStep \d+\W+", "", last), in_prose=True)
    if found and isinstance(found.value, Number) and found.value.amount in reader.asked.numbers:
        is_a_result = _CONCLUDES.match(last) or "=" in last or value_of(last, reader.asked)
        return found if is_a_result or len(sentences) == 1 or "=" in sentences[-2] else None
    # "Yes, that works" closes a check.
    return (
        None
        if found and isinstance(found.value, YesNo) and last[:3] == "Yes" and len(last) > 4
        else found
    )


def _opening(first: str, rest: str, reader: StatementReader) -> Found | None:
    is_a_step = re.match(r"\W*1[.)] ", first) and re.search(r"\b2[.)] ", first + rest)
    is_a_review = _OPTION_LINE.match(first) and _OPTION_LINE.match(rest.lstrip(" "))
    if is_a_step or is_a_review or re.match(r"#|.*[:?]\W*\Z", first):
        return None
    is_emphasised = unwrapped(first) != first.strip() or not first.rstrip().endswith((".", "!"))
    is_bare = is_emphasised and word_count(first) <= 3
    return reader.read(unwrapped(first), rest, in_prose=not is_bare)


def _amount(found: Found) -> object:
    return found.value.amount if isinstance(found.value, Number) else found.value


def _sentences(text: str) -> list[str]:
    lines = [plain(line[-2000:]) for line in text.splitlines()[-60:]]
    parts = [each.strip() for line in lines for each in re.split(SENTENCE_END, line)]
    return [each for each in parts if not _PLEASANTRY.match(each)]
