"""Read the value in a statement that may also explain, restate the question, or think again."""

import re
from collections.abc import Iterator
from dataclasses import replace

from assay.answers.short.comparing import Comparison
from assay.answers.short.markers import BULLET
from assay.answers.short.markup import plain, unwrapped
from assay.answers.short.parsing import bare, phrase_of, value_of
from assay.answers.short.quantities import CHANGES_IT, LOSS, NEGATION, amounts_in, quantity_in
from assay.answers.short.question import Asked
from assay.answers.short.values import (
    Choice,
    Found,
    Named,
    Number,
    Qualified,
    Value,
    Words,
    YesNo,
    sort_of_value,
)
from assay.answers.short.words import YES_OR_NO, code_of, looks_like_code, record_of, words_of

MAX_STATEMENT_CHARS = 1500
MAX_WORDS = 12

_ABBREVIATION = "".join(
    rf"(?<!\b{each})"
    for each in "[A-Z] [a-z]\\.[a-z] St Mt Dr Mr Mrs Ms Jr Sr vs No Inc Co sq approx".split()  # noqa: SIM905
)
SENTENCE_END = rf"{_ABBREVIATION}[.!] (?=[^a-z])|。"
_BECAUSE = r"because|since|given that|due to|weil|parce que|porque"
# Where an explanation starts, even after free text.
_EXPLAINS = (
    rf"(?:{SENTENCE_END})(?=\S+ \S+ \S|\W*[^\x00-\x7f]|(?:Thanks|Done|Hope|Good)\b)"
    rf"|(?:,| ?[-—;])? (?=(?:{_BECAUSE})\b)|,?(?=因为)"
    r"|(?:[,;]| -| ?—) ?(?=(?:as|which|who|not|it|it's|this|that|i\.e|but|though|although)\b)"
    r"|, (?=(?:the|an?) [a-z]+(?: [a-z]+)? (?:of|in|on|that|who)\b)"
    r"| (?=\((?:(?:the|an?|also|it|which|because|since|not|as|i\.e|formerly)\b|\d{4}(?:-\d+)?\)))"
)
# After a number, a letter or a date there is no name that could go on.
_FOLLOWS_A_VALUE = re.compile(
    rf"{_EXPLAINS}|[.!。] |。|\.(?=[A-Z][a-z])| (?=\()|(?: -| ?—|[:;]) ?(?=[^\W\d]{{2}}|I )"
    r"|, ?(?=[^\W\d])| (?=as (?:it|the|shown)\b)"
)
_LETTER_FIRST = re.compile(
    r"(?:(?i:option|choice) )?(?:\(([A-Za-z])\)[.:,]?|([A-Za-z])(?:[).:、,]| ?[-—])|([A-Z]) )"
    r" ?(.+)"
)
_SECOND_THOUGHT = r"\b(?:wait|actually|hold on|hmm+|oops|on second thought|sorry)\b|等等"
_WRONG = (
    r"(?:that|this|which|it)(?:'s| is| was| seems)(?: actually)? (?:wrong|incorrect|a mistake"
    r"|not (?:right|correct|it))|(?:that|this) (?:isn't|can't be) (?:right|correct)"
)
_RETRACTS = re.compile(
    rf"(?i)(?:{_SECOND_THOUGHT}|\bbut\b|\bno\b|\bhowever\b)\W+(?:{_WRONG}|no\b[,.!:—]|wait\b)"
    r"|\bI (?:was wrong|made an? (?:mistake|error)|mis(?:read|calculated|counted|spoke)|meant?\b"
    r"|take (?:that|it) back|retract)|\b(?:scratch|ignore|disregard) that|\bcorrection\W*:"
    r"|just kidding|never mind|我错了|更正"
)
_CORRECTED = re.compile(
    r"(?i)(?:\bit's|\bit is|should be|must be|I meant?|make (?:that|it)|correction:) (.+)"
)
_OFFERS = r"(?:or|maybe|perhaps|possibly|alternatively)\b"
_HEDGES = re.compile(
    rf"(?i)\A\W*(?:\([^()]*\)\W*)?{_OFFERS}|[.!?] (?:or|alternatively)\b"
    r"|\b(?:could|might|may) (?:also|equally|as well) be\b|\b(?:it|answer) (?:could|might|may) be\b"
    r"|\b(?:but|though|although|and)\W+(?:maybe|perhaps|possibly)"
    r"|\b(?:is|be) (?:also|equally) (?:possible|correct|right|valid|plausible|acceptable)"
)
_CONDITION = re.compile(
    r"(?i)\W*(?:(?:but |though )?(?:only|if|unless|except|sometimes|not always|depending|at (?:least"
    r"|most))\b|and\b(?! (?:I|it|this|that|the)\b)|(?:so|then)\b.*\d|(?:is )?(?:wrong|incorrect)\b)"
)
_SMALL_WORDS = frozenset(
    "the a an of in on at to for is was are were has have that which this its it so therefore thus "  # noqa: SIM905
    "s correct final value name called known as by located".split()
)
_COPULA = re.compile(
    r" (?:is|are|was|were|equals|would be|will be)(?: called| named| known as| located in)?:? "
    r"| (?:by|in|on|at) |[:是] ?"
)


