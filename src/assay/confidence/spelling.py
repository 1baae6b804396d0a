"""The probability of one stretch of a reply, from the log-probabilities of its tokens."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate

from assay.core.logprobs import Logprobs, TokenLogprob

_WRAPPING = " \t\r\n*_`\"'“‘«「([:："
_OPENING = _WRAPPING + "{$"
_LEADING = 3  # tokens


class SpelledReply:
    """A reply's `text`, and the tokens that spell it."""

    def __init__(self, tokens: Logprobs) -> None:
        self.text, self._tokens = "".join(each.token for each in tokens), tokens
        self._starts = [0, *accumulate(len(each.token) for each in tokens)]

    def probability(
        self, start: int, end: int, choices: Sequence[str] | None = None, going_on: str = r"[\w/]"
    ) -> float:
        """That of these characters, among the `choices` if nothing else could have stood there.

        An alternative that spells the same counts for them. One that starts no choice is set
        aside. Whatever the provider did not list counts against them. Of the tokens around them,
        only the alternatives count that would have begun another value, or gone on with this one.
        """
        value, found = _Value(self.text[start:end], choices), 1.0
        covering = self._covering(start, end)
        for at in covering:
            token, begins = self._tokens[at], self._starts[at]
            before, lead = self.text[start:begins], self.text[begins:start]
            own, against, aside = math.exp(token.logprob), 0.0, 0.0
            written = before + token.token.removeprefix(lead)
            for text, chance in _others(token):
                side = value.side_of(before + text.removeprefix(lead), written)
                own, against = own + chance * (side is True), against + chance * (side is False)
                aside += chance * (side is None)
            found *= _share(own, max(against, 1 - own - aside))
        for at in self._leading_up_to(covering.start):
            found *= self._without(at, value.is_rivalled_by)
        if end < len(self.text) and (at := self._at(end)) not in covering:
            found *= self._without(at, partial(value.goes_on, going_on))
        return found

    def probability_of_length(self, places: Sequence[int]) -> float:
        """That a list went on or ended as it did at each of these places."""
        return math.prod(self._ending(at, "]") for at in {*map(self._at, places)})

    def probability_of_omitting(self, name: str, keys: Sequence[int], end: int | None) -> float:
        """That none of the `keys` was this one, and that the object did not go on at its `end`."""

        def names_it(written: str, text: str) -> bool:
            other, own = text.lstrip(_OPENING), written.lstrip(_OPENING)
            return bool(other) and name.startswith(other) and not own.startswith(other)

        places = map(self._at, keys)
        found = math.prod(
            self._without(at, partial(names_it, self._tokens[at].token)) for at in places
        )
        return found if end is None else found * self._ending(self._at(end), "}")

    def _ending(self, at: int, closer: str) -> float:
        """Only a comma is known to go on, and only the closer to end."""
        if closer in self._tokens[at].token:
            return self._without(at, lambda text: "," in text and closer not in text)
        if "," in self._tokens[at].token:
            return self._without(at, lambda text: closer in text)
        return self._without(at, lambda text: text.strip().startswith(closer))

    def _without(self, at: int, is_rival: Callable[[str], bool]) -> float:
        """The chance that is left at a token, once its listed rivals have theirs."""
        token = self._tokens[at]
        against = sum(chance for text, chance in _others(token) if is_rival(text))
        return _share(max(1 - against, math.exp(token.logprob)), against)

    def _leading_up_to(self, first: int) -> Iterator[int]:
        """The spaces and marks before a token, back to a colon. A sign or a null replaces those."""
        for at in reversed(range(max(first - _LEADING, 0), first)):
            if (text := self._tokens[at].token).strip(_OPENING):
                return
            yield at
            if ":" in text:
                return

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

    def is_rivalled_by(self, start: str) -> bool:
        if self._choices:
            return self.side_of(start.lstrip(_OPENING), self._own) is False
        other = self._plain(start.lstrip(_OPENING))
        return bool(other) and not (self._own.startswith(other) or self._is_whole(other, self._own))

    def goes_on(self, pattern: str, more: str) -> bool:
        """Whether `more` would have made another value of it. Without choices, the pattern says."""
        if self._choices:
            return bool(more) and bool(self._begun(self._plain(self._own + more)) - {self._own})
        return bool(re.match(pattern, more))

    def _begun(self, start: str) -> set[str]:
        return {each for each in self._choices or () if each.startswith(start)}

    @staticmethod
    def _is_whole(text: str, value: str) -> bool:
        return text.startswith(value) and not re.search(r"[^\W_]", text[len(value) :])

    def _plain(self, text: str) -> str:
        text = re.sub(r"_|(?<=[^\W\d])-", " ", text.lstrip(_WRAPPING))
        return text if self._keeps_case else text.casefold()


def _others(token: TokenLogprob) -> Iterator[tuple[str, float]]:
    """The alternatives to a part of a character cannot be told apart by their text."""
    if token.token:
        yield from ((text, math.exp(it)) for text, it in token.alternatives if text != token.token)


def _share(own: float, against: float) -> float:
    return own / (own + against) if own else 0.0
