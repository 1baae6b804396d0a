"""Certify a threshold on one call's recorded probability, and try it on the other questions.

    python benchmarks/recorded_confidence.py FOLDER [--labels N] [--splits N]

FOLDER has a table for each data set, with the columns "MODEL grade" (Correct or not) and "MODEL
probability". Each split is searched as `assay tune --samples 1` does. Two figures that no valid
method can have stand beside it: the best threshold in hindsight, and the loosest one that passes
its own test, whatever became of the stricter ones.
"""

import argparse
import csv
from pathlib import Path
from statistics import fmean

import numpy as np

from assay.tuning.goal import Goal
from assay.tuning.lineup import ladder
from assay.tuning.pool import Pool
from assay.tuning.replay import Replayer
from assay.tuning.search import search

MODELS = ("Llama3-70b", "gpt-3.5-turbo", "gpt-4-turbo")
GOAL = Goal(max_error=0.05)


def pool_of(rows, model):
    right = np.array([row[f"{model} grade"] == "Correct" for row in rows], float)[:, None, None]
    chances = np.array([float(row[f"{model} probability"]) for row in rows])[:, None, None]
    groups, spent = np.zeros(right.shape, int), np.ones((*right.shape, 3))
    return Pool((model,), groups, right, spent, chances=chances)


def answers(pool, stages):
    played = Replayer(pool).play(stages)
    return played.right[played.answered(stages)]


def in_hindsight(pool):
    order = np.argsort(-pool.chances.ravel())
    chances, right = pool.chances.ravel()[order], pool.right.ravel()[order]
    is_cut = np.append(chances[:-1] > chances[1:], True)
    fits = is_cut & ((1 - right).cumsum() <= GOAL.max_error * np.arange(1, len(pool) + 1))
    return (np.flatnonzero(fits).max(initial=-1) + 1) / len(pool)


def uncorrected(seen, unseen):
    for each in reversed(ladder(seen, GOAL).main):
        right = answers(seen, each.stages)
        if GOAL.passes(len(right) - int(right.sum()), len(right)):
            return len(answers(unseen, each.stages)) / len(unseen)
    return 0


def measure(pool, labels, splits):
    chance, rows = np.random.default_rng(0), []
    for _ in range(splits):
        order = chance.permutation(len(pool))
        seen, unseen = pool[order[:labels]], pool[order[labels:]]
        finding, coverage, is_broken = search(seen, GOAL), 0, False
        if finding.certified:
            coverage = len(answers(unseen, finding.test.stages)) / len(unseen)
            is_broken = 1 - answers(pool, finding.test.stages).mean() > GOAL.max_error
        rows.append((coverage, finding.certified, is_broken, uncorrected(seen, unseen)))
    return [*np.mean(rows, 0), in_hindsight(pool)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labels", type=int, default=500)
    parser.add_argument("--splits", type=int, default=500)
    options, cells = parser.parse_args(), []
    print(f"{'':28} answered certified    broken uncorrected hindsight")
    for model in MODELS:
        for path in sorted(options.folder.glob("*.csv")):
            rows = list(csv.DictReader(path.read_text().splitlines()))
            cells.append(measure(pool_of(rows, model), options.labels, options.splits))
            print(f"{model + ' ' + path.stem:27}", *(f"{it:9.1%}" for it in cells[-1]), flush=True)
    print(f"{'mean':27}", *(f"{fmean(each):9.1%}" for each in zip(*cells, strict=True)))
