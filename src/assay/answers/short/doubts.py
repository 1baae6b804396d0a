"""Check that what follows a value only explains it, and neither hedges nor takes it back."""

import re

from assay.answers.short.comparing import ValueComparer
from assay.answers.short.cues import CHANGES_A_NUMBER, LOSS, SENTENCE_END, word_count
from assay.answers.short.markup import bare
from assay.answers.short.options import ListedOptions
from assay.answers.short.parsing import phrase_of
from assay.answers.short.patterns import lazy
from assay.answers.short.quantities import amounts_in
from assay.answers.short.question import Asked
from assay.answers.short.values import (
    Choice,
    Number,
    Picked,
    Qualified,
    Value,
    Words,
    YesNo,
    unnamed,
)
from assay.answers.short.words import YES_OR_NO

_SECOND_THOUGHT = (
    r"\b(?:wait|actually|hold on|hmm+|oops|on (?:second thought|reflection)|sorry)\b"
    r"|\b(?:edit|update):|等等"
)
_WRONG = (
    r"(?:that|this|which|it)(?: answer)?(?:'s| is| was| seems| would be)(?: actually)? "
    r"(?:wrong|incorrect|a mistake|not (?:right|correct|it))"
    r"|(?:that|this) (?:isn't|can't be) (?:right|correct)"
)
_RETRACTS = lazy(
    rf"(?i)(?:{_SECOND_THOUGHT}|\bno\b|\A\W*(?:but|however))\W{{1,6}}(?:{_WRONG}|no\b[,.!:—]"
    rf"|wait\b)"
    r"|\bI (?:was wrong|made an? (?:mistake|error)|mis(?:read|calculated|counted|spoke)"
    r"|take (?:that|it) back|retract)|\b(?:scratch|ignore|disregard) that|\bcorrection ?:"
    r"|(?:\A|[.,;—-]) ?I meant?\b|\A\W*no, (?:it|that|I)\b|just kidding|never mind|我错了|更正"
)
_CORRECTED = lazy(
    r"(?i)(?:\bit's|\bit is|should be|must be|I meant?|make (?:that|it)|correction:) (.+)"
)
_HEDGES = lazy(
    r"(?i)\A\W*(?:\([^()]*\)\W*)?(?:or|maybe|perhaps|possibly)\b"
    r"|[.!?] (?:or|alternatively(?![^.]*=))\b"
    r"|\b(?:could|might|may) (?:also|equally|as well) be\b|\b(?:it|answer) (?:could|might|may) be\b"
    r"|\b(?:but|though|although|and)\W{1,3}(?:maybe|perhaps|possibly)"
    r"|\b(?:is|be) (?:also|equally) (?:possible|correct|right|valid|plausible|acceptable)"
    r"|\balso works\b"
)
_CONDITION = lazy(
    r"(?i)\W*(?:(?:but |though )?(?:only|if|unless|except|sometimes|not always|depending|plus|minus"
    r"|apart from|tied|along with|together with|as well as"
    r"|according to an?|(?:that|this) is not the"
    r"|\w+(?: \w+)? too\W*\Z|at (?:least|most))\b|and\b(?! (?:I|it|this|that|the)\b)"
    r"|(?:so|then)\b.*\d"
    r"|(?:is )?(?:wrong|incorrect|not (?:the|correct|right)|tempting)\b|.*\b(?:otherwise|else)\b"
    r"|.*\bbut (?:it|they) \w+(?: not|n't)?\W*\Z|[^,]*, (?:is|was|would be) (?:wrong"
    r"|incorrect|not)\b|no\W*\Z|who (?:did|was) not\b)"
)
_IS_WRONG = lazy(r"\W*(?:is|was|would be) (?:wrong|incorrect|not)\b")
_OBJECTS = lazy(
    r"(?i)\b(?:but|however|though|although|instead|in fact|real|really|actual|true)\b[^.]{0,25}?"
    r"(?:\b(?:it|answer|one|result|total|value) (?:is|(?:should|must) be)"
    r"|it's|I (?:get|prefer|say)) "
    r"(?:really |actually )?(\S+)"
)


