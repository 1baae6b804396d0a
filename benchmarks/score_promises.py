"""How often a promise that rests on scores is broken, in simulated worlds with a known truth.

    python benchmarks/score_promises.py [TUNINGS]

A tuning counts as broken if any policy that it certified breaks the limit on 100,000 more rows, not
only the one that it took. Those of one model, which are quick, are tuned five times as often.
The models are generated, so this says nothing of real ones.
"""

import sys
from dataclasses import replace

import numpy as np
from matched_batches import Recorded, by_routing

from assay.policy.document import Stage
from assay.tuning.collect import CLASSIFIER_STAGE
from assay.tuning.goal import Goal
from assay.tuning.pool import Named, Pool
from assay.tuning.replay import Replayer
from assay.tuning.search import search

TRUTH = 100_000
ERROR, AGREEMENT = Goal(max_error=0.05), Goal(match="dear", min_agreement=0.9)

# From a row's rank, 0 for the surest, to its score and its chance of a wrong answer.
WORLDS = {
    "calibrated": lambda at: (1 - 0.5 * at**3, 0.5 * at**3),
    "far too sure": lambda at: (1 - 1e-7 * at, 0.02 + 0.4 * at**2),
    "five scores": lambda at: (1 - np.floor(5 * at) / 10, 0.03 + 0.4 * at**3),
    "half tie at 1": lambda at: (np.minimum(1.5 - at, 1), 0.051 + 0.5 * np.maximum(at - 0.5, 0)),
    "no information": lambda at: (1 - at / 2, np.full_like(at, 0.052)),
    "no information, 11%": lambda at: (1 - at / 2, np.full_like(at, 0.11)),
    "clean, then flat": lambda at: (
        1 - at / 2,
        np.where(at < 0.25, 0, np.where(at < 0.3, 0.31, 0.052)),
    ),
    "surest are worst": lambda at: (1 - at / 2, np.where(at < 0.05, 0.3, 0.01 + 0.3 * at**4)),
    "up and down": lambda at: (1 - at / 2, 0.051 + 0.05 * np.sin(40 * at)),
    "backwards": lambda at: (1 - at / 2, 0.4 * (1 - at)),
}


def answers(world, shape, chance):
    scores, errors = world(chance.random(shape))
    return scores, (chance.random(shape) >= errors).astype(float)


def with_exact_truth(pool, world):
    """One model's answers need no vote, so each can count for its chance of being right."""
    scores, errors = world((np.arange(len(pool)).reshape(-1, 1, 1) + 0.5) / len(pool))
    return replace(pool, chances=scores, right=1 - errors)


def one_call(world, rows, chance, models=1):
    """Each model costs ten times the one before. All are alike, so some policy looks good."""
    scores, right = answers(world, (rows, models, 1), chance)
    groups = np.where(right == 1, 0, chance.integers(1, 3, right.shape))
    spent = np.ones((*right.shape, 3)) * 10.0 ** np.arange(models)[:, None, None]
    return Pool(tuple("abc"[:models]), groups, right, spent, chances=scores)


def cascade(world, rows, chance):
    return one_call(world, rows, chance, 2)


def classifier(world, rows, chance):
    named = Named(CLASSIFIER_STAGE, *answers(world, rows, chance), np.zeros((rows, 3)))
    return replace(one_call(WORLDS["calibrated"], rows, chance), named=(named,))


def matched(world, rows, chance, models=1):
    dear = Named(Stage.one_call("dear"), np.ones(rows), np.ones(rows), np.full((rows, 3), 200.0))
    return replace(one_call(world, rows, chance, models), named=(dear,))


KINDS = {
    "one call": (one_call, ERROR),
    "cascade": (cascade, ERROR),
    "classifier": (classifier, ERROR),
    "tune match": (matched, AGREEMENT),
    "two, match": (lambda *given: matched(*given, 2), AGREEMENT),
}


def breaks(truths, stages, goal):
    """The first of the `truths` is small, and settles only what is five standard errors clear."""
    for truth in truths:
        played = truth.play(stages)
        answered = played.answered(stages)
        tried = answered.sum() if goal.max_error else len(answered)
        excess = 1 - played.right[answered].sum() / max(tried, 1) - goal.allowed
        if excess < -5 * (goal.allowed / max(tried, 1)) ** 0.5:
            break
    return excess > 0


def tunings_broken(world, make, goal, rows, tunings):
    chance, broken = np.random.default_rng(rows), 0
    pools = [make(world, each, chance) for each in (TRUTH // 10, TRUTH)]
    if make in (one_call, matched):  # these use all of the risk, so they need a closer look
        pools, tunings = [with_exact_truth(pools[0], world)], 5 * tunings
    truths = [*map(Replayer, pools)]
    for _ in range(tunings):
        finding = search(make(world, rows, chance), goal)
        passed = [each for each in finding.tests if each.passed]
        if goal.match and not finding.chosen_on:  # each differs wherever those before it do
            passed = passed[-1:]
        broken += any(breaks(truths, each.stages, goal) for each in reversed(passed))
    return broken / tunings


def files_broken(world, rows, files):
    chance, broken = np.random.default_rng(rows), 0
    for seed in range(files):
        scores, agrees = answers(world, rows, chance)
        cheap = chance.integers(2, size=rows)
        models = Recorded(cheap, np.where(agrees, cheap, 1 - cheap), scores)
        kept = by_routing(models, seed, AGREEMENT)
        broken += (kept & (agrees == 0)).sum() > round(AGREEMENT.allowed * rows)
    return broken / files


def main(tunings=200):
    print(f"{'world':20} rows", *(f"{each:>11}" for each in (*KINDS, "batch match")))
    for name, world in WORLDS.items():
        for rows in (200, 600):
            rates = [tunings_broken(world, *each, rows, int(tunings)) for each in KINDS.values()]
            rates.append(files_broken(world, rows, int(tunings)))
            print(f"{name:20} {rows:4}", *(f"{each:11.1%}" for each in rates), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
