"""Thresholds for a signal that can have any value. They come from its ranks, and need no label."""

import math
from collections.abc import Iterable

import numpy as np

from assay.tuning.pool import Floats

_DIGITS = 15


def admitting(signals: Floats, counts: Iterable[int]) -> list[float]:
    """For each count, the threshold that lets so many through, with any ties. Strictest first.

    None lets a signal of 0 through, since that stands for no signal.
    """
    ranked = np.sort(signals[signals > 0])
    if not len(ranked):
        return []
    lowest = ranked[[max(len(ranked) - count, 0) for count in counts if count > 0]]
    below = np.concatenate([[0], ranked])[np.searchsorted(ranked, lowest)]
    return sorted(set(map(_shortest, below.tolist(), lowest.tolist())), reverse=True)


def evenly(signals: Floats, steps: int) -> list[float]:
    """Thresholds that let more through by equal steps."""
    return admitting(signals, (round(len(signals) * it / steps) for it in range(1, steps + 1)))


def _shortest(above: float, at_most: float) -> float:
    roundings = (math.floor(at_most * 10**it) / 10**it for it in range(1, _DIGITS))
    return next((each for each in roundings if above < each <= at_most), at_most)
