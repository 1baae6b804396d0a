"""Tune policies on random halves of recorded samples, and try each on the other half.

    python benchmarks/tuned_policies.py FOLDER [--splits N] [--data NAME]

FOLDER is as for vote_rules.py, and answers are matched as exact strings here too. Each split draws
new samples from the recorded ones. The baselines use the model whose vote of 40 is best on all the
questions, which is more than a user could know.
"""

import argparse
import json
import random
import re
from collections import defaultdict
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
from vote_rules import FULL, PEER, RULES, replay

from assay.tuning.evidence import calibrated
from assay.tuning.goal import Goal
from assay.tuning.plan import SAMPLES
from assay.tuning.pool import CALLS, NO_VOTE, TOKENS, Pool
from assay.tuning.replay import Replayer
from assay.tuning.search import search

LIMITS = {"math500": (0.05, 0.1), "gpqa_diamond": (0.15, 0.2)}
ACCURACY = {"math500": 0.9, "gpqa_diamond": 0.6}
BASELINES = (FULL, PEER, "one sample")


def load(folder, data):
    """By model, a row for each question."""
    return {
        re.fullmatch(r"analysis_.+_([^_]+)", path.stem)[1]: sorted(
            map(json.loads, path.read_text().splitlines()), key=lambda row: row["problem_num"]
        )
        for path in sorted(folder.glob(f"analysis_{data}_*.jsonl"))
    }


def pool_of(models, order, chance):
    cells = []
    for at in order:
        numbers = {}
        for rows in models.values():
            for answer, tokens in chance.sample(rows[at]["all_answers"], SAMPLES):
                group = numbers.setdefault(answer, len(numbers)) if answer else NO_VOTE
                cells.append((group, answer == rows[at]["gold_answer"], 1, tokens, 0))
    cells = np.array(cells, float).reshape(len(order), len(models), SAMPLES, 5)
    return Pool(tuple(models), cells[..., 0].astype(int), cells[..., 1], cells[..., 2:])


def baseline(rows, rule, chance):
    """Accuracy and tokens."""
    runs = [replay(chance.sample(row["all_answers"], 40), *RULES[rule]) for row in rows]
    right = (run[0] == row["gold_answer"] for run, row in zip(runs, rows, strict=True))
    return {"right": 100 * fmean(right), "tokens": fmean(run[1] for run in runs)}


def share_drawn(pool, finding):
    """Of all the samples: those of the questions that choose, and what the tested policies draw."""
    replayer, calls = Replayer(pool[finding.chosen_on :]), 0
    for test in finding.tests:
        reached = replayer.play(test.stages).stage[:, None]
        for number, stage in enumerate(test.stages):
            calls = np.maximum(
                calls, replayer.result(stage).spent[..., CALLS] * (reached >= number)
            )
    return finding.chosen_on / len(pool) + np.sum(calls) / pool.groups.size


def held_out(tuning, unseen, goal):
    """None if nothing is certified."""
    if not (finding := search(tuning, goal)).certified:
        return None
    stages = calibrated(tuning, finding.test.stages)
    played = Replayer(unseen).play(stages)
    answered, guessed = played.answered(stages), np.flatnonzero(played.agreement != NO_VOTE)
    chances = [stages[played.stage[i]].chance_at(played.agreement[i]) for i in guessed]
    wrong = 1 - played.right[answered].mean()
    return {
        "answered": 100 * answered.mean(),
        "wrong": 100 * wrong,
        **({"over the limit": 100 * (wrong > goal.max_error)} if goal.max_error else {}),
        "right": 100 * (played.right * answered).mean(),
        "tokens": played.spent[:, TOKENS].mean(),
        "samples drawn": 100 * share_drawn(tuning, finding),
        "confidence less right": 100 * (fmean(chances) - played.right[guessed].mean()),
    }


def measure(models, data, splits):
    chance, results = random.Random(data), defaultdict(list)
    votes = {
        name: fmean(baseline(rows, FULL, chance)["right"] for _ in range(20))
        for name, rows in models.items()
    }
    best = max(votes, key=votes.get)
    print(f"\n{data}: {len(models)} models, of which {best} is best")
    count = len(models[best])
    for _ in range(splits):
        order = chance.sample(range(count), count)
        pool, alone = (pool_of(each, order, chance) for each in (models, {best: models[best]}))
        seen, unseen = slice(count // 2), slice(count // 2, None)
        for limit in LIMITS[data]:
            for name, each in (("all models", pool), ("the best alone", alone)):
                found = held_out(each[seen], each[unseen], Goal(max_error=limit))
                results[f"{limit:.0%} error, {name}"].append(found)
        full = baseline([models[best][at] for at in order[seen]], FULL, chance)["tokens"]
        for name, goal in {
            "a tenth of the vote's tokens": Goal(mean_tokens=full / 10),
            f"{ACCURACY[data]:.0%} accuracy": Goal(min_accuracy=ACCURACY[data]),
        }.items():
            results[name].append(held_out(pool[seen], pool[unseen], goal))
        for rule in BASELINES:
            results[rule].append(baseline([models[best][at] for at in order[unseen]], rule, chance))
    return results


def report(results):
    for name, splits in results.items():
        rows = [each for each in splits if each]
        means = [f"{key} {fmean(row[key] for row in rows):,.1f}" for key in next(iter(rows), ())]
        if " error" in name:
            overall = sum(row["answered"] for row in rows) / len(splits)
            means.append(f"answered over all splits {overall:.1f}")
        elif name != FULL and len(rows) > 1:
            gaps = [
                a["right"] - b["right"] for a, b in zip(splits, results[FULL], strict=True) if a
            ]
            means.append(f"to the {FULL} {fmean(gaps):+.2f} (sd {stdev(gaps):.1f})")
        certified = [] if name in BASELINES else [f"certified {len(rows) / len(splits):.1%}"]
        print(f"{name}: {', '.join(certified + means)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=200)
    parser.add_argument("--data", choices=LIMITS)
    options = parser.parse_args()
    for data in [options.data] if options.data else LIMITS:
        if not (models := load(options.folder, data)):
            parser.error(f"there is no analysis_{data}_*.jsonl in {options.folder}")
        report(measure(models, data, options.splits))
