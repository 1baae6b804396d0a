"""The dear calls that a matched batch avoids on recorded scores, with BARGAIN beside it.

    python benchmarks/matched_batches.py FOLDER [--seeds N] [--whole N]

It needs `pip install bargain`. FOLDER has a table for each task, with a dear model's `label` (0 or
1) and a cheap model's `proxy_score`, its probability of a 1. Each seed runs the code that routes a
batch's rows, pilot included. `--whole` seeds also go through `solve_many`, with models that replay
the table. No prices are given.
"""

import argparse
import asyncio
import csv
import math
import os
import re
import tempfile
from pathlib import Path

import numpy as np

from assay import Reply, TokenLogprob, Tokens, solve_many_sync
from assay.batch.ranking import CheapGuess
from assay.batch.routing import Routing
from assay.testing import ScriptedModel
from assay.tuning.cells import MATCHED_WEIGHT
from assay.tuning.goal import Goal

GOAL = Goal(match="dear", min_agreement=0.9)


class Recorded:
    """Two models' answers, by row number. `sure` is how sure the cheap one is of its own."""

    def __init__(self, cheap, dear, sure, ratio=1 / MATCHED_WEIGHT):
        self.cheap, self.dear, self.sure, self.ratio = cheap, dear, sure, ratio
        self.asked = set()

    async def guesses(self, keys):
        self.asked.update(keys)
        return [CheapGuess(str(self.cheap[at]), self.sure[at]) for at in map(int, keys)]

    async def differ(self, keys):
        return [self.cheap[int(each)] != self.dear[int(each)] for each in keys]

    def cost_ratio(self):
        return self.ratio


def by_routing(models, seed, goal=GOAL):
    """Whether each row keeps its cheap answer."""
    keys = [*map(str, range(len(models.dear)))]
    kept = asyncio.run(Routing(models, keys, goal, str(seed), 8).rows_to_keep()) or ()
    return np.array([each in kept for each in keys])


def by_solve_many(models, seed):
    def number(request):
        return int(re.search(r"Row (\d+)", request.prompt)[1])

    def cheap(request):
        said, sure = models.cheap[number(request)], models.sure[number(request)]
        both = (str(said), math.log(sure)), (str(1 - said), math.log(max(1 - sure, 1e-300)))
        return Reply(str(said), Tokens(9, 1), logprobs=(TokenLogprob(*both[0], both),))

    found = solve_many_sync(
        [f"Row {each}" for each in range(len(models.dear))],
        labels=["0", "1"],
        models=ScriptedModel(cheap, name="cheap"),
        match=ScriptedModel(lambda request: str(models.dear[number(request)]), name="dear"),
        min_agreement=GOAL.min_agreement,
    )
    return np.array([each.answered_by == "cheap" for each in found])


def by_bargain(models, seed):
    from BARGAIN import BARGAIN_A, Oracle, Proxy

    class Cheap(Proxy):
        def proxy_func(self, row):
            return models.cheap[row], models.sure[row]

    class Dear(Oracle):
        def oracle_func(self, row, said):
            return said == models.dear[row], models.dear[row]

    peers = Cheap(False, 1), Dear(False, 1)
    run = BARGAIN_A(*peers, GOAL.min_agreement, 1 - GOAL.confidence_level, verbose=False, seed=seed)
    return ~np.array(run.process([*range(len(models.dear))], return_oracle_usage=True)[1])


def measure(models, way, seeds):
    """The share of dear calls avoided, and that of the seeds that missed the target."""
    kept, differs = [way(models, seed) for seed in range(seeds)], models.cheap != models.dear
    return np.mean(kept), np.mean([1 - (it & differs).mean() < GOAL.min_agreement for it in kept])


def main(options):
    ways = {"Assay": (by_routing, options.seeds), "BARGAIN": (by_bargain, options.seeds)}
    ways |= {"solve_many": (by_solve_many, options.whole)} if options.whole else {}
    results = []
    for path in sorted(options.folder.glob("*.csv")):
        rows = list(csv.DictReader(path.read_text().splitlines()))
        dear, scores = (
            np.array([float(row[it]) for row in rows]) for it in ("label", "proxy_score")
        )
        models = Recorded(
            (scores > 0.5).astype(int), dear.astype(int), np.maximum(scores, 1 - scores)
        )
        results.append([measure(models, *each) for each in ways.values()])
        report(path.stem, ways, results[-1])
    report("mean", ways, np.mean(results, 0))


def report(title, ways, figures):
    cells = (
        f"{way} {it[0]:.1%} (missed {it[1]:.1%})" for way, it in zip(ways, figures, strict=True)
    )
    print(f"{title}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=500)
    parser.add_argument("--whole", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ASSAY_STORE"] = f"{folder}/store.db"
        main(parser.parse_args())
