"""Find entries: by exact match, BM25 and vectors, and then through the names that they share.

The first three seed a personalised PageRank over entries and names. It is computed by pushing
weight out from the best few entries, so its cost does not grow with the graph. A step favours
entries that hold the words of the query which its starting entry lacks: that is where the second
half of a two-part question is.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from assay.memory import index, terms
from assay.memory.entries import ENTRY, Entry
from assay.store.space import Space

Stage = Literal["exact", "bm25", "vector", "graph"]
STAGES: tuple[Stage, ...] = get_args(Stage)
Scores = NDArray[np.float32]

MAX_QUERY_WORDS = 64
K1, B = 1.2, 0.75
CANDIDATES = 100  # by their signs, of which the real vectors are then compared
LEAST_COSINE = 0.3
COMMON_NAME = 500  # entries; such a name links nothing in particular


@dataclass
class Weights:
    vector: float = 0.5
    title: float = 0.5
    sharpness: float = 4
    damping: float = 0.5
    pushed: int = 5
    steps: int = 2
    about: float = 10
    rest: float = 3
    base: float = 0.1
    df: float = 0.5
    link: float = 1
    inq: float = 1
    norm: float = 1
    back: float = 1


W = Weights()


@dataclass(frozen=True)
class Found:
    """`via` is the entry whose name led to it, if the graph found it."""

    entry: Entry
    score: float
    stage: Stage
    cosine: float
    via: Entry | None


class Search:
    def __init__(self, space: Space, query: str) -> None:
        self._space, self._query = space, query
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
            parts["vector"] = W.vector * self._nearest(embedder, vector)
        if "graph" in stages:
            parts["graph"] = W.title * self._named()
        seeds = _scaled(sum(parts.values(), self._zeros())) ** W.sharpness
        total, via = seeds.copy(), {}
        if "graph" in stages:
            via = self._spread(total)
        exact = self._exact() if "exact" in stages else []
        total = _scaled(total)
        total[exact] += 1
        best = _top(total, k)
        self._load([*best, *(via[number] for number in best if number in via)])

        def found(number: int) -> Found:
            linked = number in via and total[number] > 0 and self._linked[number] > seeds[number]
            stage: Stage = max(parts, key=lambda each: parts[each][number], default="exact")
            stage = "exact" if number in exact else "graph" if linked else stage
            source = self._entries.get(via[number]) if linked else None
            cosine = float(self._cosines[number])
            return Found(self._entries[number], min(float(total[number]), 1), stage, cosine, source)

        return [found(number) for number in best if number in self._entries]

    def _zeros(self) -> Scores:
        return np.zeros(self._space.next, np.float32)

    def _read(self, sort: str, texts: Collection[str]) -> dict[str, NDArray[np.void]]:
        found = index.read(self._space, sort, texts)
        # PostgreSQL shows entries that were added after this search began.
        return {text: each[each["number"] < self._space.next] for text, each in found.items()}

    def _load(self, numbers: list[int]) -> None:
        for row in self._space.rows("number", set(numbers) - self._entries.keys()):
            self._entries[row.number] = ENTRY.validate_python(row.data)

    def _exact(self) -> list[int]:
        found = self._read(index.EXACT, [terms.canonical(self._query)])
        return [int(number) for each in found.values() for number in each["number"]]

    def _word_scores(self) -> list[tuple[NDArray[np.intp], Scores]]:
        """For each of the query's rarest words: the entries that have it, and its part in BM25."""
        space, scored = self._space, []
        found = self._read(index.WORD, dict.fromkeys(terms.words(self._query)))
        for each in sorted(found.values(), key=len)[:MAX_QUERY_WORDS]:
            rarity = math.log(1 + (max(space.size - len(each), 0) + 0.5) / (len(each) + 0.5))
            count = each["count"].astype(np.float32)
            damped = count + K1 * (1 - B + B * space.size / max(space.words, 1) * each["length"])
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
        key, bits = index.key_of(index.VECTORS, embedder), np.frombuffer(index.signs(vector), "<u8")
        packed = self._space.postings([key]).get(key, b"")
        table = np.frombuffer(packed, "<u8").reshape(-1, 1 + len(bits))
        agreeing = np.zeros(len(table), np.float32)
        for column, word in enumerate(bits, 1):
            agreeing += np.bitwise_count(~(table[:, column] ^ word))
        numbers = {int(number) for number in table[_top(agreeing, CANDIDATES), 0]}
        for row in self._space.rows("number", {n for n in numbers if n < self._space.next}):
            self._cosines[row.number] = np.frombuffer(row.vector or b"", "<f2") @ vector
        return _scaled(np.maximum(self._cosines - LEAST_COSINE, 0))

    def _named(self) -> Scores:
        """The entries whose titles the query holds, by how much of the query that is."""
        scores = self._zeros()
        found = self._read(index.NAME, dict.fromkeys(terms.phrases(self._query[:2000])))
        about = {name: each["number"][each["count"] == index.ABOUT] for name, each in found.items()}
        about = {name: numbers for name, numbers in about.items() if len(numbers)}
        capitalised = " | ".join(terms.names(self._query))
        for name, numbers in about.items():
            if not any(name != other and name in other for other in about):
                weight = math.log(1 + self._space.size / len(found[name])) / math.log(
                    1 + self._space.size
                )
                weight *= 1 if name in capitalised or " " in name else 0.3
                scores[numbers] = np.maximum(scores[numbers], weight / len(numbers) ** 0.5)
        return scores

    def _spread(self, total: Scores) -> dict[int, int]:
        """Add to `total` what flows along names. Returns the chief source of each entry's share."""
        waiting, via = total.copy(), dict[int, int]()
        self._linked = self._zeros()
        done: list[int] = []
        for _ in range(W.steps):
            sources = _top(waiting, W.pushed)
            self._load(sources)
            named = {n: index.names_in(self._entries[n]) for n in sources if n in self._entries}
            holders = self._read(
                index.NAME, sorted({name for each in named.values() for name in each})
            )
            asked = terms.canonical(self._query)
            arriving = self._zeros()
            for source, names in named.items():
                links = self._zeros()
                for name, role in names.items():
                    each = holders.get(name)
                    if each is not None and 1 < len(each) <= COMMON_NAME:
                        weight = np.where(
                            each["count"] == index.ABOUT,
                            W.about / max((each["count"] == index.ABOUT).sum(), 1),
                            1.0,
                        )
                        weight *= (W.inq if name in asked else 1) * (
                            W.back if role == index.ABOUT else 1
                        )
                        numbers = each["number"]
                        links[numbers] = np.maximum(
                            links[numbers], weight / (len(each) - 1) ** W.df
                        )
                links[source] = 0
                links[done] = 0
                near = np.flatnonzero(links)
                if len(near):
                    share = (
                        links[near] ** W.link
                        * (W.base + _scaled(self._bm25(source))[near]) ** W.rest
                    )
                    share *= (
                        W.damping
                        * waiting[source]
                        / (share.sum() ** W.norm * share.max() ** (1 - W.norm))
                    )
                    for number in near[share > np.maximum(self._linked[near], arriving[near])]:
                        via[int(number)] = source
                    arriving[near] += share
            total += arriving
            self._linked += arriving
            waiting[sources] = 0
            waiting += arriving
            done += sources[:1]
        return via


def _scaled(scores: Scores) -> Scores:
    return scores / (scores.max(initial=0) or np.float32(1))


def _top(scores: Scores, count: int) -> list[int]:
    """The indices of the highest scores above 0, best first, and the oldest first among equals."""
    some = np.flatnonzero(scores)
    if len(some) > count:
        some = some[scores[some] >= np.partition(scores[some], -count)[-count]]
    return [int(each) for each in some[np.argsort(-scores[some], kind="stable")[:count]]]
