"""Pick the value out of a whole sentence, such as "She has 13 eggs" or "The capital is Lima"."""

import re
from collections.abc import Iterator
from dataclasses import replace

from assay.answers.short.cues import (
    BOUNDS,
    BOUNDS_AFTER,
    CHANGES_A_NUMBER,
    LOSS,
    NEGATION,
    word_count,
)
from assay.answers.short.parsing import phrase_of, value_of
from assay.answers.short.quantities import QUANTITY, described, nouns_at, number_of
from assay.answers.short.question import Asked
from assay.answers.short.values import (
    Found,
    Items,
    Moment,
    Named,
    Number,
    Qualified,
    Words,
    YesNo,
    sort_of_value,
)

MAX_NAME_WORDS = 6

_OPERAND = r"(?:[$(] ?)*(?:\d[\d.,]*+(?: \d{3})?|\.\d+)(?: ?[%)])*"
_TERM = rf"{_OPERAND}(?: ?(?!x\b)[a-z]{{2,}}(?:/[a-z]+)?){{0,2}}\)?"
_OPERATOR = r" ?(?:[-+*/×÷x]|\\times|\\cdot|\\div) ?"
_WORKING = re.compile(rf"(?<![A-Za-z\d.,]){_TERM}(?:{_OPERATOR}{_TERM})++ ?= ?")
_RESULT = "\0"  # stands where a sum was taken out, just before its result
_LABEL = re.compile(r"(?:\A|[^\W\d]{2}[,:]? )[A-Za-z] ?\Z|[^\W\d]{2}\)? ?\Z")
_NEEDS_AT_LEAST = re.compile(r"\b((?:needs?|requires?|must)(?: \w+){0,2}) at least")
_NEW_CLAUSE = re.compile(r"(?<!\d),|, |\b(?:so|then|therefore|thus|for a total of)\b")
_IS_CLAIMED = re.compile(r"\b(?:is|are|was|were|be|has|have|had|and) \Z|\d(?: to| out of|,) \Z")
_HAS_A_PARTNER = re.compile(r"(?: \w+)?,? and \W?\d|(?: \w+)?, and |,? to \W?\d|, \d")
_LEADS_TO_A_NUMBER = re.compile(
    r"(?i)(?:\A|(?:[^\W\d]{2}\)?|\AA): ?|[=≈] ?|[→∴✅|>] |[^\W\d] \("
    r"|[\u3040-\u9fff\uac00-\ud7af][,:]? ?"
    r"|\b(?:is|are|was|were|be|in|on|at|by|for|total|only|about|so|just|thus|therefore),? )\Z"
)
_OTHER_LINKS = re.compile("and|but|from|within|besides|times|beyond|versus|vs|minimum|maximum|max")
_ENDS_A_NUMBER = re.compile(r"[ .,;:)'\"。\u3040-\u9fff\uac00-\ud7af]|-[a-z]{2}|/[a-z]{2}|\Z")
_GOES_ON = re.compile(
    r" ?[-+*/×÷^_:(] ?[\d(]|[A-Za-z!多余]|[.,]\d| ?[-*/] ?[a-z]\b| ?\+| [b-z]\b"
    r"| (?:times|over|to the|out of|in|(?:\w+ )?\w+ than) \W?\d"
)
_HEARSAY = (
    r"\b(?:say|says|said|claims?|suppose|assume|might|tempting|doubt|far from|mistake|than|no"
    r"|without|too|if)\b|\?"
)
# "A total of 13" is 13, but "a multiple of 13" is not.
_AMOUNT_OF = (
    "total|sum|balance|profit|loss|gain|cost|price|value|amount|area|volume|length|width|height"
    "|distance|speed|rate|average|mean|probability|weight|mass|age|score|result|answer|increase"
    "|decrease|change|salary|population|temperature|time|perimeter|radius|difference|deficit"
)
_SMALL_WORDS = re.compile(
    "the|an?|of|in|on|at|to|for|is|was|are|were|has|have|that|which|this|its?|so|therefore|thus|s"
    "|correct|final|value|name|called|known|as|by|located|than|earth|world|city|answer|does|do|did"
)
_LINK = re.compile(
    r" (?:was|were|is) (?:(?P<verb>\w+) )?(?:by|in|on|at) "
    r"| (?:is|are|was|were|equals|would be|will be)(?: called| named| known as)?:? |[:是] ?"
)
_NARROWS = re.compile(r"\b(?:second|third|not|least|former|never)\b")
_LABELS = re.compile(
    r"(?i)(?:sentiment|label|category|class|result|output|verdict|conclusion|choice|option|A)"
)
_LEADING_WORDS = re.compile(r"(?:(?!(?:sqrt|sin|cos|tan|log|ln|pi) )(?:[A-Za-z']{2,}|a)[,:]? )+")


