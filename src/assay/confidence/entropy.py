"""Discrete semantic entropy: how widely samples scatter over clusters of equal meaning."""

import math
from collections.abc import Sequence


def entropy(sizes: Sequence[int]) -> float:
    """In nats: 0 when all samples agree, and ln(n) when n samples all differ."""
    total = sum(sizes)
    return sum(size / total * math.log(total / size) for size in sizes if size)


def confidence(sizes: Sequence[int], support: int) -> float | None:
    """exp(-entropy), but no more than the share of samples that `support` the answer.

    It ranks answers, and is no probability. One sample says nothing about agreement.
    """
    if sum(sizes) < 2:
        return None
    return min(math.exp(-entropy(sizes)), support / sum(sizes))
