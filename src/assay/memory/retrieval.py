"""Find entries: by exact match, BM25 and vectors, and then through the names that they share.

The first three seed a personalised PageRank over entries and names. It is computed by pushing
weight out from the best few entries, so its cost does not grow with the graph. A step favours
entries that hold the words of the query which its starting entry lacks: that is where the second
half of a two-part question is.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from assay.memory import index, terms
from assay.memory.entries import ENTRY, Entry
from assay.store.namespace import Namespace

Stage = Literal["exact", "bm25", "vector", "graph"]
STAGES: tuple[Stage, ...] = get_args(Stage)
Scores = NDArray[np.float32]

MAX_QUERY_WORDS = 64
K1, B = 1.2, 0.75
CANDIDATES = 100  # by their signs, of which the real vectors are then compared
LEAST_COSINE = 0.3
COMMON_NAME = 500  # entries; such a name links nothing in particular

# benchmarks/retrieval.py says what these were chosen on.
SHARPNESS = 4  # a seed with half the best score starts with a sixteenth of its weight
DAMPING = 0.8
STEPS, PUSHED = 2, 5
ABOUT_WEIGHT = 20  # an entry about a name, against one that mentions it
LEAST_FIT = 0.3  # the pull of an entry that has none of the missing words
LONE_WORD = 0.3  # a title of one word, which the query does not capitalise

# Of BM25 beside the cosine, among examples. It was chosen on Banking77's training part.
WORDS_WEIGHT = 0.05
MOST_SIMILAR, _READ_AHEAD = 500, 20


@dataclass(frozen=True)
class Found:
    """A search result. `via` is the entry whose name led to it, if the graph found it."""

    entry: Entry
    score: float
    stage: Stage
    cosine: float
    via: Entry | None


class Search:
    """One query against a namespace's notes and lessons, or else against its `examples`."""

    def __init__(self, namespace: Namespace, query: str, examples: bool = False) -> None:
        self._namespace, self._query = namespace, query
        self._family = index.EXAMPLE if examples else ""
        self._size, self._length = index.extent(namespace, self._family)
        self._entries: dict[int, Entry] = {}
        self._words = self._word_scores()
        self._cosines = self._zeros()

    def run(
        self, k: int, stages: Collection[Stage], embedder: str | None, vector: Scores | None
    ) -> list[Found]:
        parts: dict[Stage, Scores] = {}
        if "bm25" in stages:
            parts["bm25"] = _scaled(self._bm25())
        if "vector" in stages and embedder and vector is not None:
            parts["vector"] = self._nearest(embedder, vector)
        if "graph" in stages:
            parts["graph"] = self._named()
        seeds = _scaled(sum(parts.values(), self._zeros())) ** SHARPNESS
        linked, via = self._spread(seeds) if "graph" in stages else (self._zeros(), {})
        exact = self._exact() if "exact" in stages else []
        total = _scaled(seeds + linked)
        total[exact] += 1
        best = _top(total, k)
        via = {n: via[n] for n in best if n not in exact and linked[n] > seeds[n]}
        self._load([*best, *via.values()])

        def stage_of(number: int) -> Stage:
            if number in exact:
                return "exact"
            return "graph" if number in via else max(parts, key=lambda each: parts[each][number])

        return [
            Found(
                self._entries[number],
                min(float(total[number]), 1),
                stage_of(number),
                float(self._cosines[number]),
                self._entries.get(via.get(number, -1)),
            )
            for number in best
            if number in self._entries
        ]

    def similar(
        self, stages: Collection[Stage], embedder: str | None, vector: Scores | None
    ) -> Iterator[Found]:
        """Entries by how like the query they are as a whole, read as they are wanted."""
        if "vector" in stages and embedder and vector is not None:
            self._nearest(embedder, vector)
        total = np.maximum(self._cosines, 0)
        total += WORDS_WEIGHT * _scaled(self._bm25()) if "bm25" in stages else 0
        total = _scaled(total)
        exact = self._exact() if "exact" in stages else []
        total[exact] += 1
        best = _top(total, MOST_SIMILAR)
        for at, number in enumerate(best):
            self._load(best[at : at + _READ_AHEAD] if at % _READ_AHEAD == 0 else [])
            cosine = float(self._cosines[number])
            stage: Stage = "exact" if number in exact else "vector" if cosine > 0 else "bm25"
            if entry := self._entries.get(number):
                yield Found(entry, min(float(total[number]), 1), stage, cosine, None)

    def _zeros(self) -> Scores:
        return np.zeros(self._namespace.next, np.float32)

    def _read(self, sort: str, texts: Collection[str]) -> dict[str, NDArray[np.void]]:
        found = index.read(self._namespace, self._family + sort, texts)
        # PostgreSQL shows entries that were added after this search began.
        return {text: each[each["number"] < self._namespace.next] for text, each in found.items()}

    def _load(self, numbers: list[int]) -> None:
        for row in self._namespace.rows("number", set(numbers) - self._entries.keys()):
            self._entries[row.number] = ENTRY.validate_python(row.data)

    def _exact(self) -> list[int]:
        found = self._read(index.EXACT, [terms.canonical(self._query)])
        return [int(number) for each in found.values() for number in each["number"]]

    def _word_scores(self) -> list[tuple[NDArray[np.intp], Scores]]:
        """For each of the query's rarest words: the entries that have it, and its part in BM25."""
        size, words, scored = self._size, self._length, []
        found = self._read(index.WORD, dict.fromkeys(terms.words(self._query)))
        for each in sorted(found.values(), key=len)[:MAX_QUERY_WORDS]:
            rarity = math.log(1 + (max(size - len(each), 0) + 0.5) / (len(each) + 0.5))
            count = each["count"].astype(np.float32)
            damped = count + K1 * (1 - B + B * size / max(words, 1) * each["length"])
            scored.append((each["number"].astype(np.intp), np.float32(rarity) * count / damped))
        return scored

    def _bm25(self, without: int | None = None) -> Scores:
        """`without` is an entry whose words are left out."""
        scores = self._zeros()
        for numbers, parts in self._words:
            if without is None or without not in numbers:
                scores[numbers] += parts
        return scores

    def _nearest(self, embedder: str, vector: Scores) -> Scores:
        key = index.key_of(self._family + index.VECTORS, embedder)
        bits = np.frombuffer(index.signs(vector), "<u8")
        packed = self._namespace.postings([key]).get(key, b"")
        table = np.frombuffer(packed, "<u8").reshape(-1, 1 + len(bits))
        agreeing = np.zeros(len(table), np.uint16)
        for column, word in enumerate(~bits, 1):
            agreeing += np.bitwise_count(table[:, column] ^ word)
        numbers = table[_top(agreeing.astype(np.float32), CANDIDATES), 0]
        visible = numbers[numbers < self._namespace.next].tolist()
        for number, own in self._namespace.vectors(visible):
            self._cosines[number] = np.frombuffer(own, "<f2") @ vector
        return _scaled(np.maximum(self._cosines - LEAST_COSINE, 0))

    def _named(self) -> Scores:
        """The entries whose titles the query holds, by how rare the name is."""
        scores, size = self._zeros(), self._size
        found = self._read(index.NAME, dict.fromkeys(terms.phrases(self._query[:2000])))
        about = {name: each["number"][each["count"] == index.ABOUT] for name, each in found.items()}
        about = {name: numbers for name, numbers in about.items() if len(numbers)}
        capitalised = " | ".join(terms.names(self._query))
        for name, numbers in about.items():
            if not any(name != other and name in other for other in about):
                weight = math.log(1 + size / len(found[name]), 1 + size) / len(numbers) ** 0.5
                weight *= 1 if name in capitalised or " " in name else LONE_WORD
                scores[numbers] = np.maximum(scores[numbers], weight)
        return scores

    def _spread(self, seeds: Scores) -> tuple[Scores, dict[int, int]]:
        """The weight that flows to each entry along names, and the chief source of it."""
        waiting, linked, via = seeds.copy(), self._zeros(), dict[int, int]()
        leaders: list[int] = []  # nothing flows back to these
        for _ in range(STEPS):
            sources = _top(waiting, PUSHED)
            self._load(sources)
            named = {n: index.names_in(self._entries[n]) for n in sources if n in self._entries}
            holders = self._read(index.NAME, {name for each in named.values() for name in each})
            pushed, waiting[sources] = dict(zip(sources, waiting[sources], strict=True)), 0
            for source, names in named.items():
                links = self._links([holders[name] for name in names if name in holders])
                links[[source, *leaders]] = 0
                if len(near := np.flatnonzero(links > 0)):
                    share = links[near] * (LEAST_FIT + _scaled(self._bm25(source))[near])
                    share *= DAMPING * pushed[source] / share.sum()
                    via |= dict.fromkeys(near[share > linked[near]].tolist(), source)
                    linked[near] += share
                    waiting[near] += share
            leaders += sources[:1]
        return linked, via

    def _links(self, postings: list[NDArray[np.void]]) -> Scores:
        """How closely each entry is tied to these names. A name counts by one over its entries."""
        links = self._zeros()
        for each in postings:
            if 1 < len(each) <= COMMON_NAME:
                about, numbers = each["count"] == index.ABOUT, each["number"]
                weight = np.where(about, max(ABOUT_WEIGHT / max(about.sum(), 1), 1), 1)
                links[numbers] = np.maximum(links[numbers], weight / (len(each) - 1))
        return links


def _scaled(scores: Scores) -> Scores:
    return scores / (scores.max(initial=0) or np.float32(1))


def _top(scores: Scores, count: int) -> list[int]:
    """The indices of the highest scores above 0, best first, and the oldest first among equals."""
    some = np.flatnonzero(scores > 0)
    if len(some) > count:
        some = some[scores[some] >= np.partition(scores[some], -count)[-count]]
    return [int(each) for each in some[np.argsort(-scores[some], kind="stable")[:count]]]
