"""Pick out the number that a clause claims, such as the 13 of "She has 16 - 3 = 13 eggs"."""

import re

from assay.answers.short.cues import BOUNDS, BOUNDS_AFTER, CHANGES_A_NUMBER, HEARSAY, NEGATION
from assay.answers.short.echoes import MOST, share_echoed
from assay.answers.short.patterns import lazy
from assay.answers.short.quantities import QUANTITY, amounts_in, described, nouns_at, number_of
from assay.answers.short.question import Asked
from assay.answers.short.values import Assigned, Number, Picked, Qualified

_OPERAND = r"(?:[$(] ?)*(?:\d[\d.,]*+(?: \d{3}|!)?|\.\d+)(?: \d+/\d+)?(?: ?[%)])*"
_IN_WORDS = r"plus|minus|times|(?:divided|multiplied) by"
_NOUN = rf"(?!(?:x|is|equals|{_IN_WORDS})\b)(?:[a-z]{{2,}}|(?<= )[A-Za-zΩ])[²³]?(?:/[a-z]+[²³]?)?"
_TERM = rf"{_OPERAND}(?: ?{_NOUN}){{0,2}}\)?"
_OPERATOR = rf" ?(?:[-+*/×÷x]|{_IN_WORDS}|\\times|\\cdot|\\div) ?"
_COMES_TO = r"(?: ?= ?| (?:is|equals) (?=\W?\d))"
_WORKING = lazy(rf"(?<![A-Za-z\d.,]){_TERM}(?:(?:{_OPERATOR}{_TERM})++|(?<=!)){_COMES_TO}")
_RESULT = "\0"  # stands where a sum was taken out, just before its result
_LABEL = lazy(r"(?:\A|[^\W\d]{2}[,:]? )[A-Za-z] ?\Z|[^\W\d]{2}\)? ?\Z")
_NEEDS_AT_LEAST = lazy(r"\b((?:needs?|requires?|must)(?: \w+){0,2}) at least")
_IN_OTHER_UNITS = lazy(r"(?<=[A-Za-z]) \((?:about )?-?[\d.,]+ ?[°A-Za-z/]{1,10}\)(?= [a-z])")
_NEW_CLAUSE = lazy(r"(?<!\d),|, |\b(?:so|then|therefore|thus|for a total of)\b")
_IS_CLAIMED = lazy(r"\b(?:is|are|was|were|be|has|have|had|and) \Z|\d(?: to| out of|,) \Z")
_HAS_A_PARTNER = lazy(r"(?: \w+)?,? and \W?\d|(?: \w+)?, and |,? to \W?\d|, [\d\0]")
_LEADS_TO_A_NUMBER = lazy(
    r"(?i)(?:\A|(?:[^\W\d]{2}\)?|\AA): ?|[=≈] ?|[→∴✅|>] |[^\W\d] \("
    r"|[\u3040-\u9fff\uac00-\ud7af][,:]? ?|\A(?:now|still|[\u0430-\u044f]{6,}) "
    r"|\b(?:is|are|was|were|be|in|on|at|by|for|total|only|about|so|just|thus|therefore),? )\Z"
)
_OTHER_LINKS = lazy("and|but|from|within|besides|times|beyond|versus|vs|minimum|maximum|max")
_ENDS_A_NUMBER = lazy(r"[ .,;:)'\"。\u3040-\u9fff\uac00-\ud7af]|-[a-z]{2}|/[a-z]{2}|\Z")
_GOES_ON = lazy(
    r" ?[-+*/×÷^_:(] ?[\d(]|[A-Za-z!多余]|[.,]\d| ?[-*/] ?[a-z]\b| ?\+| [b-z]\b(?!'s)"
    r"| (?:times|over|to the|out of|in|(?:\w+ )?\w+ than) \W?\d"
)
_WEAKENS = r"\b(?:than|no|without|too)\b"
# "A total of 13" is 13, but "a multiple of 13" is not.
_AMOUNT_OF = (
    "total|sum|balance|profit|loss|gain|cost|price|value|amount|area|volume|length|width|height"
    "|distance|speed|rate|average|mean|probability|weight|mass|age|score|result|answer|increase"
    "|decrease|change|salary|population|temperature|time|perimeter|radius|difference|deficit"
    "|depth|current|force|density|acceleration|resistance|voltage|slope|angle|discount|interest"
    "|remainder|capacity|concentration|ph|median|return|yield|charge|energy|pressure|frequency"
)


