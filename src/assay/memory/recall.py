"""Decide what, of all that a search finds, is worth a place in a prompt."""

import random
from collections.abc import Iterable
from dataclasses import replace

from assay.core.condense import condense
from assay.core.passage import Passage
from assay.core.prompt import headed
from assay.core.task import Recalled
from assay.memory import index, terms
from assay.memory.bandit import thompson
from assay.memory.case import kept
from assay.memory.entries import Entry, Lesson, Note
from assay.memory.knowledge import Knowledge
from assay.memory.near_examples import near_examples, shown_examples
from assay.memory.query import Query
from assay.memory.retrieval import Found
from assay.memory.sameness import spelling

SEARCHED = 12
MAX_LESSONS, MAX_NOTES = 2, 3
ENTRY_CHARS = 3000
# A note answers a question, which brings it less close than a lesson's own question is.
NOTE_COSINE, LESSON_COSINE, FAR_COSINE = 0.4, 0.65, 0.25
EMBEDDED_CHARS = 1000  # about as much of a text as its vector speaks for
LEAST_OVERLAP = 0.4
# Lessons are always shown until they have been in this many verified answers of the type.
TRIAL_AFTER = 20
RECALL_COST = 0.02


def recalled(
    query: Query,
    found: list[Found],
    similar: Iterable[Found],
    knowledge: Knowledge,
    chance: random.Random | None,
) -> Recalled:
    """With no `chance` nothing is tried out, and the same question always gets the same."""
    direct = [each.entry for each in found if _is_relevant(query.text, each)]
    linked = [each.entry for each in found if each.via in direct and _links(each)]
    relevant = [each.entry for each in found if each.entry in direct or each.entry in linked]
    fitted = (
        _fitted(each, query)
        for each in relevant
        if isinstance(each, Lesson) and not query.is_given_away_by(*each.cues)
    )
    lessons = [each for each in fitted if each.text]
    lessons = sorted(lessons, key=lambda it: not _has_question(it, query))[:MAX_LESSONS]
    notes = [each for each in relevant if isinstance(each, Note)][:MAX_NOTES]
    withheld = bool(lessons) and not _lessons_pay(knowledge, chance)
    shown: list[Entry] = [*notes, *([] if withheld else lessons)]
    examples = near_examples(query, similar)
    return Recalled(
        text="\n\n".join([*map(_shown, shown), *shown_examples(examples)]),
        notes=tuple(each.id for each in notes),
        lessons=() if withheld else tuple(each.id for each in lessons),
        passages=tuple(map(_as_passage, notes)),
        examples=tuple(examples),
        withheld=withheld,
        learns=chance is not None,
        tallies=knowledge.tallies,
    )


def _fitted(lesson: Lesson, query: Query) -> Lesson:
    """Without its examples from other files, whose answers would pass for this question's.

    The last example is the one that is shown, so that is this very question, if it has it.
    """
    own = [each for each in lesson.examples if each.files == query.files]
    own.sort(key=lambda each: spelling(each.cue) == spelling(kept(query.text)))
    return lesson.model_copy(update={"examples": own})


def _has_question(lesson: Lesson, query: Query) -> bool:
    return spelling(kept(query.text)) in map(spelling, lesson.cues)


def _as_passage(note: Note) -> Passage:
    file, page = (note.places[0].file, note.places[0].page) if note.places else (None, None)
    return Passage(text=note.text, file=file, page=page, title=note.title)


def _is_relevant(question: str, found: Found) -> bool:
    """A search's best hit may share only a word with the question, which is not enough."""
    entry, is_note = found.entry, isinstance(found.entry, Note)
    if found.stage == "exact" or found.cosine >= (NOTE_COSINE if is_note else LESSON_COSINE):
        return True
    if is_note and _is_named(entry, question):
        return True
    if found.cosine and found.cosine < FAR_COSINE and len(entry.text) <= EMBEDDED_CHARS:
        return False  # the same words, in another sense
    body = entry.pattern if isinstance(entry, Lesson) else entry.text
    for text in [f"{entry.title} {body}", *([] if is_note else entry.cues)]:
        (shared, asked), (_, held) = terms.overlap(question, text), terms.overlap(text, "")
        if shared >= max(2, LEAST_OVERLAP * min(asked, held)):
            return True
        if shared >= max(1, asked / 2 if is_note else asked):
            return True
    return False


def _is_named(entry: Entry, text: str) -> bool:
    """A title such as "index" is an everyday word, unless the text gives it a capital."""
    shared, size = terms.overlap(entry.title, text)
    named = terms.title_names(entry.title) & terms.names(text)
    return shared == size > 1 or any(each.isascii() for each in named)


def _links(found: Found) -> bool:
    """A note that a relevant one names, or that shares a full name with it and ranks high."""
    assert found.via is not None
    shared = index.names_in(found.entry).keys() & index.names_in(found.via)
    extracted = isinstance(found.via, Note) and bool(found.via.triples)
    close = found.score >= 0.3 and (extracted or any(" " in each for each in shared))
    return isinstance(found.entry, Note) and (close or _is_named(found.entry, found.via.text))


def _lessons_pay(knowledge: Knowledge, chance: random.Random | None) -> bool:
    records = knowledge.records("recall")
    on, off = records["on"], records["off"]
    if on.tries < TRIAL_AFTER:
        return True
    if chance is None:
        return not off.tries or on.success_rate >= off.success_rate
    # A prompt with lessons is taken to be twice as long.
    arms = {"on": replace(on, tokens=2 * on.tries), "off": replace(off, tokens=off.tries)}
    return thompson(arms, {}, 1, RECALL_COST, chance) == ["on"]


def _shown(entry: Entry) -> str:
    heading = "A note" if isinstance(entry, Note) else "A lesson from an earlier mistake"
    if isinstance(entry, Lesson) and not entry.examples:
        heading += " about other files"
    titled = f"{heading} ({entry.title})" if entry.title else heading
    return headed(titled, condense(entry.text, ENTRY_CHARS))
