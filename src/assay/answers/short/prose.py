"""Find the answer in a reply with no marker: in its stressed words, its start or its conclusion."""

import re

from assay.answers.short.clauses import LEADS_ON
from assay.answers.short.cues import BECAUSE, CONCLUDES, NEGATION, THEREFORE, word_count
from assay.answers.short.echoes import MOST, share_echoed
from assay.answers.short.layout import Sentence, sentences_of
from assay.answers.short.markup import stressed_in, unwrapped
from assay.answers.short.parsing import value_of
from assay.answers.short.patterns import lazy
from assay.answers.short.quantities import amounts_in
from assay.answers.short.statements import StatementReader
from assay.answers.short.values import (
    Number,
    Picked,
    Qualified,
    Words,
    YesNo,
    sort_of_value,
    unnamed,
)

MAX_BARE_WORDS = 6
MAX_REMARKS = 6

_EXPLAINS = lazy(
    r"(?i)\W*(?:expla|reason|th(?:is|at)(?: is|'s) because|here(?: is|'s) (?:how|why|a|the)|why\b"
    r"|step|proof|to see|working|(?:th(?:is|at)|it) (?:comes|follows) from|you get (?:this|it))"
)
_REMARKS = lazy(
    r"(?i)\W*(?:where|note|notice|remember|fun fact|tip|incidentally|by (?:the way|comparison)"
    r"|for (?:comparison|reference|context|example)|(?:in|by) contrast|in (?:comparison|general)"
    r"|(?:that|this|it)(?:'s| is) (?:\w+ )?(?:about|roughly|also|below|above|more|less|the same"
    r"|equivalent))\b(?!.*\b(?:so|therefore|leaving)\b)"
)
_GOES_ON = lazy(
    r"(?i)\W*(?:then|next|now|but|however|after|add|subtract|multipl|divid|plus|with|includ"
    r"|altogether|th(?:is|at) (?:leaves|gives|makes|means))"
    r"|.*\b(?:then|now|total|left|remain|(?:down|up) to|brings?|ends? up|leav|also)"
)
_SUPPOSES = lazy(r"(?i)\W*(?:if|without|otherwise|had)\b[^=]*\b(?:would|you|'d)\b[^=]*\Z")
_REASON = rf"(?<=\w),? (?:{BECAUSE}) "
_SUM = r"\d[a-z ]{0,20}(?<! [a-z] )= ?\W?\d"
_SCALES_IT = lazy(r"(?i)\b(?:hal[fv]e?|double|twice|triple|square)(?: of)? (?:it|that|this)\b")
_ANY = lazy("")  # the cue that every sentence has
_IS_CUT_OFF = lazy(r"(?:[,:=]| (?:to|the|and|we|of|an?|by|so|then|with))\Z")


def unmarked(reply: str, reader: StatementReader) -> Picked | None:
    if re.fullmatch(r"(?s)(?:SELECT|WITH) .*", reply):
        return reader.read(reply, in_prose=True)
    sentences = sentences_of(reply)
    body = [each for each in sentences if not each.is_aside] or sentences[:1]
    if len(sentences) == 1:
        is_long = word_count(body[0].plain) > MAX_BARE_WORDS
        if is_long and _IS_CUT_OFF.search(body[0].plain):
            return None
        return reader.read(unwrapped(body[0].text), body[0].after, in_prose=is_long)
    if not body:
        return None
    opening = _opening(body[0], reader) if body[0] is sentences[0] else None
    return _chosen(opening, body, reader)


