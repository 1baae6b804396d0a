"""Which of a cheap model's answers can stand, if only so many may differ from a dear model's.

The rows are taken one after another, the safest first. Each is checked with the dear model by
chance, and the walk ends at the last of a set number of disagreements. Whatever the order and the
answers, the disagreements that slip through before each one that is found are a geometric count.
The chances are set so that the sum of those counts is within the allowance at the confidence level.
The order of the rows ahead may depend on the checks behind.

The chance rises with each disagreement found. A check costs little where they are common, because
a row that is put right frees some of the allowance.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

# The odds of a check rise by equal steps, to this many times the first.
_STEPS = 8
_FINDS = 2  # times the square root of the allowance
# The bound is exact, so with all of the risk a count of missed targets would often be over it.
_RISK_USED = 0.7


@dataclass(frozen=True)
class Walk:
    """The first `reached` rows keep their answers, unless they were checked.

    That, and the count of disagreements `found` in all, is final once no check is `wanted`.
    """

    reached: int
    found: int
    wanted: list[int]


@dataclass(frozen=True)
class Audit:
    """`rates` has the chance of a check, for each number of disagreements found so far."""

    rates: tuple[float, ...]

    @classmethod
    def allowing(cls, differences: int, confidence_level: float) -> Self:
        finds = max(round(_FINDS * math.sqrt(differences)), 1)
        steps = 1 + np.arange(finds) * _STEPS // finds
        low, high, risk = 1e-9, 1e9, _RISK_USED * (1 - confidence_level)
        for _ in range(30):
            odds = math.sqrt(low * high)
            is_enough = _chance_within(differences, _rates(odds, steps)) >= 1 - risk
            low, high = (low, odds) if is_enough else (odds, high)
        return cls(tuple(_rates(high, steps).tolist()))

    def walk(
        self, draws: Sequence[float], differs: Mapping[int, bool], found: int, most: int
    ) -> Walk:
        """Along the next rows, each with its random number in `draws`, after so many were `found`.

        `differs` has the results of their checks so far. It asks for up to `most` more at once.
        None is wasted: a row that is checked at one rate is at any later one, and the dear model
        answers all that lie past the end.
        """
        wanted: list[int] = []
        for at, draw in enumerate(draws):
            if draw >= self.rates[found]:
                continue
            if at not in differs:
                wanted.append(at)
            found += differs.get(at, False)
            if found == len(self.rates) or len(wanted) == most:
                return Walk(at, found, wanted)
        return Walk(len(draws), found, wanted)


def allowance(share: float, rows: int) -> int:
    return math.floor(round(share * rows, 6))


def _rates(odds: float, steps: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.asarray(odds * steps / (1 + odds * steps), np.float64)


def _chance_within(most: int, rates: NDArray[np.float64]) -> float:
    """That geometric counts with these rates sum to at most so many."""
    counts, total = np.arange(most), np.ones(1)
    for rate, times in zip(*np.unique(rates, return_counts=True), strict=True):
        ratios = np.log((counts + times) / (counts + 1) * (1 - rate))
        chances = np.exp(times * np.log(rate) + np.concatenate([[0], ratios.cumsum()]))
        size = 2 * (most + 1)
        total = np.fft.irfft(np.fft.rfft(total, size) * np.fft.rfft(chances, size))[: most + 1]
    return float(total.sum())
