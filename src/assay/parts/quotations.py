"""Find a model's quotation in a passage, and what an answer says that the passage does not."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from assay.answers.short.numerals import NUMERAL, amount_of
from assay.core.passage import Passage
from assay.memory import terms

LEAST_WORDS = 2  # of a quotation; two Chinese characters count as a word
CONTEXT_CHARS = 1500  # on each side of a quotation, of a passage that is a whole file
SHORT_WORDS = 5

# A number keeps its decimal mark, so that 1.5 is no quotation of 15.
_TOKEN = re.compile(r"[\u3040-\u9fff]|\d+(?:[.,]\d+)*|[^\W\d_\u3040-\u9fff]+")
_SENTENCE_END = re.compile(
    r"(?<=[^\s.][^\s.][.!?])[\"”')]*\s+(?=\W?[A-Z])|[。！？]|\n\s*\n|\n(?=\W)"
)
_GAP = re.compile(r"\[?(?:\.\.\.|…)\]?")
_IN_MARKS = re.compile(r'"([^"\n]+)"|“([^“”\n]+)”|「([^「」\n]+)」')
_LIST_MARK = re.compile(r"(?m)^[\s*#]*\d+[.)、]\s")
_NAME = re.compile(r"\b[A-Z][^\W\d_]+")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"


def located(quotation: str, passages: Sequence[Passage]) -> list[Passage] | None:
    """The passages that it is from, each with its own whole sentences as the `quote`.

    None if any part of it is in none. Case, spacing and punctuation may differ.
    """
    parts = [it for each in _SENTENCE_END.split(quotation) for it in _GAP.split(each)]
    spellings, found = [_spelling(each.text) for each in passages], dict[int, list[range]]()
    for part in filter(_spelling, parts):
        places = (
            (at, span)
            for at, spelling in enumerate(spellings)
            if _spelling(part) in spelling and (span := _span(part, passages[at].text))
        )
        if (place := next(places, None)) is None:
            return None
        found.setdefault(place[0], []).append(place[1])
    if _size(quotation) < LEAST_WORDS:
        return None
    return [_quoted(passages[at], spans) for at, spans in found.items()]


def quotations_in(answer: str) -> list[str]:
    """A few words in quotation marks may be only a term."""
    found = ("".join(each) for each in _IN_MARKS.findall(answer))
    return [each for each in found if _size(each) > SHORT_WORDS]


def new_numbers(claim: str, texts: Iterable[str]) -> list[str]:
    """The numbers in a claim that none of the texts has, in figures, in words or as a month."""
    text = unicodedata.normalize("NFKC", "\n".join(texts))
    known = {amount for _, amount in _numbers(text)}
    known |= {Fraction(int(each)) for each in re.findall(r"(?<![\d.,])\d{1,30}(?![.,]?\d)", text)}
    for date in re.findall(r"\d+\.\d+\.\d+", text):
        known |= {Fraction(int(each[:30])) for each in date.split(".")}
    starts = {each[:3].lower() for each in _NAME.findall(text)}
    known |= {Fraction(n) for n, month in enumerate(_MONTHS.split(), 1) if month in starts}
    claimed = _numbers(_LIST_MARK.sub("", unicodedata.normalize("NFKC", claim)))
    # "One" and 一 are mostly no counts.
    return [said for said, it in claimed if it not in known and said.lower() not in ("one", "一")]


def new_names(claim: str, texts: Iterable[str]) -> list[str]:
    """The capitalised words of a claim that none of the texts has.

    In more than a few words, one that starts a sentence is not taken for a name.
    """
    others = "yes true false", *(said for said, _ in _numbers(claim))
    known = set(terms.words("\n".join([*texts, *others])))
    if _size(claim) > SHORT_WORDS:
        claim = re.sub(r"(?m)(?:^|[.!?:])[\W\d]*\w+", " ", claim)
    return [each for each in _NAME.findall(claim) if not known.issuperset(terms.words(each))]


def _numbers(text: str) -> Iterator[tuple[str, Fraction]]:
    for found in re.finditer(NUMERAL, text.replace("/", " ; ")):
        if (amount := amount_of(found)[0]) is not None:
            yield found[0], amount


def _size(text: str) -> float:
    return sum(0.5 if "\u3040" <= each[0] <= "\u9fff" else 1 for each in _TOKEN.findall(text))


def _folded(token: str) -> str:
    return unicodedata.normalize("NFKD", token).casefold()


def _spelling(text: str) -> str:
    """With no spaces, so that a word which a PDF splits over two lines is still found."""
    return "".join(map(_folded, _TOKEN.findall(text)))


def _span(part: str, text: str) -> range | None:
    """Where the text has it, from the start of a word to the end of one."""
    starts, ends, pieces, length = {}, {}, [], 0
    for token in _TOKEN.finditer(text):
        pieces.append(_folded(token[0]))
        starts[length] = token.start()
        ends[length := length + len(pieces[-1])] = token.end()
    wanted, whole, at = _spelling(part), "".join(pieces), -1
    while (at := whole.find(wanted, at + 1)) >= 0:
        if at in starts and at + len(wanted) in ends:
            return range(starts[at], ends[at + len(wanted)])
    return None


def _quoted(passage: Passage, spans: list[range]) -> Passage:
    """Whole sentences, so that a quotation cannot leave out a "not" that comes before it."""
    text = passage.text
    cuts = [0, *(each.end() for each in _SENTENCE_END.finditer(text)), len(text)]
    sentences: list[tuple[int, int]] = []
    for span in sorted(spans, key=lambda each: each.start):
        start = max(max(it for it in cuts if it <= span.start), _line_start(text, span))
        end = min(min(it for it in cuts if it >= span.stop), _line_end(text, span))
        if sentences and start <= sentences[-1][1]:
            start = sentences.pop()[0]
        sentences.append((start, end))
    around = text[max(sentences[0][0] - CONTEXT_CHARS, 0) : sentences[-1][1] + CONTEXT_CHARS]
    quote = " … ".join(text[start:end].strip() for start, end in sentences)
    return replace(passage, text=around if len(text) > 2 * CONTEXT_CHARS else text, quote=quote)


def _line_start(text: str, span: range) -> int:
    """A line break ends a row of a table or an item, but not a sentence that was wrapped."""
    breaks = re.finditer(r"\n(?![a-z])", text[: span.start + 1])
    return max((each.end() for each in breaks), default=0)


def _line_end(text: str, span: range) -> int:
    found = re.compile(r"\n(?![a-z])").search(text, span.stop)
    return found.start() if found else len(text)