class StatementReader:
    """Reads statements as answers to one question."""

    def __init__(self, asked: Asked) -> None:
        self.asked = asked
        self._comparison = Comparison(asked)
        unlettered = replace(asked, options={})
        self._options = {
            letter: self._whole(text, unlettered) for letter, text in asked.options.items()
        }

    def literal(self, text: str) -> Value:
        """The value of a text that is all answer, such as a gold."""
        return self._as_option(self._whole(text, self.asked))

    def read(self, text: str, after: str = "", in_prose: bool = False) -> Found | None:
        """None if unsure. A line of prose must be more than a few words that could be an answer."""
        if value := self._verbatim(text):
            return self._reconsidered(Found(self._as_option(value), text), "", plain(after))
        line = plain(_on_one_line(text[:MAX_STATEMENT_CHARS]))
        for found, rest in self._candidates(line, in_prose):
            if len(text) > MAX_STATEMENT_CHARS and not rest:
                break
            found = replace(found, value=self._as_option(found.value))
            return self._reconsidered(found, rest, plain(after))
        return None

    def _whole(self, text: str, asked: Asked) -> Value:
        return self._verbatim(text) or phrase_of(plain(_on_one_line(text[:4000])), asked)

    def _verbatim(self, text: str) -> Value | None:
        is_code = len(text) <= MAX_STATEMENT_CHARS and looks_like_code(text)
        if is_code and re.match(r"\W*(?:not|[A-Z][.)]) |[^`]+`|[^$]+\$", text):
            is_code = text.startswith(("SELECT", "WHERE", "^"))
        return record_of(text) or (
            code_of(re.sub(r"(?<=[\w)'])\.\Z", "", text)) if is_code else None
        )

    def _candidates(self, line: str, in_prose: bool) -> Iterator[tuple[Found, str]]:
        """Ways to read the line, the surest first, each with what is left of it."""
        asked = self.asked
        if isinstance(option := self._as_option(words_of(bare(line), asked)), Choice):
            yield Found(value_of(line, asked) or option, line), ""
        if value := value_of(line, asked):
            yield Found(value, line), ""
        text = bare(line)
        if lettered := self._lettered(text):
            if lettered[0]:
                yield Found(lettered[0], text[: len(text) - len(lettered[1])]), lettered[1]
            return
        if (
            opening := re.match(rf"{YES_OR_NO}(?:[,.!:;。]| ?[-—] ?(?=\w+ )| (?=it\b))", text)
        ) and (
            asked.wanted != "number" or not re.search(r"\d", text) or asked.says(_YES_NO_QUESTION)
        ):
            yield (
                Found(YesNo(bool(opening["yes"])), opening[0].rstrip(",.!:;-— ")),
                text[opening.end() :],
            )
        for cut in list(_FOLLOWS_A_VALUE.finditer(text))[:3]:
            head, rest = text[: cut.start()], text[cut.end() :]
            goes_on = cut[0].strip() == "," and not re.match(_EXPLAINS, text[cut.start() :])
            if (value := value_of(head, asked)) and not (goes_on and len(rest.split()) < 3):
                yield Found(value, head), rest
        ending = re.search(_EXPLAINS, text)
        clause, rest = (text[: ending.start()], text[ending.end() :]) if ending else (text, "")
        clause = bare(clause)
        if found := self._in_a_sentence(clause):
            yield found, rest
        holds_a_number = asked.wanted == "number" and amounts_in(clause, asked)
        if clause and word_count(clause) <= MAX_WORDS and not (in_prose or holds_a_number):
            yield Found(words_of(clause, asked), clause), rest

    def _lettered(self, text: str) -> tuple[Value | None, str] | None:
        """A letter and then more, with no value if the letter and an option's text disagree."""
        if not (found := _LETTER_FIRST.fullmatch(text)):
            return None
        letter, rest = (found[1] or found[2] or found[3]).upper(), found[4]
        # With no list to go by, only a bracket shows that "B) Rome" is a choice and "B. Smith" is not.
        if letter not in self._options and (self._options or ")" not in text[1:3]):
            return None
        own = plain(self.asked.options.get(letter, "")).rstrip(".")
        if own and re.match(rf"(?i)\(?{re.escape(own)}\)?(?!\w)", rest):
            return Choice(frozenset(letter)), rest.removeprefix("(")[len(own) :].lstrip(")")
        if found[3] or not self._options and re.search(r"\(?\b[A-Za-z]\)", rest):
            return None
        head = re.split(_EXPLAINS, rest)[0]
        named = self._as_option(phrase_of(head.strip("()"), self.asked))
        if isinstance(named, Choice | Qualified) and named != Choice(frozenset(letter)):
            if isinstance(named, Choice) or re.search(r"\b[A-Z]\b", head) and named.how == "either":
                return None, ""
        return Choice(frozenset(letter)), rest

    def _in_a_sentence(self, clause: str) -> Found | None:
        """The value in "The capital of Peru is Lima", or in "She has 13 eggs left"."""
        asked, counts = self.asked, self.asked.wanted in ("number", "formula")
        found = quantity_in(re.sub(r" \([^()]*\)\Z", "", clause), asked) if counts else None
        if found and not (asked.wanted == "formula" and "(" in clause):
            aside = re.search(r" (\([^()]*\))\Z", clause)
            return self._reconsidered(found, aside[1], "") if aside else found
        for link in list(_COPULA.finditer(clause))[:12]:
            before, beyond = clause[: link.start()], clause[link.end() :]
            if self._restates(before) and not self._restates(beyond, loosely=False):
                if link[0].strip() not in ("in", "on", "at", "by") or " was " in f"{before} ":
                    value = phrase_of(beyond, asked)
                    if (
                        not isinstance(value, Words)
                        or word_count(beyond) <= 6
                        and not re.search(r"\d", beyond)
                    ):
                        return Found(value, beyond)
            if re.match(" (?:is|are|was|were) ", link[0]) and self._restates(beyond, loosely=False):
                if word_count(before) <= 6 and len(beyond.split()) > 1:
                    return Found(phrase_of(before, asked), before)
        if asked.maths or asked.wanted in ("formula", "date"):
            return self._ending(clause)
        return None

    def _ending(self, clause: str) -> Found | None:
        """The formula or date that ends a sentence which has no other, nor any doubt."""
        lead = re.match(
            r"(?:(?!sqrt|sin |cos |tan |log |ln |pi )(?:[A-Za-z']{2,}|a)[,:]? )+", clause
        )
        named = re.match(r"[^=<>]* (?:is|are|equals) ", clause)
        for words in filter(None, (named, lead)):
            text = re.sub(r"\A(.* )(\w+ )\Z", r"\2", words[0]) + clause[words.end() :]
            doubt = (
                rf"(?i){NEGATION}|{LOSS}|\b(?:if|than|least|most|before|after|until|over|under)\b"
            )
            if re.search(doubt, words[0]) or CHANGES_IT.search(re.sub(r"[\\^]", "", words[0])):
                return None
            for each in (clause[words.end() :], text):
                value = value_of(each, self.asked)
                if (
                    value
                    and sort_of_value(value) in ("formula", "date")
                    or isinstance(value, Named)
                ):
                    if value and (words is lead or not re.search(r"\band\b.* is ", words[0])):
                        return Found(value, each)
        return None

    def _restates(self, text: str, loosely: bool = True) -> bool:
        """Whether the words only repeat the question. "Written by" repeats "who wrote"."""
        known = set(re.findall(r"\w+", self.asked.stem.lower()))
        words = [each for each in re.findall(r"\w+", text.lower()) if each not in _SMALL_WORDS]
        stems = {each[:5] for each in known}
        new = [each for each in words if each[:5] not in stems]
        if loosely and new == words[-1:] and re.search(r"\b(?:was|were|is) \w+\Z", text):
            new = [each for each in new if not any(each[:2] == word[:2] for word in known)]
        if not loosely and re.search(r"\bor\b", self.asked.stem) and len(words) < 2:
            return False
        return bool(words) and not new and not re.search(NEGATION, text)

    def _as_option(self, value: Value) -> Value:
        """The choice that a value is, where the question lists it."""
        if isinstance(value, Choice):
            only = self._options.get("".join(value.letters))
            return replace(value, option=only)
        options = self._options.items()
        chosen = [letter for letter, each in options if each == value] or [
            letter for letter, each in options if self._comparison.plainly(each, value, True)
        ]
        if isinstance(value, Words) and (both := re.fullmatch(r"\(?(\w)\)? (.+)", value.text)):
            chosen = chosen or [
                each for each, own in options if (each.lower(), own) == (both[1], Words(both[2]))
            ]
        if len(chosen) == 1:
            return Choice(frozenset(chosen), self._options[chosen[0]])
        if isinstance(value, Qualified) and self._options:
            return replace(value, values=tuple(map(self._as_option, value.values)))
        if isinstance(value, Words) and value.parts and self._options:
            parts = [self._as_option(Words(each)) for each in value.parts]
            letters = [each.letters for each in parts if isinstance(each, Choice)]
            return Choice(frozenset().union(*letters)) if len(letters) == len(parts) else value
        return value

    def _reconsidered(self, found: Found, rest: str, after: str) -> Found | None:
        """The value, unless the `rest` of its line or what comes `after` takes it back."""
        value, later = found.value, f"{rest} . {after}"[:4000]
        denies = re.match(rf"(?i)\W*(?:{_WRONG})", later) and value != YesNo(False)
        if denies or _RETRACTS.search(later):
            corrected = _CORRECTED.search(re.split(SENTENCE_END, later.rstrip(" ."))[-1])
            if corrected and type(new := self.literal(corrected[1])) is type(value):
                if not isinstance(new, Words) and not re.search(_WRONG, corrected[0]):
                    return Found(new, bare(corrected[1]))
            return Found(Qualified("withdrawn", (value,)), found.text)
        if hedge := _HEDGES.search(later):
            other = re.split(SENTENCE_END, later[hedge.end() :])[0].strip(" .,?)")
            sentence = (
                re.split(SENTENCE_END, later[: hedge.start() + 1])[-1]
                + later[hedge.start() + 1 : hedge.end()]
            )
            rival = self.literal(other) if other else value
            if self._restated(value, rival, other):
                return found
            if type(rival) is type(value) and word_count(other) <= 3 and other:
                return Found(Qualified("either", (value, rival)), f"{found.text} {rest}".strip())
            if hedge.start() == 0 or self._rivals(f"{sentence} {other}", value) != []:
                return None
        if _CONDITION.match(rest) or self._is_changed_by(rest, value):
            return None
        if again := re.search(rf"(?i)(?:\A\W*|[.!?,;] |\bbut )(?:{_SECOND_THOUGHT})", later):
            if self._rivals(later[again.end() :], value, only_last=True) != []:
                return None
        for objection in re.finditer(_OBJECTS, later):
            if self._rivals(objection[1], value):
                return None
        return found

    def _restated(self, value: Value, rival: Value, text: str) -> bool:
        """As in "1/2 (or 50%)", and "90 minutes, or 1.5 hours"."""
        is_rounded = re.match(r"about|approx|roughly", text) and not (
            isinstance(value, Number) and value.amount.denominator == 1
        )
        return bool(text and (is_rounded or self._comparison.plainly(value, rival, True)))

    def _is_changed_by(self, rest: str, value: Value) -> bool:
        """As by "(million)", or by a second answer in brackets."""
        if not (aside := re.match(r"\(([^()]*)\)(.*)", rest)):
            return False
        if _CONDITION.match(aside[2]) or re.match(r" ?[-+*/×=^]", aside[2]):
            return True
        other = self._as_option(phrase_of(aside[1], self.asked))
        if isinstance(other, Words):
            changes = isinstance(value, Number) and word_count(aside[1]) <= 2
            is_conditional = re.search(r"\d.* if\b", aside[1])
            return bool(
                is_conditional
                or changes
                and (CHANGES_IT.search(aside[1]) or re.search(LOSS, aside[1]))
            )
        if isinstance(value, Number) and isinstance(other, Number):
            is_comparable = value.unit == other.unit and not other.nouns
            return is_comparable and self._comparison.plainly(value, other, True) is False
        return isinstance(value, Choice) and isinstance(other, Choice) and other != value

    def _rivals(self, text: str, value: Value, only_last: bool = False) -> list[object] | None:
        """The other values of the same sort in the text. None if they cannot be told from prose."""
        value = value.value if isinstance(value, Named) else value
        own: set[object]
        mentioned: list[object]
        if isinstance(value, Number):
            own, mentioned = {value.amount}, [*amounts_in(text, self.asked)]
        elif isinstance(value, Choice):
            names = {text.lower(): letter for letter, text in self.asked.options.items() if text}
            pattern = "|".join(
                [r"\b(?:[B-HJ-Z]|A(?! [a-z]{3}))\b", *(f"(?i:{re.escape(each)})" for each in names)]
            )
            own = set(value.letters)
            mentioned = [names.get(each.lower(), each) for each in re.findall(pattern, text)]
        elif isinstance(value, YesNo):
            own = {value.yes}
            mentioned = [
                bool(each["yes"]) for each in re.finditer(rf"\b{YES_OR_NO}(?=[.,!]|\W*\Z)", text)
            ]
            if not mentioned and only_last:
                return None
        else:
            return None
        return [each for each in (mentioned[-1:] if only_last else mentioned) if each not in own]


_YES_NO_QUESTION = r"(?:\A|[.?,] )(?:is|are|do|does|did|can|will|was|were)\b[^.?]*\?"
_OBJECTS = re.compile(
    r"(?i)\b(?:but|however|though|although|instead|in fact)\b[^.]{0,60}?"
    r"(?:\bis|\bbe|'s|\bget|\bprefer|\bsay) (?:really |actually )?(\S+)"
)


def word_count(text: str) -> int:
    return len(re.findall(r"[\u4e00-\u9fff]{1,2}|[^\W\d]{2,}", text))


def _on_one_line(text: str) -> str:
    """A list with bullets becomes one with commas, and a line that leads in to a block goes."""
    lines = [each for each in text.splitlines() if each.strip()]
    if len(lines) > 1 and re.search(r"[:：]\**\Z", lines[0]) and not re.search(NEGATION, lines[0]):
        lines = lines[1:]
    if len(lines) > 1 and all(re.match(BULLET, each) for each in lines):
        return ", ".join(unwrapped(re.sub(BULLET, "", each, count=1)) for each in lines)
    return " ".join(lines)
