"""Find a model's quotation in the passages that it was given."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice, pairwise

from assay.core.passage import Passage

LEAST_WORDS = 2  # of a quotation
CONTEXT_CHARS = 1500  # on each side of a quotation, of a passage that is a whole file
MOST_PLACES = 20  # of one quotation in one passage, that are looked at

# A number keeps its decimal mark, so that 1.5 is no quotation of 15.
_TOKEN = re.compile(r"[\u3040-\u9fff]|\d+(?:[.,]\d+)*|[^\W\d_\u3040-\u9fff]+")
_SENTENCE_END = re.compile(
    r"(?<=[^\s.][^\s.][.!?])[\"”')]*\s+(?=\W?[A-Z])|[。！？]|\n\s*\n|\n(?=\W)"
)
_GAP = re.compile(r"\[?(?:\.\.\.|…)\]?")
_IN_MARKS = re.compile(r'"([^"\n]+)"|“([^“”\n]+)”|「([^「」\n]+)」')
# A line break ends a row of a table, but not a sentence that was wrapped.
_ROW = re.compile(r"(?m)^(?=.*?[^\s.!?](?:  +|\t| \| )\S).*")


def located(quotation: str, passages: Sequence[Passage]) -> list[Passage] | None:
    """The passages that it is from, each with its own whole sentences as the `quote`.

    None if any part of it is in none. Case, spacing and punctuation may differ.
    """
    parts = [it for each in sentences_of(quotation) for it in _GAP.split(each) if _spelling(it)]
    if size_of(quotation) < LEAST_WORDS:
        return None
    spellings, found = [_spelling(each.text) for each in passages], dict[int, list[range]]()
    for part in parts:
        places = [
            (at, _sentences_around(span, passages[at].text))
            for at, spelling in enumerate(spellings)
            if _spelling(part) in spelling
            for span in islice(_spans(part, passages[at].text), MOST_PLACES)
        ]
        if not places:
            return None
        at, span = min(places, key=lambda place: len(place[1]))  # the one that it is most of
        found.setdefault(at, []).append(span)
    return [_quoted(passages[at], spans) for at, spans in found.items()]


def sentences_of(text: str) -> list[str]:
    """A row of a table counts as one."""
    cuts = _cuts(text)
    return [text[start:end] for start, end in pairwise(cuts) if text[start:end].strip()]


def in_marks(text: str) -> list[str]:
    return ["".join(each) for each in _IN_MARKS.findall(text)]


def size_of(text: str) -> float:
    """In words, of which two Chinese characters make one."""
    return sum(0.5 if "\u3040" <= each[0] <= "\u9fff" else 1 for each in _TOKEN.findall(text))


def _folded(token: str) -> str:
    return unicodedata.normalize("NFKD", token).casefold()


def _spelling(text: str) -> str:
    """With no spaces, so that a word which a PDF splits over two lines is still found."""
    return "".join(map(_folded, _TOKEN.findall(text)))


def _spans(part: str, text: str) -> Iterator[range]:
    """Where the text has it, from the start of a word to the end of one."""
    starts, ends, pieces, length = {}, {}, [], 0
    for token in _TOKEN.finditer(text):
        pieces.append(_folded(token[0]))
        starts[length] = token.start()
        ends[length := length + len(pieces[-1])] = token.end()
    wanted, whole, at = _spelling(part), "".join(pieces), -1
    while (at := whole.find(wanted, at + 1)) >= 0:
        if at in starts and at + len(wanted) in ends:
            yield range(starts[at], ends[at + len(wanted)])


@lru_cache(8)
def _cuts(text: str) -> list[int]:
    rows = (edge for each in _ROW.finditer(text) for edge in each.span())
    return sorted({0, *(each.end() for each in _SENTENCE_END.finditer(text)), *rows, len(text)})


def _sentences_around(span: range, text: str) -> range:
    """Whole sentences, so that a quotation cannot leave out a "not" that comes before it."""
    cuts = _cuts(text)
    return range(cuts[bisect_right(cuts, span.start) - 1], cuts[bisect_left(cuts, span.stop)])


def _quoted(passage: Passage, spans: list[range]) -> Passage:
    text, joined = passage.text, list[range]()
    for span in sorted(spans, key=lambda each: each.start):
        if joined and not text[joined[-1].stop : span.start].strip():
            span = range(joined[-1].start, max(joined.pop().stop, span.stop))
        joined.append(span)
    around = text[max(joined[0].start - CONTEXT_CHARS, 0) : joined[-1].stop + CONTEXT_CHARS]
    quote = " … ".join(text[each.start : each.stop].strip() for each in joined)
    return replace(passage, text=around if len(text) > 2 * CONTEXT_CHARS else text, quote=quote)