def _chosen(opening: Picked | None, body: list[Sentence], reader: StatementReader) -> Picked | None:
    """The opening or the conclusion. None where they differ and either could be the answer."""
    last, ending = _conclusion(body, reader)
    if not opening or (ending and _agree(opening, ending)):
        return ending
    if ending and type(unnamed(ending.value)) is not type(unnamed(opening.value)):
        is_open = isinstance(opening.value, Words | Qualified)
        if is_open or _may_be_a_step(opening, body[0], reader):
            return ending
        ending = ending if sort_of_value(ending.value) == reader.asked.wanted else None
    is_explained = len(body) > 1 and _EXPLAINS.match(body[1].plain)
    if is_explained or not _may_be_a_step(opening, body[0], reader):
        # What opens the reply is the answer, unless the reply then concludes with another.
        rivals = ending and (_stands_out(last, reader) or not ending.picked)
        cue = None if opening.picked and not is_explained else CONCLUDES
        return None if rivals or _is_overtaken(opening, body[1:], reader, cue) else opening
    first_echo, last_echo = (share_echoed(each.plain, reader.asked) for each in (body[0], last))
    if ending and _stands_out(last, reader):
        return ending if first_echo < MOST or last_echo or _goes_on(last) else None
    if ending and (_leads_on(last.plain) or first_echo <= last_echo):
        return ending
    cue = None if first_echo >= 0.5 and not _leads_on(body[0].plain) else _ANY
    return None if _is_overtaken(opening, body[1:], reader, cue) else opening


def is_final(found: Picked, line: str, after: str, reader: StatementReader) -> bool:
    """Whether a value is the answer, and not the first step of the working that follows it."""
    is_a_sum = "=" in found.text and not re.match(r"[A-Za-z]+ ?=", found.text)
    if not (found.picked or is_a_sum) or sort_of_value(found.value) not in ("number", "formula"):
        return True
    later = [each for each in sentences_of(f"{line}\n{after}")[1:] if not each.is_aside]
    if not later or _EXPLAINS.match(later[0].plain):
        return True
    return not _is_overtaken(found, later, reader, None if stressed_in(line) else _ANY)


def _opening(first: Sentence, reader: StatementReader) -> Picked | None:
    if first.is_item or first.plain.endswith((":", "?")):
        return None
    is_bare = word_count(first.plain) <= 3 and not re.search(r"\d.*[=:]|[=:].*\d", first.plain)
    found = reader.read(unwrapped(first.text), first.after, in_prose=not is_bare)
    is_a_title = found and isinstance(found.value, Words) and reader.asked.wanted == "number"
    return None if is_a_title else found


def _conclusion(body: list[Sentence], reader: StatementReader) -> tuple[Sentence, Picked | None]:
    """The last value that stands out and is only remarked on, or else that of the last sentence."""
    if _IS_CUT_OFF.search(body[-1].plain):
        return body[-1], None
    for index in range(len(body) - 1, max(len(body) - 2 - MAX_REMARKS, -1), -1):
        sentence, later = body[index], body[index + 1 :]
        if _stands_out(sentence, reader) and (found := _read(sentence, reader)):
            cue = None if _is_firm(found, body, index, reader) else _ANY
            if not _is_overtaken(found, later, reader, cue):
                return sentence, found
            if not any(_goes_on(each) or _stands_out(each, reader) for each in later):
                return sentence, None
            break
    last = next((each for each in reversed(body) if not _is_a_remark(each, reader)), body[0])
    if last is not body[-1] and not _leads_on(last.plain) and _REMARKS.match(body[-1].plain):
        return last, None  # "That is about 5" may be a remark on a step, or the result
    found = _read(last, reader)
    if found and isinstance(found.value, Number) and found.value.amount in reader.asked.numbers:
        worked = [each for each in body[-2:] if "=" in each.plain or _leads_on(each.plain)]
        return last, found if worked or not found.picked or len(body) == 1 else None
    is_a_name = found and found.picked and sort_of_value(found.value) in ("words", "choice")
    return last, None if is_a_name and not _leads_on(last.plain) else found


def _is_firm(found: Picked, body: list[Sentence], index: int, reader: StatementReader) -> bool:
    """Whether it is given as the answer, so that a later number replaces it only with a cue."""
    echo, *later = (share_echoed(each.plain, reader.asked) for each in body[index:])
    if stressed_in(body[index].text):
        return bool(echo) or not found.picked
    return not _leads_on(body[index].plain) and (index == 0 or echo > 2 * max(later, default=0))


def _is_a_remark(sentence: Sentence, reader: StatementReader) -> bool:
    """Whether it only comments: by its opening words, or by having no new number to give."""
    text = re.split(_REASON, sentence.plain)[0]
    if _REMARKS.match(text) or reader.asked.wanted not in ("number", "formula"):
        return bool(_REMARKS.match(text))
    is_new = set(amounts_in(text, reader.asked)) - reader.asked.numbers
    changes_it = re.search(NEGATION, text) or _SCALES_IT.search(text)
    return not (is_new or changes_it or _goes_on(sentence) or _read(sentence, reader))


