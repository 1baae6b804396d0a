"""Votes that the arrays of a pool cannot stand for, counted again by the policy's own code.

Those are votes on records, whose leader is put together from several samples, and votes whose
groups depend on which samples are drawn, as with 5, 5 km and 5 miles.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import combinations

from assay.core.task import Attempt
from assay.parts.count import Count, FieldCount
from assay.policy.document import Stage
from assay.policy.samples import Votes, vote
from assay.tuning.pool import NO_VOTE, Counted


class Recount:
    """One question's distinct `answers`. It is made in the event loop, and called from a thread."""

    def __init__(
        self, votes: Votes, answers: Sequence[Attempt], score: Callable[[str], Awaitable[float]]
    ) -> None:
        self._votes, self._answers, self._score = votes, answers, score
        self._loop = asyncio.get_running_loop()
        self._known: dict[object, Counted] = {}

    def __call__(self, stage: Stage, drawn: tuple[int, ...], chances: tuple[float, ...]) -> Counted:
        """`drawn` has each sample's place among the answers, or NO_VOTE."""
        key = drawn, stage.lead, stage.signal == "probability" and chances
        if key not in self._known:
            counting = self._count(stage, drawn, chances)
            self._known[key] = asyncio.run_coroutine_threadsafe(counting, self._loop).result()
        return self._known[key]

    async def _count(
        self, stage: Stage, drawn: tuple[int, ...], chances: tuple[float, ...]
    ) -> Counted:
        async def source(numbers: range) -> list[tuple[Attempt, float]]:
            return [
                (self._answers[drawn[at]], chances[at]) for at in numbers if drawn[at] != NO_VOTE
            ]

        found = await vote(self._votes.new_count(), stage, source)
        if found.winner is None:
            return NO_VOTE, 0.0, found.drawn
        return found.signal, await self._score(found.winner.text), found.drawn


async def needs_recount(count: Count, votes: Votes) -> bool:
    """Whether a vote among some of these samples could go otherwise than their groups say."""
    clusters = count.clusters.found
    if isinstance(count, FieldCount):
        return len(clusters) > 1
    placed = [(reading, each) for each in clusters for reading in each.readings]
    for (first, its), (second, other) in combinations(placed, 2):
        if bool(await votes.comparer.same(first, second)) != (its is other):
            return True
    return False