class Doubts:
    """Weighs the words after a value, for one question."""

    def __init__(self, asked: Asked, options: ListedOptions) -> None:
        self._asked, self._options = asked, options
        self._same = ValueComparer(asked, grading=True).same

    def settled(self, found: Picked, rest: str, after: str) -> Picked | None:
        """What stands after the `rest` of its line and the lines `after` it. None if unsure."""
        value, later = found.value, f"{rest} . {after}"
        denies = re.match(rf"(?i)\W*(?:{_WRONG}|no, \W?\d)", later) and value != YesNo(False)
        for denied in re.findall(r"answer is not ([^.,)]{1,40})", later)[:3]:
            denies = denies or self._same(value, self._value(denied))
        if denies or _RETRACTS.search(later):
            return self._corrected(found, later)
        for hedge in list(_HEDGES.finditer(later))[:5]:
            offered = re.split(SENTENCE_END, later[hedge.end() :])[0].strip(" .,?)")[:200]
            rival = self._value(offered)
            if self._same(value, rival) or _is_restated_by(value, offered):
                continue
            if type(rival) is type(value) and offered and word_count(offered) <= 3:
                is_an_alias = isinstance(value, Words) and rest.startswith("(")
                return (
                    None if is_an_alias else Picked(Qualified("either", (value, rival)), found.text)
                )
            sentence = re.split(SENTENCE_END, later[: hedge.end()])[-1][-200:]
            if hedge.start() == 0 or self._rivals(f"{sentence} {offered}", value) != []:
                return None
        if (
            _CONDITION.match(rest)
            or _IS_WRONG.match(after)
            or self._is_changed_by_an_aside(rest, value)
        ):
            return None
        again = re.search(rf"(?i)(?:\A\W*|[.!?,;—] ?|\bbut )(?:{_SECOND_THOUGHT})", later)
        if again and self._rivals(later[again.end() :], value, only_last=True) != []:
            return None
        for objection in _OBJECTS.finditer(later):
            is_a_name = isinstance(value, Words) and objection[1].istitle()
            if self._rivals(objection[1], value) or is_a_name:
                return found if self._same(value, self._value(objection[1])) else None
        return found

    def _value(self, text: str) -> Value:
        return self._options.chosen_by(phrase_of(text, self._asked))

    def _corrected(self, found: Picked, later: str) -> Picked:
        """The value that ends a retraction, or else the one that it withdraws."""
        corrected = _CORRECTED.search(re.split(SENTENCE_END, later.rstrip(" ."))[-1][-200:])
        new = self._value(corrected[1]) if corrected else None
        is_a_remark = isinstance(new, Words) and corrected and not corrected[1].istitle()
        if corrected and new and type(new) is type(found.value) and not is_a_remark:
            return Picked(new, bare(corrected[1]))
        return Picked(Qualified("withdrawn", (found.value,)), found.text)

    def _is_changed_by_an_aside(self, rest: str, value: Value) -> bool:
        """As by "(million)", or by a second answer in brackets."""
        if not (aside := re.match(r"\(([^()]*)\)(.*)", rest)):
            return False
        if _CONDITION.match(aside[2]) or re.match(r" ?[-+*/×=^]", aside[2]):
            return True
        other = self._value(aside[1])
        if isinstance(value, Number) and isinstance(other, Number):
            return (
                value.unit == other.unit and not other.nouns and self._same(value, other) is False
            )
        if isinstance(other, Qualified):
            limit = other.values[0]
            is_alike = isinstance(limit, Number) and limit.unit in ("", getattr(value, "unit", ""))
            return other.how != "not" and isinstance(value, Number) and is_alike
        if isinstance(value, Number) and isinstance(other, Words):
            changes = CHANGES_A_NUMBER.search(aside[1]) or re.search(LOSS, aside[1])
            is_a_suffix = word_count(aside[1]) <= 2 and not re.search(r"\d", aside[1])
            return bool((changes and is_a_suffix) or re.search(r"\d.* if\b", aside[1]))
        return isinstance(value, Choice) and isinstance(other, Choice) and other != value

    def _rivals(self, text: str, value: Value, only_last: bool = False) -> list[object] | None:
        """The other values of its sort in the text. None if they cannot be told from prose."""
        own: set[object]
        mentioned: list[object]
        match unnamed(value):
            case Number(amount=amount):
                own, mentioned = {amount}, [*amounts_in(text, self._asked)]
            case Choice(letters=letters):
                own, mentioned = set(letters), [*self._options.mentioned_in(text)]
            case YesNo(yes=yes):
                verdicts = re.finditer(rf"\b{YES_OR_NO}(?=[.,!]| ?\Z| \.)", text)
                own, mentioned = {yes}, [bool(each["yes"]) for each in verdicts]
            case _:
                return None
        if only_last and not mentioned:
            return None
        return [each for each in (mentioned[-1:] if only_last else mentioned) if each not in own]


def _is_restated_by(value: Value, offered: str) -> bool:
    """As by its rounding, and by "or, in interval notation, ..."."""
    is_whole = isinstance(value, Number) and value.amount.denominator == 1 and not value.unit
    is_rounded = re.match(r"(?:about|approx\w*|roughly) (?:an? )?\W?\d", offered) and not is_whole
    in_another_form = (
        r"equivalently|in (?:\w+ ){1,2}(?:notation|form|terms)|as an? (?:dec|frac|perc|mix)"
    )
    return bool(is_rounded or re.match(in_another_form, offered))
