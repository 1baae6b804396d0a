"""Intervals for the mean of bounded values, and the verdicts that follow. No model, no randomness.

The interval is Learned-Miller and Thomas's (arXiv:1905.06208): add the worst possible value to the
sample, and take a quantile of its mean under uniformly random weights. On right-or-wrong scores
that is Clopper and Pearson's interval, and on their differences it excludes zero just when the
exact sign test rejects. It also takes fractions, and does not collapse when all values are equal.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import ceil, sqrt
from statistics import NormalDist
from typing import Literal

import numpy as np

Decision = Literal["better", "worse", "equivalent", "undecided"]
Interval = tuple[float, float]

ALPHA = 0.05
POWER = 0.8
MOST_QUESTIONS = 100_000
_GRID = np.exp(np.arange(-16, 16, _STEP := 0.04))
_CERTAIN = 12  # standard deviations


def interval(values: Iterable[float], least: float, most: float, alpha: float = ALPHA) -> Interval:
    """Holds the true mean with probability 1 - `alpha`, if values lie from `least` to `most`."""
    counts = _counted(values)
    upside_down = {-value: count for value, count in counts.items()}
    low, high = _lower_bound(counts, least, alpha), -_lower_bound(upside_down, -most, alpha)
    return round(low, 6) + 0.0, round(high, 6) + 0.0


def interval_between(lows: list[float], highs: list[float], least: float, alpha: float) -> Interval:
    """For values from `least` to 1, each of which is only known to lie between two others."""
    low, high = interval(lows, least, 1, alpha)
    return low, high if highs == lows else interval(highs, least, 1, alpha)[1]


def possible_verdicts(
    lows: list[float], highs: list[float], margin: float, alpha: float
) -> list[Decision]:
    """Those that some differences between these would give. It tries the ends, and a tie."""
    tied = [min(max(low, 0), high) for low, high in zip(lows, highs, strict=True)]
    return sorted({decide(interval(each, -1, 1, alpha), margin) for each in (lows, highs, tied)})


def decide(difference: Interval, margin: float) -> Decision:
    low, high = difference
    if low > 0 or high < 0:
        return "better" if low > 0 else "worse"
    return "equivalent" if -margin <= low and high <= margin else "undecided"


def questions_needed(differences: Iterable[float], margin: float, alpha: float) -> int | None:
    """How many questions in all would give a verdict, if the differences kept their proportions."""
    counts = _counted(differences)

    def decides(total: int) -> bool:
        scale = total / counts.total()
        above, below = (
            [_chance_below(_with(scaled, -1), at) < alpha / 2 for at in (0, -margin)]
            for scaled in ({sign * v: n * scale for v, n in counts.items()} for sign in (1, -1))
        )
        return above[0] or below[0] or (above[1] and below[1])

    if not counts or not decides(MOST_QUESTIONS):
        return None
    low, high = counts.total(), MOST_QUESTIONS
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if decides(middle) else (middle, high)
    return high


def questions_to_detect(drop: float, noise: float, alpha: float) -> int:
    """How many show a `drop` four times in five, by the normal approximation to the sign test.

    `noise` is the share of questions on which equal arms differ, one way or the other.
    """
    differing, quantile = min(noise + drop, 1), NormalDist().inv_cdf
    spread = quantile(1 - alpha / 2) * sqrt(differing) + quantile(POWER) * sqrt(differing - drop**2)
    return ceil(((spread + sqrt(spread**2 + 4 * drop)) / (2 * drop)) ** 2)


def detectable_drop(questions: int, noise: float, alpha: float) -> float:
    """The least that this many questions show four times in five, or 1 if there is none."""
    drops = (each / 1000 for each in range(1, 1000))
    return next((it for it in drops if questions_to_detect(it, noise, alpha) <= questions), 1.0)


def _counted(values: Iterable[float]) -> Counter[float]:
    return Counter(round(value, 3) for value in values)


def _with(counts: Mapping[float, float], value: float) -> dict[float, float]:
    return {**counts, value: counts.get(value, 0) + 1}


def _lower_bound(counts: Mapping[float, float], least: float, alpha: float) -> float:
    counts = _with(counts, least)
    low, high = least, max(counts)
    while high - low > 1e-7:
        middle = (low + high) / 2
        low, high = (middle, high) if _chance_below(counts, middle) < alpha / 2 else (low, middle)
    return low


def _chance_below(counts: Mapping[float, float], level: float) -> float:
    """That a randomly weighted mean is under `level`.

    The weights are independent gamma variables over their sum, so this is the chance that a linear
    combination of those is negative: an integral of its characteristic function (Imhof's method).
    """
    gaps, shapes = np.array(list(counts)) - level, np.array(list(counts.values()))
    if gaps.min() >= 0 or gaps.max() <= 0:
        return float(gaps.min() < 0)
    gaps = gaps / np.sqrt(shapes @ gaps**2)
    if abs(centre := shapes @ gaps) > _CERTAIN:
        return float(centre < 0)
    scaled = np.outer(_GRID, gaps)
    waves = np.sin(np.arctan(scaled) @ shapes) * np.exp(-np.log1p(scaled**2) @ shapes / 2)
    before = centre * _GRID[0] * np.exp(-_STEP / 2)  # the part that the grid leaves out
    return float(0.5 - (before + waves.sum() * _STEP) / np.pi)