def _read(sentence: Sentence, reader: StatementReader) -> Picked | None:
    if sentence.is_item and reader.asked.wanted not in ("number", "formula", "date"):
        return None  # it is one of several, or a review of the options
    found = reader.read(unwrapped(sentence.text), sentence.after, in_prose=True)
    is_claimed = _leads_on(sentence.plain) or re.search(r"(?:\b(?:is|was)|'s) \*\*", sentence.text)
    is_a_name = found and found.picked and isinstance(found.value, Words)
    if is_a_name and not (is_claimed or share_echoed(sentence.plain, reader.asked)):
        return None  # it is only mentioned
    closes_a_check = found and isinstance(found.value, YesNo) and reader.asked.wanted == "number"
    return None if closes_a_check else found


def _stands_out(sentence: Sentence, reader: StatementReader) -> bool:
    """Whether it is stressed, drawn as a conclusion, or says most of the question again."""
    if _REMARKS.match(sentence.plain):
        return False
    is_stressed = any(not reader.asked.quotes(each) for each in stressed_in(sentence.text))
    is_an_echo = share_echoed(sentence.plain, reader.asked) >= MOST and "=" not in sentence.plain
    return is_stressed or is_an_echo or bool(CONCLUDES.match(sentence.plain))


def _leads_on(text: str) -> bool:
    return bool(
        not word_count(text) or "=" in text or LEADS_ON.search(text) or CONCLUDES.match(text)
    )


def _goes_on(sentence: Sentence) -> bool:
    """Whether it has a sign of being more of the working."""
    text = re.split(_REASON, sentence.plain)[0]
    has_a_sum = re.search(_SUM, sentence.plain)
    return bool(has_a_sum or _GOES_ON.match(text) or _leads_on(text))


def _may_be_a_step(found: Picked, sentence: Sentence, reader: StatementReader) -> bool:
    if sort_of_value(found.value) not in ("number", "formula", "date"):
        concludes_later = re.search(rf"(?i)\b(?:{THEREFORE})\b", sentence.after)
        return bool(found.picked and concludes_later and not _stands_out(sentence, reader))
    is_announced = stressed_in(sentence.text) and share_echoed(sentence.plain, reader.asked) >= 0.5
    is_a_formula = sort_of_value(found.value) == "formula" and value_of(found.text, reader.asked)
    return "=" in sentence.plain or bool((found.picked or is_a_formula) and not is_announced)


def _is_overtaken(
    found: Picked,
    later: list[Sentence],
    reader: StatementReader,
    cue: re.Pattern[str] | None = None,
) -> bool:
    """Whether the last later sentence that has the cue, or goes on, comes to another value."""
    for sentence in reversed(later):
        text = re.split(_REASON, sentence.plain)[0]
        if _SCALES_IT.search(text) and not re.search(r"\d", text):
            return True
        goes_on = cue.match(text) if cue else _goes_on(sentence)
        if not goes_on or _REMARKS.match(text) or (cue is not _ANY and _SUPPOSES.match(text)):
            continue
        other = _read(sentence, reader)
        if other and (sort_of_value(other.value) != "words" or _stands_out(sentence, reader)):
            amount = getattr(unnamed(other.value), "amount", None)
            if amount not in reader.asked.numbers - {None} or _leads_on(sentence.plain):
                return not _agree(found, other)
        if sort_of_value(found.value) not in ("number", "formula", "date"):
            if CONCLUDES.match(text) and found.text.lower() not in text.lower():
                return True
            continue
        own = amounts_in(found.text.rpartition("=")[2], reader.asked)
        text = sentence.plain if re.search(_SUM, sentence.plain) else text
        amounts = amounts_in(text.rpartition("=")[2], reader.asked)
        new = [each for each in amounts if each not in reader.asked.numbers]
        if results := (amounts[:1] if "=" in text else []) + new:
            return results[-1] not in own
    return False


def _agree(first: Picked, second: Picked) -> bool:
    one, other = unnamed(first.value), unnamed(second.value)
    return getattr(one, "amount", one) == getattr(other, "amount", other)
