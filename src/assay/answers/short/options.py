"""Tell which of a question's lettered options an answer is."""

import re
from collections.abc import Iterator
from dataclasses import replace

from assay.answers.short.comparing import ValueComparer
from assay.answers.short.cues import EXPLANATION
from assay.answers.short.markup import plain
from assay.answers.short.parsing import phrase_of, whole_value
from assay.answers.short.patterns import lazy
from assay.answers.short.question import Asked
from assay.answers.short.values import Choice, Qualified, Unread, Value, Words

_LETTER_FIRST = lazy(
    r"(?:(?i:option|choice) )?(?:\(([A-Za-z])\)[.:,]?|([A-Za-z])(?:[).:、,]| ?[-—] )|([A-Z]) )"
    r" ?(.+)"
)
_LETTER_LAST = lazy(r"(.+) \((?:(?i:option|choice) )?([A-Z])\)")


class ListedOptions:
    """The options that a question lists, which may be none."""

    def __init__(self, asked: Asked) -> None:
        self._asked = replace(asked, options={})
        self._texts = {letter: plain(text).rstrip(".") for letter, text in asked.options.items()}
        self._values = {
            letter: whole_value(text, self._asked) for letter, text in asked.options.items()
        }

    def chosen_by(self, value: Value) -> Value:
        """The choice that a value is, or else the value."""
        if isinstance(value, Choice):
            return replace(value, option=self._values.get("".join(value.letters)))
        options, comparison = self._values.items(), ValueComparer(self._asked, grading=True)
        letters = [letter for letter, each in options if each == value] or [
            letter
            for letter, each in options
            if comparison.same(each, value) or self._has_both(letter, value)
        ]
        if len(letters) == 1:
            return self.chosen_by(Choice(frozenset(letters)))
        if isinstance(value, Qualified) and options:
            return replace(value, values=tuple(map(self.chosen_by, value.values)))
        if isinstance(value, Words) and value.parts and options:
            parts = [self.chosen_by(Words(each)) for each in value.parts]
            sets = [each.letters for each in parts if isinstance(each, Choice)]
            if len(sets) == len(parts):
                return Choice(frozenset().union(*sets))
        return value

    def quoted_by(self, text: str) -> Choice | None:
        """The option that the text is a copy of."""
        letters = [letter for letter, own in self._texts.items() if own == text and len(own) > 1]
        return Choice(frozenset(letters)) if len(letters) == 1 else None

    def lettered(self, text: str) -> tuple[Choice | Unread, str] | None:
        """The letter that opens the text, and what follows. Unread if the two disagree."""
        last = _LETTER_LAST.fullmatch(text) if self._texts else None
        if last and self.chosen_by(phrase_of(last[1], self._asked)) == Choice(frozenset(last[2])):
            return Choice(frozenset(last[2])), ""
        if not (found := _LETTER_FIRST.fullmatch(text)):
            return None
        letter, rest = (found[1] or found[2] or found[3]).upper(), found[4]
        choice = Choice(frozenset(letter))
        if not self._texts:
            # Only a bracket shows that "B) Rome" is a choice and "B. Smith" is not.
            is_a_choice = re.match(r"\(?[A-Z]\) ", text) and not re.search(r"\b[A-Z]\)", rest)
            return (choice, rest) if is_a_choice else None
        if letter not in self._texts:
            return None
        own = self._texts[letter]
        if own and (same := re.match(rf"(?i)\(?{re.escape(own)}\)?(?![\w/^]|[.,]\d)", rest)):
            return choice, rest[same.end() :]
        if found[3]:
            return None
        head = re.split(EXPLANATION, rest)[0]
        named = self.chosen_by(phrase_of(head, replace(self._asked, options=self._texts)))
        if isinstance(named, Qualified) and named.how == "either":
            return Unread(text), ""
        return (
            (Unread(text), "") if isinstance(named, Choice) and named != choice else (choice, rest)
        )

    def named_in(self, text: str) -> tuple[int, int] | None:
        """Where the text names an option, by its letter or its words, if it names only one."""
        found = list(self._mentions(text)) if self._texts else []
        is_one = found and len(set(self.mentioned_in(text))) == 1
        return (found[0].start(), found[-1].end()) if is_one else None

    def mentioned_in(self, text: str) -> list[str]:
        """The letters of the options that the text names, in order."""
        letters = {own.lower(): letter for letter, own in self._texts.items() if own}
        return [letters.get(each[0].lower(), each[0]) for each in self._mentions(text)]

    def _mentions(self, text: str) -> Iterator[re.Match[str]]:
        names = sorted(filter(None, self._texts.values()), key=len, reverse=True)
        patterns = [rf"(?i:(?<!\w){re.escape(each)}(?!\w))" for each in names]
        return re.finditer("|".join([*patterns, r"\b(?:[B-HJ-Z]|A(?! [a-z]{3}))\b"]), text)

    def _has_both(self, letter: str, value: Value) -> bool:
        """Whether the words are this option's letter and then its text."""
        both = re.fullmatch(r"\(?(\w)\)? (.+)", value.text) if isinstance(value, Words) else None
        return bool(both and (both[1].upper(), Words(both[2])) == (letter, self._values[letter]))
