"""Choose the verified examples that join a prompt, and word them."""

from collections.abc import Iterable, Iterator
from itertools import islice

from assay.core.condense import condense
from assay.core.task import NearExample
from assay.memory import terms
from assay.memory.case import kept
from assay.memory.entries import VerifiedExample
from assay.memory.query import Query
from assay.memory.retrieval import Found
from assay.memory.sameness import spelling

EXAMPLES = 5
LEAST_COSINE, LEAST_OVERLAP = 0.45, 0.4
TEXT_CHARS, TEMPLATE_CHARS = 3000, 300
SPARE = 15  # more are looked at than are shown, since some may be of another task

_Candidate = tuple[VerifiedExample, str, bool]  # with its answer, and whether it is alike


def near_examples(query: Query, similar: Iterable[Found]) -> list[NearExample]:
    """The nearest first. One that may answer another task says so, or gives way to this task's."""
    found = list(islice(_candidates(query, similar), query.examples and 2 * query.examples + SPARE))
    if query.template and any(it.template == query.template for it, *_ in found):
        found = [each for each in found if each[0].template in (query.template, "")]
    own = spelling(kept(query.text))
    found.sort(key=lambda it: -it[0].updated_at if spelling(it[0].question) == own else 0)
    columns = {it.column for it, *_ in found if not it.template} - {""}
    rivals = len({(spelling(it.question), it.template) for it, *_ in found}) < len(found)
    chosen: dict[tuple[str, str], NearExample] = {}
    for example, answer, is_alike in found:
        doubt = ""
        if example.template and example.template != query.template:
            doubt = f"It was asked as: {condense(example.template, TEMPLATE_CHARS)}"
        elif rivals and len(columns) > 1 and example.column in columns:
            doubt = f"It was asked for: {example.column}"
        is_same = (spelling(example.question), example.template, example.files) == (
            (own, query.template, query.files)
        )
        text = f"{example.question}\n({doubt})" if doubt else example.question
        near = NearExample(
            id=example.id,
            text=text,
            answer=answer,
            of_this_task=not doubt,
            alike=is_alike,
            same=is_same and not doubt,
        )
        chosen.setdefault((spelling(text), answer), near)
    return list(chosen.values())[: query.examples]


def shown_examples(examples: list[NearExample]) -> Iterator[str]:
    """The nearest goes last, where a small model heeds it most."""
    if examples:
        yield "Similar cases, with their verified answers. The most similar is last."
    for each in reversed(examples):
        text, answer = (condense(it, TEXT_CHARS) for it in (each.text, each.answer))
        yield f"Case: {text}\nAnswer: {answer}"


def _candidates(query: Query, similar: Iterable[Found]) -> Iterator[_Candidate]:
    for found in similar:
        example, is_alike = found.entry, _is_alike(query.text, found)
        assert isinstance(example, VerifiedExample)
        has_this_form = query.is_typed or "" != example.template == query.template
        if not (has_this_form or is_alike) or {*example.files} - {*query.files}:
            continue
        answer = query.answer_for(example.answer)
        if answer is not None and not query.is_given_away_by(example.question):
            yield example, answer, is_alike


def _is_alike(question: str, found: Found) -> bool:
    if found.stage == "exact" or found.cosine:
        return found.stage == "exact" or found.cosine >= LEAST_COSINE
    shared, asked = terms.overlap(question, found.entry.cues[0])
    return shared >= max(1, LEAST_OVERLAP * asked)
