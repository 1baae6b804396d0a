"""Entries for a person to look through. Unlike recall, its search reads the answers too."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from assay.memory.entries import ENTRY, Entry
from assay.store.database import Database
from assay.store.entry_lists import entries_that_may_hold, entry_slice
from assay.store.words import folded, terms_of

ENTRY_KINDS = ("lesson", "note", "example")
_TEXTS = (
    *("title", "text", "question", "answer", "places", "file"),
    *("topic", "pattern", "error_type", "strategies", "angles"),
    *("examples", "wrong", "right", "feedback", "solved_instead"),
)


@dataclass(frozen=True)
class EntryPage:
    """Some `entries`, and how many of each kind there are to choose from."""

    entries: list[Entry]
    counts: dict[str, int]


def listed_entries(
    database: Database, namespace: str, counts: Mapping[str, int], kind: str, wanted: range
) -> EntryPage:
    """Those at the `wanted` places among the entries of a `kind`, or with "" among all."""
    found: list[Any] = []
    start = wanted.start
    for each in [kind] if kind else ENTRY_KINDS:
        if start < counts[each] and len(found) < len(wanted):
            found += entry_slice(database, namespace, each, start, len(wanted) - len(found))
        start = max(start - counts[each], 0)
    return EntryPage(list(map(ENTRY.validate_python, found)), dict(counts))


def matching_entries(
    database: Database, namespace: str, query: str, kind: str, wanted: range
) -> EntryPage:
    """As `listed_entries`, among those that contain every word of the query."""
    words, place = terms_of(query), 0
    page = EntryPage([], dict.fromkeys(ENTRY_KINDS, 0))
    for each in ENTRY_KINDS:
        for data in entries_that_may_hold(database, namespace, each, words):
            if not contains(data, query):
                continue
            page.counts[each] += 1
            if kind in ("", each):
                page.entries.extend([ENTRY.validate_python(data)] if place in wanted else [])
                place += 1
    return page


def contains(data: Mapping[str, Any], query: str) -> bool:
    """Whether a stored entry has every word of the query."""
    text = folded("\n".join(_texts_in(data)))
    return all(word in text for word in terms_of(query))


def _texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, Mapping):
        yield from _texts_in([data.get(name) for name in _TEXTS])
    elif isinstance(data, list):
        for each in data:
            yield from _texts_in(each)
