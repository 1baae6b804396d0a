"""The probability of one stretch of a reply, from the log-probabilities of its tokens."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from assay.core.logprobs import Logprobs, TokenLogprob

_WRAPPING = " \t\r\n*_`\"'“‘«「([:："


class SpelledReply:
    """A reply's `text`, and the tokens that spell it."""

    def __init__(self, tokens: Logprobs) -> None:
        self.text, self._tokens = "".join(each.token for each in tokens), tokens
        self._starts = [0, *accumulate(len(each.token) for each in tokens)]

    def probability(self, start: int, end: int, choices: Sequence[str] | None = None) -> float:
        """That of these characters, among the `choices` if nothing else could have stood there.

        An alternative that spells the same counts for them. One that starts no choice is set
        aside. Whatever the provider did not list counts against them.
        """
        value, found = _Value(self.text[start:end], choices), 1.0
        for at in self._covering(start, end):
            token, begins = self._tokens[at], self._starts[at]
            before, lead = self.text[start:begins], self.text[begins:start]
            own, against, aside = math.exp(token.logprob), 0.0, 0.0
            written = before + token.token.removeprefix(lead)
            for text, chance in _others(token):
                side = value.side_of(before + text.removeprefix(lead), written)
                own, against = own + chance * (side is True), against + chance * (side is False)
                aside += chance * (side is None)
            found *= _share(own, max(against, 1 - own - aside))
        if end < len(self.text) and (at := self._at(end)) not in self._covering(start, end):
            token, before = self._tokens[at], self.text[start:end]
            longer = (chance for text, chance in _others(token) if value.goes_on(before, text))
            against = sum(longer)
            found *= _share(max(1 - against, math.exp(token.logprob)), against)
        return found

    def probability_of_length(self, places: Sequence[int]) -> float:
        """That a list went on or ended as it did at each of these places."""
        found = 1.0
        for token in (self._tokens[at] for at in dict.fromkeys(map(self._at, places))):
            ends = "]" in token.token
            others = [it for it in _others(token) if it[0].strip(' \n"}')]
            against = sum(chance for text, chance in others if ("]" in text) != ends)
            found *= _share(max(1 - against, math.exp(token.logprob)), against)
        return found

    def _at(self, place: int) -> int:
        return bisect_right(self._starts, place) - 1

    def _covering(self, start: int, end: int) -> range:
        """A token with no text holds the first bytes of the character that follows it."""
        first = min(bisect_left(self._starts, start), self._at(start))
        return range(first, self._at(end - 1) + 1)


class _Value:
    """A value that was written, and the `choices` that it was one of."""

    def __init__(self, text: str, choices: Sequence[str] | None) -> None:
        self._keeps_case = len({*map(str.casefold, choices or ())}) < len({*(choices or ())})
        self._own = self._plain(text)
        self._choices = choices and {self._own, *map(self._plain, choices)}

    def side_of(self, other: str, written: str) -> bool | None:
        """Whether a start leads to this value, or else to a rival. None: to neither, or to both."""
        other, written = self._plain(other), self._plain(written)
        if other == written or (self._is_whole(other, self._own) and not self._begun(other)):
            return True
        if not self._choices:
            return False
        fitting = self._begun(other) or {it for it in self._choices if self._is_whole(other, it)}
        if not other or not fitting or (self._own in fitting and len(fitting) > 1):
            return None
        return self._own in fitting

    def goes_on(self, whole: str, more: str) -> bool:
        """Whether `more` would have made another value of it."""
        if self._choices:
            return bool(more) and bool(self._begun(self._plain(whole + more)) - {self._own})
        return bool(re.match(r"\w", more))

    def _begun(self, start: str) -> set[str]:
        return {each for each in self._choices or () if each.startswith(start)}

    @staticmethod
    def _is_whole(text: str, value: str) -> bool:
        return text.startswith(value) and not re.search(r"[^\W_]", text[len(value) :])

    def _plain(self, text: str) -> str:
        text = text.lstrip(_WRAPPING).replace("_", " ")
        return text if self._keeps_case else text.casefold()


def _others(token: TokenLogprob) -> Iterator[tuple[str, float]]:
    """The alternatives to a part of a character cannot be told apart by their text."""
    if token.token:
        yield from ((text, math.exp(it)) for text, it in token.alternatives if text != token.token)


def _share(own: float, against: float) -> float:
    return own / (own + against) if own else 0.0
