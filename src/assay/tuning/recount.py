"""Votes that the arrays of a pool cannot stand for, counted again by the policy's own code.

Those are votes on records, whose leader is put together from several samples, and votes whose
groups depend on which samples are drawn, as with 5, 5 km and 5 miles.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import combinations

from assay.core.task import Attempt
from assay.parts.count import Count, FieldCount
from assay.policy.samples import Votes, agreement_in, vote
from assay.tuning.pool import NO_VOTE, Counted


class Recount:
    """One question's distinct `answers`. It is made in the event loop, and called from a thread."""

    def __init__(
        self, votes: Votes, answers: Sequence[Attempt], score: Callable[[str], Awaitable[float]]
    ) -> None:
        self._votes, self._answers, self._score = votes, answers, score
        self._loop = asyncio.get_running_loop()
        self._known: dict[tuple[tuple[int, ...], int], Counted] = {}

    def __call__(self, drawn: tuple[int, ...], lead: int) -> Counted:
        """`drawn` has each sample's place among the answers, or NO_VOTE."""
        if (drawn, lead) not in self._known:
            counting = asyncio.run_coroutine_threadsafe(self._count(drawn, lead), self._loop)
            self._known[drawn, lead] = counting.result()
        return self._known[drawn, lead]

    async def _count(self, drawn: tuple[int, ...], lead: int) -> Counted:
        async def source(numbers: range) -> list[Attempt]:
            return [self._answers[drawn[each]] for each in numbers if drawn[each] != NO_VOTE]

        count = self._votes.new_count()
        tally = await vote(count, lead, len(drawn), source)
        if (leader := await count.leader()) is None:
            return NO_VOTE, 0.0, tally.drawn
        return agreement_in(tally), await self._score(leader.text), tally.drawn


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
