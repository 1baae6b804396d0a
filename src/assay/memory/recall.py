"""Decide what, of all that a search finds, is worth a place in a prompt."""

import random
from dataclasses import replace

from assay.core.condense import condense
from assay.core.prompt import headed
from assay.core.task import Recalled
from assay.memory import terms
from assay.memory.bandit import thompson
from assay.memory.entries import Entry, Lesson, Note
from assay.memory.knowledge import Knowledge
from assay.memory.retrieval import Found

SEARCHED = 12
MAX_LESSONS, MAX_NOTES = 2, 3
ENTRY_CHARS = 3000
CLOSE_COSINE = 0.65
LEAST_OVERLAP = 0.4
# Lessons are always shown until they have been in this many verified answers of the type.
TRIAL_AFTER = 20
RECALL_COST = 0.02


def recalled(
    question: str, found: list[Found], knowledge: Knowledge, chance: random.Random | None
) -> Recalled:
    """With no `chance` nothing is tried out, and the same question always gets the same."""
    direct = [each.entry for each in found if _is_relevant(question, each)]
    linked = [each.entry for each in found if each.via in direct and _links(each)]
    relevant = [each.entry for each in found if each.entry in direct or each.entry in linked]
    lessons = [each for each in relevant if isinstance(each, Lesson)][:MAX_LESSONS]
    notes = [each for each in relevant if isinstance(each, Note)][:MAX_NOTES]
    withheld = bool(lessons) and not _lessons_pay(knowledge, chance)
    shown: list[Entry] = [*notes, *([] if withheld else lessons)]
    return Recalled(
        text="\n\n".join(map(_shown, shown)),
        notes=tuple(each.id for each in notes),
        lessons=() if withheld else tuple(each.id for each in lessons),
        withheld=withheld,
        tallies=knowledge.tallies,
    )


def _is_relevant(question: str, found: Found) -> bool:
    """A search's best hit may share only a word with the question, which is not enough."""
    entry, asked = found.entry, terms.subject_words(question)
    if found.stage == "exact" or found.cosine >= CLOSE_COSINE:
        return True
    title = terms.subject_words(entry.title)
    if title and title <= asked and (isinstance(entry, Note) or len(title) > 1):
        return True
    described = f"{entry.title} {entry.text if isinstance(entry, Note) else entry.pattern}"
    for text in [described, *(entry.cues if isinstance(entry, Lesson) else [])]:
        own = terms.subject_words(text)
        shared = len(asked & own)
        if asked and shared >= max(min(2, len(asked)), LEAST_OVERLAP * min(len(asked), len(own))):
            return True
    return False


def _links(found: Found) -> bool:
    """A note that a relevant one names, or that the graph ranks almost as high."""
    assert found.via is not None
    named = terms.title_names(found.entry.title) & terms.names(found.via.text)
    return isinstance(found.entry, Note) and (bool(named) or found.score >= 0.3)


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
    titled = f"{heading} ({entry.title})" if entry.title else heading
    return headed(titled, condense(entry.text, ENTRY_CHARS))