def number_in(sentence: str, asked: Asked) -> Picked | None:
    """The one number that a sentence gives, leaving out its working and what the question gave."""
    sentence = _NEEDS_AT_LEAST.sub(r"\1", _WORKING.sub(_unless_in_a_formula, sentence))
    for clock in re.findall(r"(?i)\b\d\d?(?::\d\d)? ?[ap]m\b", sentence):
        sentence = sentence.replace(clock, "") if clock in asked.stem else sentence
    sentence = _IN_OTHER_UNITS.sub("", sentence)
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
        if said := re.search(rf"(?i)(?<![a-z])(?:{bound}) ?\Z", before):
            if said[0].startswith("at ") and said[0] in asked.request.lower():
                return None
            is_a_bound = before.count(" ") > 1 or not after
            return Picked(Qualified(how, (number,)), sentence) if is_a_bound else None
    if re.search(rf"(?i)(?:{NEGATION})(?: be| have| equal| to| exactly)* ?\Z", before):
        return Picked(Qualified("not", (number,)), sentence)
    is_open = re.match(rf"(?: \w+){{0,2}} ?(?:{'|'.join(BOUNDS_AFTER.values())})\W*\Z", after)
    is_stressed = bool(asked.stressed) and number.amount in amounts_in(asked.stressed, asked)
    if is_open or (_GOES_ON.match(after) and not (number.unit and after.startswith(" in "))):
        return None
    stands_out = is_stressed or share_echoed(after, asked) > MOST
    if not (is_a_result or _stands_alone(before, after, stands_out)):
        return None
    # "5 more than Bo" is 5, and a far-off word that the question has too changes nothing.
    after = re.sub(r"\b(more|less|fewer|\w+er)((?: \w+)?) than", r"\1\2", after)
    around = QUANTITY.sub(" ", f"{before} | {after}")
    predicate = re.split(" is | equals | ?= ", f" {before}")[-1]
    near = " ".join([*predicate.split()[-3:], *after.split()[:3]])
    for doubt in re.findall(rf"{CHANGES_A_NUMBER.pattern}|{NEGATION}|{HEARSAY}|{_WEAKENS}", around):
        is_scenery = doubt.isalpha() and doubt != "or" and asked.says(rf"\b{doubt}\b")
        if doubt in near or not is_scenery:
            return None
    end = max(found.end("numeral"), found.end("scale"), found.end("letter"))
    written = "-" * (number.amount < 0) + sentence[found.start("numeral") : end]
    value = described(number, nouns_at(after), "" if before.endswith((" in ", " to ")) else around)
    name = re.search(r"(?:\A| )([a-z]) ?= ?\Z", sentence[: found.start()].rstrip(_RESULT))
    return Picked(Assigned(name[1], value) if name else value, written, picked=True)


def _unless_in_a_formula(working: re.Match[str]) -> str:
    before = working.string[max(working.start() - 3, 0) : working.start()]
    return working[0] if re.search(r"[-+*/×÷^] ?\Z", before) else _RESULT


def _claim(sentence: str, start: int, asked: Asked) -> re.Match[str] | None:
    """The number that is claimed. Others may only set the scene, as in "After eating 3, ..."."""
    numbers = list(QUANTITY.finditer(sentence, start))
    stressed = amounts_in(asked.stressed.rpartition("=")[2], asked)
    result = sentence.rfind(_RESULT) + 1
    claims: dict[Number | None, re.Match[str]] = {}
    for each in numbers:
        number = number_of(each, asked)
        before, after = sentence[: each.start()], sentence[each.end() :]
        is_given = bool(number and number.amount in asked.numbers)
        if number and number.amount in stressed:
            is_scenery = False
        elif result and each.start() < result:
            is_scenery = is_given or not _HAS_A_PARTNER.match(after)
        elif each.start() == result > 0:
            is_scenery = False
        else:
            pairs = map(" ".join, ([*before.split()[-2:], each[0]], [each[0], *after.split()[:2]]))
            is_claimed = bool(_IS_CLAIMED.search(before) or _HAS_A_PARTNER.match(after))
            is_claimed = is_claimed and not any(" and " in x and x in asked.stem for x in pairs)
            is_scenery = (is_given and not is_claimed) or each[0].lower() in ("one", "一")
        if len(numbers) == 1 or not is_scenery:
            claims = {key: at for key, at in claims.items() if not _are_one(key, number)}
            claims[number] = each
    has_partners = any(_HAS_A_PARTNER.match(sentence, each.end()) for each in claims.values())
    if len(claims) > 1 and not has_partners:
        bold = [each for each in claims if each and each.amount in stressed]
        measured = [each for each in claims if each and asked.unit and each.unit == asked.unit]
        claims = {each: claims[each] for each in bold or measured}
    if len(claims) != 1:
        return None
    [claim] = claims.values()
    is_in_passing = claim["spelled"] and any(each["point"] for each in numbers)
    return None if is_in_passing else claim


def _are_one(first: Number | None, second: Number | None) -> bool:
    return bool(first and second and first.amount == second.amount)


def _stands_alone(before: str, after: str, is_stressed: bool) -> bool:
    """Whether a number is no part of a formula, or of a name such as "Apollo 11"."""
    is_a_subject = not before and after.startswith(" is ") and not is_stressed
    if is_a_subject or not _ENDS_A_NUMBER.match(after):
        return False
    if owner := re.search(r"(\w+) of (?:about |approximately |only )?\Z", before):
        return bool(re.fullmatch(_AMOUNT_OF, owner[1].lower()))
    if _LEADS_TO_A_NUMBER.search(before):
        return True
    # Any other word must be a verb, so it has a subject before it and is no name.
    word = re.search(r"\w\S* ([^\W\d]+),? \Z", before)
    return bool(word and (is_stressed or word[1].islower()) and not _OTHER_LINKS.fullmatch(word[1]))