def value_in(sentence: str, asked: Asked) -> Found | None:
    """None unless one value stands out, with nothing around it that could change it."""
    ending = _ending(sentence, asked)
    if ending and isinstance(ending.value, Moment | Items):
        return replace(ending, picked=True)
    counts = asked.wanted == "number" or (asked.wanted == "formula" and "(" not in sentence)
    found = _number_in(sentence, asked) if counts else None
    found = verdict_in(sentence, asked) or found or _beside_the_question(sentence, asked) or ending
    return found and replace(found, picked=True)


def _number_in(sentence: str, asked: Asked) -> Found | None:
    """The one number that a sentence gives, leaving out its working and what the question gave."""
    sentence = _NEEDS_AT_LEAST.sub(r"\1", _WORKING.sub(_unless_in_a_formula, sentence))
    for clock in re.findall(r"(?i)\b\d\d?(?::\d\d)? ?[ap]m\b", sentence):
        sentence = sentence.replace(clock, "") if clock in asked.stem else sentence
    label, equals, _ = sentence.rpartition("=")
    if equals and (not _LABEL.search(label) or re.search(r"=.*(?:,|\band\b|\bor\b)", label)):
        return None  # one side of an equation is no answer
    if not (found := _claim(sentence, len(label), asked)):
        return None
    number = number_of(found, asked)
    before, after = sentence[: found.start()], sentence[found.end() :]
    is_a_result = before.endswith(_RESULT)
    if _RESULT in before:  # the clauses before a sum only say where its terms are from
        before = _NEW_CLAUSE.split(before.replace(_RESULT, "").lower())[-1]
    if number is None:
        return None
    for how, bound in BOUNDS.items():
        if re.search(rf"(?i)(?<![a-z])(?:{bound}) ?\Z", before):
            is_a_bound = before.count(" ") > 1 or not after
            return Found(Qualified(how, (number,)), sentence) if is_a_bound else None
    if re.search(rf"(?i)(?:{NEGATION})(?: be| have| equal| to| exactly)* ?\Z", before):
        return Found(Qualified("not", (number,)), sentence)
    is_open = re.match(rf"(?: \w+){{0,2}} ?(?:{'|'.join(BOUNDS_AFTER.values())})\W*\Z", after)
    if is_open or not (_stands_alone(before, after) or (is_a_result and not _GOES_ON.match(after))):
        return None
    # "5 more than Bo" is 5, and a far-off word that the question has too changes nothing.
    after = re.sub(r"\b(more|less|fewer|\w+er)((?: \w+)?) than", r"\1\2", after)
    around = QUANTITY.sub(" ", f"{before} | {after}")
    near = " ".join([*before.split()[-3:], *after.split()[:3]])
    for doubt in re.findall(rf"{CHANGES_A_NUMBER.pattern}|{NEGATION}|{_HEARSAY}", around):
        is_scenery = re.fullmatch(r"(?i)half|twice|double|if|not|n't|than|no|without", doubt)
        if doubt in near or not (is_scenery and asked.says(rf"{doubt}\b")):
            return None
    end = max(found.end("numeral"), found.end("scale"), found.end("letter"))
    written = "-" * (number.amount < 0) + sentence[found.start("numeral") : end]
    return Found(described(number, nouns_at(after), around), written)


