"""When a vote has drawn enough. A rule is a pure function of the tally."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

# If no two of this many samples agree, more are unlikely to find a majority.
HOPELESS_AFTER = 8


@dataclass(frozen=True, slots=True)
class Tally:
    """The votes for the leading answer and for the next, of `drawn` samples and `limit` allowed.

    A sample that gave no vote still counts as drawn.
    """

    first: int
    second: int
    drawn: int
    limit: int

    @classmethod
    def of(cls, sizes: Sequence[int], drawn: int, limit: int) -> "Tally":
        first, second, *_ = sorted([*sizes, 0, 0], reverse=True)
        return cls(first, second, drawn, limit)


Rule = Callable[[Tally], bool]


def fixed(tally: Tally) -> bool:
    """Draw them all."""
    return False


def beta(tally: Tally, threshold: float) -> bool:
    """Stop when P(Beta(first + 1, second + 1) > 0.5) reaches the threshold."""
    trials = tally.first + tally.second + 1
    favourable = sum(math.comb(trials, heads) for heads in range(tally.first + 1))
    return bool(favourable / 2**trials >= threshold)


def lead(tally: Tally, margin: int) -> bool:
    """Stop when the leading answer is `margin` votes ahead."""
    return tally.first - tally.second >= margin


def closing(tally: Tally, margin: int) -> bool:
    """As `lead`, but a long race is a close one, in which either answer is about as good.

    So past half way, a smaller lead will do. It also stops when the leader cannot be caught, or
    when nothing agrees.
    """
    late = tally.drawn > max(tally.limit / 2, 2 * margin)
    needed = min(max(margin - late, 1), tally.limit - tally.drawn + 1)
    return lead(tally, needed) or (tally.drawn >= HOPELESS_AFTER and tally.first < 2)


def two_routes(tally: Tally, otherwise: Rule) -> bool:
    """The first two samples took different routes, so it is enough that they agree."""
    return tally.first == 2 if tally.drawn <= 2 else otherwise(tally)


def next_draw(rule: Rule, tally: Tally) -> int:
    """The fewest further samples that could end the vote, so that none is wasted. 0: it is over."""
    left = tally.limit - tally.drawn
    for count in range(not tally.drawn, left):
        scattered = replace(tally, drawn=tally.drawn + count)
        if rule(replace(scattered, first=tally.first + count)) or rule(scattered):
            return count
    return left


def winner(lengths: Sequence[Sequence[int]]) -> int:
    """The index of the largest cluster, given the length of each reply in each.

    A tie goes to the shorter replies, which are right a little more often.
    """
    return min(range(len(lengths)), key=lambda index: (-len(lengths[index]), fmean(lengths[index])))
