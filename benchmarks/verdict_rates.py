"""How often `compare`'s intervals cover the truth, and how often it names a winner.

python benchmarks/verdict_rates.py

Each cell is 4,000 simulated comparisons. A question has a difficulty that both arms share, so their
scores are correlated. The truth is the mean of two million questions, or zero by symmetry.
"""

from functools import cache

import numpy as np

from assay.evaluation.statistics import ALPHA, decide, interval

TRIALS, SIZES = 4000, (10, 30, 200)
chance = np.random.default_rng(6)


def right_or_wrong(rate, gain=0.0, shared=0.5, repeats=1):
    """With probability `shared`, an arm's luck on a question is the question's own."""

    def draw(n, arms=2):
        own = chance.random((arms, n, repeats))
        common = chance.random((1, n, 1))
        luck = np.where(chance.random(own.shape) < shared**0.5, common, own)
        return (luck < np.array([rate] + [rate + gain] * (arms - 1))[:, None, None]).mean(-1)

    return draw


def judged(n, arms=2):
    """Marks out of ten: mostly high, now and then zero."""
    marks = np.clip(chance.normal(8, 1, (1, n)) + chance.normal(0, 1, (arms, n)), 0, 10).round()
    return np.where(chance.random((arms, n)) < 0.05, 0, marks / 10)


def lopsided(n, arms=2):
    """Equal means, but one arm wins nine questions in ten by a little, and loses one by a lot."""
    return np.stack([np.full(n, 0.9), chance.random(n) < 0.9])


WORLDS = {
    "equal, 50% right": (right_or_wrong(0.5), 2),
    "equal, 50%, independent": (right_or_wrong(0.5, shared=0), 2),
    "equal, 95% right": (right_or_wrong(0.95), 2),
    "equal, 2% right": (right_or_wrong(0.02), 2),
    "equal, 3 repeats": (right_or_wrong(0.5, repeats=3), 2),
    "equal, marks of 10": (judged, 2),
    "equal means, lopsided": (lopsided, 2),
    "equal, 4 arms": (right_or_wrong(0.5), 4),
    "50% to 60%, independent": (right_or_wrong(0.5, 0.1, shared=0), 2),
    "50% to 60%, half shared": (right_or_wrong(0.5, 0.1), 2),
    "50% to 60%, nothing broken": (right_or_wrong(0.5, 0.1, shared=1), 2),
    "80% to 90%, half shared": (right_or_wrong(0.8, 0.1), 2),
}


@cache
def cached(values, least, alpha):
    return interval(values, least, 1, alpha)


def bounds(values, least, alpha=ALPHA):
    return cached(tuple(np.sort(values.round(3)).tolist()), least, alpha)


def rates(name, n):
    draw, arms = WORLDS[name]
    score, gain = draw(2_000_000)[1].mean(), 0.0 if name.startswith("equal") else 0.1
    winners = scores_held = differences_held = 0
    for _ in range(TRIALS):
        first, *others = draw(n, arms)
        low, high = bounds(others[0], 0)
        pairs = [bounds(each - first, -1, ALPHA / len(others)) for each in others]
        verdicts = {decide(each, 0.05) for each in pairs}
        winners += "better" in verdicts or ("worse" in verdicts and not gain)
        scores_held += low <= score <= high
        differences_held += all(low <= gain <= high for low, high in pairs)
    return [each / TRIALS for each in (winners, scores_held, differences_held)]


if __name__ == "__main__":
    print("At each n: a winner named, the score covered, the difference covered")
    for name in WORLDS:
        cells = (f"n={n}: " + " ".join(f"{each:6.1%}" for each in rates(name, n)) for n in SIZES)
        print(f"{name:28}", *cells, sep="   ", flush=True)
