"""How often a promise is broken, in simulated worlds whose true error is known.

python benchmarks/promise_rates.py [TUNINGS]

Each tuning gets new questions. Its policy is then replayed on 40,000 more, which gives its true
error to about a tenth of a point. The models are generated, so this says nothing of real ones.
"""

import sys
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from assay.tuning.goal import Goal
from assay.tuning.pool import TOKENS, Pool
from assay.tuning.replay import Replayer
from assay.tuning.search import search

SAMPLES, TRUTH = 8, 40_000


@dataclass(frozen=True)
class World:
    """`traps` is the share of questions on which all models give one wrong answer."""

    skills: tuple[float, ...]
    costs: tuple[float, ...]
    traps: float
    wrong_answers: int = 3

    def pool(self, questions, chance):
        shape = questions, len(self.skills), SAMPLES
        hardness = 2 * chance.normal(size=(questions, 1, 1))
        skill = np.array(self.skills)[:, None] + 1.2 * chance.normal(size=(*shape[:2], 1))
        right = chance.logistic(size=shape) < skill - hardness
        favourite = chance.integers(self.wrong_answers, size=(*shape[:2], 1))
        slip = chance.integers(self.wrong_answers, size=shape)
        groups = np.where(right, 0, 1 + np.where(chance.random(shape) < 0.6, favourite, slip))
        groups[chance.random(questions) < self.traps] = 1
        tokens = np.array(self.costs)[:, None] * np.exp(
            0.3 * (hardness + chance.normal(size=shape))
        )
        spent = np.stack([np.ones(shape), tokens, np.zeros(shape)], 3)
        return Pool(tuple("abcdefg"[: shape[1]]), groups, (groups == 0).astype(float), spent)


STRONG = (5.5, 5.2, 5, 4.5, 4), (900, 500, 400, 600, 300)
CASES = {
    "strong models": (World(*STRONG, 0.005, 6), Goal(max_error=0.05)),
    "floor just under the limit": (World(*STRONG, 0.04, 6), Goal(max_error=0.05)),
    "floor just over the limit": (World((9, 9, 9), (9, 5, 3), 0.052), Goal(max_error=0.05)),
    "weak models": (World((1.8, 1.5, 1.4, 1, 0.5), STRONG[1], 0.02), Goal(max_error=0.2)),
    "one dear, two cheap": (World((5, 1, 0.5), (2000, 100, 80), 0.01), Goal(max_error=0.1)),
    "an accuracy": (World((3, 2.5, 1), (900, 300, 100), 0.02), Goal(min_accuracy=0.8)),
    "a cost": (World((3, 2.5, 1), (900, 300, 100), 0.02), Goal(mean_tokens=2000)),
}


def measure(world, goal, questions, tunings):
    chance = np.random.default_rng(questions)
    truth, rows = Replayer(world.pool(TRUTH, chance)), []
    for _ in range(tunings):
        finding = search(world.pool(questions, chance), goal)
        if finding.certified:
            test = finding.test
            played = truth.play(test.stages)
            answered = played.answered(test.stages)
            tried = answered.sum() if goal.max_error else TRUTH
            failures = 1 - played.right[answered].sum() / tried
            broken = failures > (goal.allowed or goal.bound(test.failed, test.tried))
            rows.append((broken, failures, answered.mean(), played.spent[:, TOKENS].mean()))
    broken, *means = zip(*rows or [(0, 0, 0, 0)], strict=True)
    return len(rows) / tunings, sum(broken) / tunings, *map(fmean, means)


def main(tunings=500):
    print(f"{'world':27} questions certified broken failures answered tokens")
    for name, (world, goal) in CASES.items():
        for questions in (100, 250, 1000):
            row = "{:9.1%} {:6.1%} {:8.1%} {:8.1%} {:6.0f}"
            figures = row.format(*measure(world, goal, questions, int(tunings)))
            print(f"{name:27} {questions:9} {figures}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