def _unless_in_a_formula(working: re.Match[str]) -> str:
    before = working.string[max(working.start() - 3, 0) : working.start()]
    return working[0] if re.search(r"[-+*/×÷^] ?\Z", before) else _RESULT


def _claim(sentence: str, start: int, asked: Asked) -> re.Match[str] | None:
    """The number that is claimed. Others may only set the scene, as in "After eating 3, ..."."""
    numbers = list(QUANTITY.finditer(sentence, start))
    result = sentence.rfind(_RESULT) + 1
    claims: dict[Number | None, re.Match[str]] = {}
    for each in numbers:
        number = number_of(each, asked)
        before, after = sentence[: each.start()], sentence[each.end() :]
        is_given = bool(number and number.amount in asked.numbers)
        if result and each.start() < result:
            is_scenery = is_given or not _HAS_A_PARTNER.match(after)
        elif each.start() == result > 0:
            is_scenery = False
        else:
            is_claimed = _IS_CLAIMED.search(before) or _HAS_A_PARTNER.match(after)
            is_scenery = (is_given and not is_claimed) or each[0].lower() in ("one", "一")
        if len(numbers) == 1 or not is_scenery:
            claims = {key: at for key, at in claims.items() if not _are_one(key, number)}
            claims[number] = each
    has_partners = any(_HAS_A_PARTNER.match(sentence, each.end()) for each in claims.values())
    if len(claims) > 1 and not has_partners:
        stressed = [each for each in claims if each and each.amount in asked.stressed]
        measured = [each for each in claims if each and asked.unit and each.unit == asked.unit]
        claims = {each: claims[each] for each in stressed or measured}
    if len(claims) != 1:
        return None
    [claim] = claims.values()
    is_in_passing = claim["spelled"] and any(each["point"] for each in numbers)
    return None if is_in_passing else claim


def _are_one(first: Number | None, second: Number | None) -> bool:
    return bool(first and second and first.amount == second.amount)


def _stands_alone(before: str, after: str) -> bool:
    """Whether a number is no part of a formula, or of a name such as "Apollo 11"."""
    is_a_subject = not before and after.startswith(" is ")
    if is_a_subject or _GOES_ON.match(after) or not _ENDS_A_NUMBER.match(after):
        return False
    if owner := re.search(r"(\w+) of (?:about |approximately |only )?\Z", before):
        return bool(re.fullmatch(_AMOUNT_OF, owner[1].lower()))
    if _LEADS_TO_A_NUMBER.search(before):
        return True
    # Any other word must be a verb, so it has a subject before it and is no name.
    word = re.search(r"\w\S* ([^\W\d]+) \Z", before)
    return bool(word and word[1].islower() and not _OTHER_LINKS.fullmatch(word[1]))


def _beside_the_question(sentence: str, asked: Asked) -> Found | None:
    """What is left of a sentence whose other half only repeats the question."""
    for echo, answer in _halves(sentence, asked):
        value = phrase_of(answer, asked)
        is_a_name = word_count(answer) <= MAX_NAME_WORDS and not re.search(r"\d", answer)
        is_new = _is_offered(answer, asked) or not _repeats(answer, asked)
        # "The largest" does not repeat "the second largest".
        is_whole = all(each in echo.lower() for each in _NARROWS.findall(asked.stem.lower()[-120:]))
        if is_new and is_whole and (is_a_name or not isinstance(value, Words)):
            return Found(value, answer)
    return None


