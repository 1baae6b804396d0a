"""Find the answer in a reply with no marker. Only its start and its conclusion can hold one."""

import re

from assay.answers.short.cues import SENTENCE_END, word_count
from assay.answers.short.markers import TAIL_CHARS
from assay.answers.short.markup import BULLET, plain, unwrapped
from assay.answers.short.parsing import value_of
from assay.answers.short.quantities import amounts_in
from assay.answers.short.statements import StatementReader
from assay.answers.short.values import (
    Formula,
    Found,
    Named,
    Number,
    Qualified,
    YesNo,
    sort_of_value,
    unnamed,
)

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
    if not opening or (ending and _amount(opening) == _amount(ending)):
        return ending
    sentences = _sentences(reply)
    if _may_be_a_step(opening) or (
        ending and isinstance(opening.value, Named | Formula | Qualified)
    ):
        is_explained = _COMMENTS.match(" ".join(sentences[1:]))
        stands = is_explained or (not ending and is_final(opening, first, rest, reader))
        return opening if stands else ending
    # A value that opens the reply is the answer, unless the reply then comes to another.
    if ending and type(ending.value) is type(opening.value):
        concludes = _CONCLUDES.match(sentences[-1]) or value_of(sentences[-1], reader.asked)
        return None if concludes or ("=" in first and "=" in rest) else opening
    return opening


def _may_be_a_step(found: Found) -> bool:
    is_a_sum = isinstance(found.value, Named) and not found.value.name.isalpha()
    return (found.picked or is_a_sum) and sort_of_value(found.value) in ("number", "formula")


def is_final(found: Found, line: str, after: str, reader: StatementReader) -> bool:
    """Whether a number is the answer, and not the first step of the working that follows it."""
    if not _may_be_a_step(found):
        return True
    later = " ".join(_sentences(f"{line}\n{after}")[1:])
    _, equals, last = later.rpartition("=")
    amounts = amounts_in(last[-2000:], reader.asked)
    results = amounts[:1] if equals else []
    results += [each for each in amounts if each not in reader.asked.numbers]
    return bool(_COMMENTS.match(later)) or results[-1:] in ([], [_amount(found)])


def conclusion(text: str, reader: StatementReader) -> Found | None:
    """The value in the last sentence, if that is no comment on an earlier one."""
    sentences = _sentences(text)
    if not sentences or (_COMMENTS.match(last := sentences[-1]) and not last.startswith("Step")):
        return None
    if len(_OPTION_LINE.findall(text)) > 1 and _OPTION_LINE.match(last):
        return None
    if len(sentences) > 1 and re.search(r"(?i)\b(?:not|wrong|incorrect)\b[^.]*:\Z", sentences[-2]):
        return None
    found = reader.read(re.sub(r"\AStep \d+\W+", "", last), in_prose=True)
    if found and isinstance(found.value, Number) and found.value.amount in reader.asked.numbers:
        is_a_result = _CONCLUDES.match(last) or "=" in last or value_of(last, reader.asked)
        return found if is_a_result or len(sentences) == 1 or "=" in sentences[-2] else None
    closes_a_check = found and isinstance(found.value, YesNo) and re.match(r"Yes\W+\w", last)
    return None if closes_a_check else found


def _opening(first: str, rest: str, reader: StatementReader) -> Found | None:
    is_a_step = re.match(r"\W*1[.)] ", first) and re.search(r"\b2[.)] ", first + rest)
    is_a_review = _OPTION_LINE.match(first) and _OPTION_LINE.match(rest.lstrip(" "))
    if is_a_step or is_a_review or re.match(r"#|\W*Step|.*[:?]\W*\Z", first):
        return None
    is_bare = (
        rest
        and word_count(first) <= 3
        and not re.search(r"\d.*[=:]|[=:].*\d", first)
        and not re.match(r"(?i)\W*(?:sure|ok|let|great|good|well|hmm)", first)
    )
    return reader.read(unwrapped(first), rest, in_prose=not is_bare)


def _amount(found: Found) -> object:
    value = unnamed(found.value)
    return value.amount if isinstance(value, Number) else value


def _sentences(text: str) -> list[str]:
    lines = [plain(line[-2000:]) for line in text.splitlines()[-60:]]
    parts = [each.strip() for line in lines for each in re.split(SENTENCE_END, line)]
    return [each for each in parts if not _PLEASANTRY.match(each)]
