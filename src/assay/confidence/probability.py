"""How likely a model held its answer to be: a confidence that costs no further call."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from assay.answers.base import Reading
from assay.answers.choose import answer_type, without_key
from assay.answers.label import LabelAnswer
from assay.answers.record.record import RecordAnswer
from assay.answers.record.spans import ListSpan, Omission, Span, spans_in
from assay.answers.short.question import Asked
from assay.confidence.spelling import SpelledReply
from assay.core.task import Attempt, Outcome, Task

# What stands just before an answer where it is stated, and after one that opens a reply.
_MARKER = re.compile(
    r'(?i)(?:answer|label|category|答案|标签)[*_" ]*(?:[:：=]|is\b:?|是)[\s*_`"\'“(（$]*|boxed\{'
)
_OPENING, _ENDING = (
    re.compile(r'[\s*_`"\'“(（]*'),
    re.compile(r'[*_`"”]*(?:[.):。]|\n|\Z| because)'),
)
_MARKERS_TRIED = 20
_AROUND = " \t\r\n*`\"'“”$.。!"
_LETTER = re.compile(r"(?:(?i:option|choice) )?[(（]?([A-Za-z])(?:\Z|[.):、）：])")


@dataclass(frozen=True)
class Probability:
    """That of a `whole` answer. A record's is the product of those of its `fields`, by path."""

    whole: float
    fields: dict[str, float] = field(default_factory=dict)


def probability_of(task: Task, answer: Attempt) -> Probability | None:
    """Only the answer's own tokens count. None if there are none, or they cannot be found."""
    if not answer.logprobs or task.kind == "code":
        return None
    reply, answers = SpelledReply(answer.logprobs), without_key(answer_type(task))
    if (reading := answers.read(reply.text)).found != "value":
        return None
    if isinstance(answers, RecordAnswer):
        return _of_record(reply, reading, answers)
    if isinstance(answers, LabelAnswer):
        words = map(re.escape, re.split(r"[-_ ]", reading.text))
        return _of_stated(reply, r"(?:[- ]|\\?_)".join(words), list(answers.labels))
    stated, letters = reading.text.strip(_AROUND), [*Asked.of(task.question, False).options]
    if (letter := _LETTER.match(stated)) and letter[1].upper() in map(str.upper, letters):
        return _of_stated(reply, f"(?-i:{letter[1]})", letters)
    return _of_stated(reply, re.escape(stated), None) if stated else None


def with_probability(task: Task, outcome: Outcome) -> Outcome:
    """Rated by its own tokens, if it is the only answer. A later one may have seen an earlier."""
    if outcome.status in ("failed", "abstained") or len(outcome.history) != 1:
        return outcome
    (answer,) = outcome.history
    if answer.text != outcome.answer or not (found := probability_of(task, answer)):
        return outcome
    return replace(
        outcome, confidence=found.whole, fields=found.fields, confidence_source="probability"
    )


def _of_stated(
    reply: SpelledReply, words: str, choices: Sequence[str] | None
) -> Probability | None:
    """Where it is least sure, of the places that state it. A repeat is always likely."""
    pattern, text = re.compile(rf"(?i)(?<![a-z\d])(?:{words})(?![a-z\d])"), reply.text
    markers = [each.end() for each in _MARKER.finditer(text)][-_MARKERS_TRIED:]
    places = [found for at in markers if (found := pattern.match(text, at))]
    opening = _OPENING.match(text)
    if (
        opening
        and (first := pattern.match(text, opening.end()))
        and _ENDING.match(text, first.end())
    ):
        places.append(first)
    anywhere = (pattern.search(text, at) for at in (*reversed(markers), 0))
    places = places or [*islice(filter(None, anywhere), 1)]
    chances = [reply.probability(*each.span(), choices) for each in places]
    return Probability(min(chances)) if chances else None


def _of_record(reply: SpelledReply, reading: Reading, records: RecordAnswer) -> Probability | None:
    spans = spans_in(reply.text, reading.text, records.shape)
    fields = {each.path: _of_span(reply, each) for each in spans}
    return Probability(math.prod(fields.values()), fields) if fields else None


def _of_span(reply: SpelledReply, span: Span) -> float:
    if isinstance(span, ListSpan):
        return reply.probability_of_length(span.places)
    if isinstance(span, Omission):
        return reply.probability_of_omitting(span.name, span.keys, span.end)
    going_on = '[^"]' if span.is_text else r"[\w.]"
    return reply.probability(span.start, span.end, span.choices, going_on)
