"""How often the CI gate fails between equal arms, and how often it catches a drop.

python benchmarks/gate_rates.py

Each cell is 1,000 simulated gates, decided by the code that `compare` uses. Each answer takes its
question's own luck, or with the chance `noise` a fresh draw. So with no noise an arm that is worse
only breaks answers, and with a noise of 1 the two sides are independent.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

from assay.evaluation.gate import pair_status
from assay.evaluation.paired import Gap, pair_result
from assay.evaluation.statistics import ALPHA, detectable_drop

TRIALS, SIZES, MARGIN = 1000, (30, 60, 200, 500), 0.05
MODES = ("worse", "not-equivalent")


@dataclass(frozen=True)
class World:
    """A baseline, and `arms` that are each `drop` less accurate. `repeats` are its, and theirs."""

    accuracy: float
    noise: float
    drop: float = 0.0
    arms: int = 1
    repeats: tuple[int, int] = (1, 1)

    def differences(self, n, chance):
        """For each arm, times three so that they are whole."""
        common = chance.random((n, 1))

        def scores(accuracy, repeats):
            own = chance.random((n, repeats))
            luck = np.where(chance.random(own.shape) < self.noise, own, common)
            return (luck < accuracy).sum(1) * (3 // repeats)

        before = scores(self.accuracy, self.repeats[0])
        rate = self.accuracy - self.drop
        return [scores(rate, self.repeats[1]) - before for _ in range(self.arms)]


@cache
def fails(counts, alpha):
    """By mode, for a pair with these numbers of differences from -1 to 1."""
    values = np.repeat(np.arange(-3, 4) / 3, counts).tolist()
    gaps = [Gap("", at, each, each, each, each) for at, each in enumerate(values)]
    pair = pair_result("new", "old", gaps, MARGIN, alpha, plan_ahead=False)
    return [pair_status(pair, mode)[0] != "passed" for mode in MODES]


def rates(world, n):
    """How often the gate fails, by mode."""
    chance, failed = np.random.default_rng([7, n]), []
    for _ in range(TRIALS):
        counts = (np.bincount(each + 3, minlength=7) for each in world.differences(n, chance))
        failed.append(np.any([fails(tuple(it), ALPHA / world.arms) for it in counts], axis=0))
    return np.mean(failed, axis=0)


def show(title, world):
    found = [rates(world, n) for n in SIZES]
    cells = ("".join(f"{each[mode]:8.1%}" for each in found) for mode in range(len(MODES)))
    print(f"{title:44}", *cells, sep="   ", flush=True)


def promised(noise, n):
    """How often the drop is caught that the note on small sets names, at 80% accuracy."""
    differing = 2 * 0.8 * 0.2 * (1 - (1 - noise) ** 2)
    drop = detectable_drop(n, differing, ALPHA)
    return f"{100 * drop:4.0f} points: {rates(World(0.8, noise, drop), n)[0]:4.0%}"


if __name__ == "__main__":
    print(f"How often the gate fails, at {SIZES} questions: {', and then '.join(MODES)}")
    for accuracy, noise in product((0.5, 0.8, 0.95), (0.05, 0.3, 1)):
        show(f"equal at {accuracy:.0%}, noise {noise}", World(accuracy, noise))
    usual = World(0.8, 0.05)
    show("equal at 80%, noise 0", replace(usual, noise=0))
    show("equal at 80%, noise 0.05, 3 repeats", replace(usual, repeats=(3, 3)))
    for repeats in ((3, 1), (1, 3)):
        show(f"equal at 80%, noise 0.3, repeats {repeats}", World(0.8, 0.3, repeats=repeats))
    show("equal at 80%, noise 0.3, 4 arms", World(0.8, 0.3, arms=4))
    for drop, noise in product((0.05, 0.1, 0.2), (0, 0.05, 0.3)):
        show(f"{100 * drop:.0f} points below 80%, noise {noise}", World(0.8, noise, drop))
    print("The drop that the note on small sets names, and how often it is caught")
    for noise in (0, 0.05, 0.3):
        print(f"noise {noise:<5}", *(promised(noise, n) for n in SIZES), sep="   ")