def _halves(sentence: str, asked: Asked) -> Iterator[tuple[str, str]]:
    """Ways to split a sentence into an echo of the question, and an answer."""
    for link in list(_LINK.finditer(sentence))[:12]:
        before, beyond, verb = sentence[: link.start()], sentence[link.end() :], link["verb"]
        # "Written by" repeats "who wrote".
        if verb and not (_SMALL_WORDS.fullmatch(verb) or asked.says(rf"\b{verb[:2]}")):
            return
        if link[0].endswith(" by "):
            beyond = re.split(r" (?:in|during|around|between) (?=the [a-z\d]|\d)", beyond)[0]
        if ":" in link[0] and _LABELS.fullmatch(before):
            yield asked.stem, beyond
        elif _repeats(before, asked) and not _is_offered(before, asked):
            yield before, beyond
    gloss = re.fullmatch(r"([^()]+) \(([a-z ]+)\)", sentence)
    if gloss and _repeats(gloss[2], asked) and not _is_offered(gloss[2], asked):
        yield asked.stem, gloss[1]
    words = sentence.split()
    for count in range(1, min(len(words), MAX_NAME_WORDS + 1)):
        start, rest = " ".join(words[:count]), " ".join(words[count:])
        # "Shakespeare wrote Hamlet" after "Who wrote Hamlet?"
        has_a_verb = re.match("(?:is|are|was|were) ", rest)
        if (has_a_verb or asked.says(rf"\bwho {re.escape(words[count])}\b")) and _repeats(
            rest, asked
        ):
            yield rest, start
        # "Plants absorb water" after "What do plants absorb?"
        ends_it = (
            rf"\b(?:which|what)\b.* (?:do|does|did) .*\b{re.escape(words[count - 1][:4])}\w*\?"
        )
        if count > 1 and word_count(rest) <= 3 and _repeats(start, asked) and asked.says(ends_it):
            yield start, rest


def _is_offered(text: str, asked: Asked) -> bool:
    """Whether the question gives it as one of its alternatives."""
    name = re.escape(re.sub(r"(?i)\A(?:the|an?) ", "", text))
    is_listed = any(text.lower() == each.lower() for each in asked.options.values())
    return is_listed or asked.says(rf"\b{name}(?:, [\w ]+)*,? or |\bor (?:the |an? )?{name}\b")


def verdict_in(sentence: str, asked: Asked) -> Found | None:
    """Yes or no, where the sentence is the question's own words with or without a "not"."""
    asking = re.search(r"(?i)(?:\A|[.?] )(?:is|are|was|were) ([^.?]+)\?\Z", asked.stem)
    said = re.fullmatch(r"(?i)(.+?) (?:is|are|was|were)( not|n't)? (.+)", sentence)
    if asking and said and f"{said[1]} {said[3]}".lower() == asking[1].lower():
        return Found(YesNo(not said[2]), sentence)
    return None


def _repeats(text: str, asked: Asked) -> bool:
    stems = {each[:5] for each in re.findall(r"\w+", asked.stem.lower())}
    words = [each for each in re.findall(r"\w+", text.lower()) if not _SMALL_WORDS.fullmatch(each)]
    is_known = all(each[:5] in stems for each in words)
    is_negated = re.search(NEGATION, text) and not asked.says(NEGATION)
    return bool(words) and is_known and not is_negated


def _ending(sentence: str, asked: Asked) -> Found | None:
    """The formula or date that ends a sentence which holds no other, and no doubt."""
    if not (asked.maths or asked.wanted in ("formula", "date")):
        return None
    named = re.match(r"(?:(?! is | are )[^=<>])* (?:is|are|equals) ", sentence)
    doubt = rf"{CHANGES_A_NUMBER.pattern}|{NEGATION}|{LOSS}|{_HEARSAY}|{'|'.join(BOUNDS.values())}"
    for lead in filter(None, (named, _LEADING_WORDS.match(sentence))):
        if re.search(rf"{doubt}|\b(?:of|times|until|for) \Z", re.sub(r"[\\^]", "", lead[0])):
            continue
        # The last word may be a month.
        for start in (lead[0].rstrip().rfind(" ") + 1, lead.end()):
            value = value_of(sentence[start:], asked)
            is_whole = sort_of_value(value) in ("formula", "date") or isinstance(value, Named)
            if value and is_whole and (start == lead.end() or isinstance(value, Moment)):
                return Found(value, sentence[start:])
    return None
