"""Keep entries and their postings in step. Each is indexed alone, so adding is incremental."""

import hashlib
import os
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from assay.memory import terms
from assay.memory.entries import ENTRY, Entry, Lesson, Note, VerifiedExample, searched_text
from assay.store.namespace import BLOCK, EntryRow, Namespace

# For a word, `count` is how often the entry has it. For a name it is MENTIONS or ABOUT.
POSTING = np.dtype([("number", "<u4"), ("count", "<u2"), ("length", "<u2")])
MENTIONS, ABOUT = 1, 2
WORD, NAME, EXACT, VECTORS, FILE = "w", "n", "x", "v", "f"
# It goes before the sort of an example's postings, so that thousands of them crowd out no note.
# On its own, it is the sort of the one list that has every example.
EXAMPLE = "e"


@dataclass(frozen=True)
class Embedded:
    """An entry, with the name of an embedder and its vector as float16, if it has one."""

    entry: Entry
    embedder: str | None = None
    vector: bytes | None = None

    @classmethod
    def of(cls, row: EntryRow) -> "Embedded":
        return cls(ENTRY.validate_python(row.data), row.embedder, row.vector)


@lru_cache(2**16)
def key_of(sort: str, text: str) -> int:
    digest = hashlib.blake2b(f"{sort}{text}".encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def names_in(entry: Entry) -> dict[str, int]:
    found = dict.fromkeys(terms.names(searched_text(entry)), MENTIONS)
    if isinstance(entry, Note):
        ends = (terms.canonical(end) for first, _, last in entry.triples for end in (first, last))
        found |= dict.fromkeys(filter(None, ends), MENTIONS)
    return found | dict.fromkeys(terms.title_names(entry.title), ABOUT)


def signs(vector: NDArray[np.generic]) -> bytes:
    """One bit for each dimension, in whole 64-bit words: enough to pick candidates by."""
    packed = np.packbits(np.greater(vector, 0)).tobytes()
    return packed + bytes(-len(packed) % 8)


def read(namespace: Namespace, sort: str, texts: Iterable[str]) -> dict[str, NDArray[np.void]]:
    """The postings of those texts that have any, in the order of the texts."""
    keys = {key_of(sort, text): text for text in texts}
    found = namespace.postings(keys)
    return {text: np.frombuffer(found[key], POSTING) for key, text in keys.items() if key in found}


def rows_with(namespace: Namespace, sort: str, texts: Iterable[str]) -> list[EntryRow]:
    """The entries that are in the postings of any of those texts."""
    found = read(namespace, sort, texts).values()
    return namespace.rows("number", {int(it) for each in found for it in each["number"]})


def extent(namespace: Namespace, family: str) -> tuple[int, int]:
    """How many examples there are, or else how many other entries, and their words in all."""
    examples = read(namespace, EXAMPLE, [""]).get("", np.empty(0, POSTING))
    size, words = len(examples), int(examples["length"].sum(dtype=np.int64))
    return (size, words) if family else (namespace.size - size, namespace.words - words)


def add(namespace: Namespace, items: list[Embedded]) -> None:
    """Their ids must be new."""
    numbered = list(enumerate(items, namespace.next))
    for block, group in groupby(numbered, lambda pair: pair[0] // BLOCK):
        added: defaultdict[int, bytearray] = defaultdict(bytearray)
        for number, item in group:
            found = _words_of(item.entry)
            namespace.words += found.total()
            for key, record in _records(number, item, found):
                added[key] += record
        before = namespace.postings(added, block) if block * BLOCK < namespace.next else {}
        joined = {key: before.get(key, b"") + new for key, new in added.items()}
        namespace.put_postings(block, joined)
    namespace.insert(
        [
            EntryRow(
                n, e.entry.id, e.entry.kind, e.entry.model_dump(mode="json"), e.embedder, e.vector
            )
            for n, e in numbered
        ]
    )
    namespace.size += len(items)
    namespace.next += len(items)


def remove(namespace: Namespace, row: EntryRow) -> None:
    item, block = Embedded.of(row), row.number // BLOCK
    found = _words_of(item.entry)
    own = dict(_records(row.number, item, found))
    left = {}
    for key, records in namespace.postings(own, block).items():
        each = np.frombuffer(records, f"V{len(own[key])}")
        left[key] = each[each != np.void(own[key])].tobytes()
    namespace.put_postings(block, left)
    namespace.delete(row.number)
    namespace.size -= 1
    namespace.words -= found.total()


def put(namespace: Namespace, item: Embedded) -> None:
    """Add an entry, in place of any with its id."""
    for row in namespace.rows("id", [item.entry.id]):
        remove(namespace, row)
    add(namespace, [item])


def _words_of(entry: Entry) -> Counter[str]:
    return Counter(terms.words(searched_text(entry)) + terms.words(entry.title))


def _records(number: int, item: Embedded, found: Counter[str]) -> Iterator[tuple[int, bytes]]:
    entry, length = item.entry, min(found.total(), 2**16 - 1)
    if isinstance(entry, Lesson) and entry.retired:
        return
    family = EXAMPLE if isinstance(entry, VerifiedExample) else ""
    cues = {each: 1 for each in map(terms.canonical, entry.cues) if each or family}
    sorts = {family + WORD: dict(found), family + EXACT: cues}
    sorts |= {EXAMPLE: {"": 1}} if family else {NAME: names_in(entry)}
    if isinstance(entry, Note):
        sorts[FILE] = {os.path.basename(each.path): 1 for each in entry.places}
    for sort, counts in sorts.items():
        for text, count in counts.items():
            yield key_of(sort, text), struct.pack("<IHH", number, min(count, 2**16 - 1), length)
    if item.embedder and item.vector:
        bits = signs(np.frombuffer(item.vector, "<f2"))
        yield key_of(family + VECTORS, item.embedder), struct.pack("<Q", number) + bits
