"""Replay recorded samples through the vote's stop rules, and draw accuracy against tokens.

    python benchmarks/vote_rules.py FOLDER [--plot FILE.svg] [--shuffles N]

FOLDER holds analysis_SET_MODEL.jsonl files from github.com/jkomiyama/BoInf-code-publish
(boinf/jsonl): for each question, its `gold_answer` and `all_answers` as [answer, tokens].
Answers are matched as exact strings. Every rule sees the same shuffles.

The default rule was chosen on the even-numbered questions of the models in FITTED. "Held out"
is the odd-numbered questions of the other models.
"""

import argparse
import json
import random
import re
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from statistics import fmean, stdev

from assay.confidence.entropy import confidence
from assay.confidence.stopping import Tally, next_draw, winner
from assay.strategies.vote import SAMPLES, stop_rule

FITTED = ("EXAONE", "NVIDIA", "Qwen3-14B", "gpt-oss")
FULL, PEER, DEFAULT = "vote of 40", "Beta 0.95", "default"
RULES = {
    "one sample": (stop_rule("fixed"), 1),
    FULL: (stop_rule("fixed"), 40),
    **{f"Beta {t}": (stop_rule("beta", threshold=t), 40) for t in (0.8, 0.9, 0.95, 0.99)},
    **{f"lead of {lead}": (stop_rule("lead", lead), 24) for lead in (2, 3, 4)},
    DEFAULT: (stop_rule("closing"), SAMPLES),
}
draw = cache(next_draw)


def replay(samples, rule, limit):
    """The winning answer, the tokens spent and the confidence."""
    clusters, drawn = defaultdict(list), 0
    while count := draw(rule, Tally.of([*map(len, clusters.values())], drawn, limit)):
        for answer, tokens in samples[drawn : drawn + count]:
            if answer:
                clusters[answer].append(tokens)
        drawn += count
    spent = sum(tokens for _, tokens in samples[:drawn])
    if not clusters:
        return None, spent, 0.0
    sizes = [*map(len, clusters.values())]
    best = winner([*clusters.values()])
    return [*clusters][best], spent, confidence(sizes, sizes[best]) or 0.0


def auroc(rated):
    """The chance that a right answer has more confidence than a wrong one. Ties count half."""
    area = wrong_below = 0
    for level in sorted({level for level, _ in rated}):
        area += rated[level, True] * (wrong_below + rated[level, False] / 2)
        wrong_below += rated[level, False]
    return area / (wrong_below * (rated.total() - wrong_below))


def measure(folder, shuffles):
    """By data set and part, then by rule: rows of (question, accuracy, tokens, confidences)."""
    results = defaultdict(lambda: defaultdict(list))
    for path in sorted(folder.glob("analysis_*.jsonl")):
        data, model = re.fullmatch(r"analysis_(.+)_([^_]+)", path.stem).groups()
        for row in map(json.loads, path.read_text().splitlines()):
            number, chance = row["problem_num"], random.Random(f"{path.name}{row['problem_num']}")
            orders = [chance.sample(row["all_answers"], 40) for _ in range(shuffles)]
            held_out = number % 2 and not model.startswith(FITTED)
            for name, rule in RULES.items():
                runs = [replay(order, *rule) for order in orders]
                right = [answer == row["gold_answer"] for answer, _, _ in runs]
                rated = Counter((round(run[2], 9), ok) for run, ok in zip(runs, right, strict=True))
                entry = number, 100 * fmean(right), fmean(run[1] for run in runs), rated
                for part in ["all", "held out"] if held_out else ["all"]:
                    results[data, part][name].append(entry)
    return dict(sorted(results.items()))


def point(rows):
    return fmean(row[2] for row in rows), fmean(row[1] for row in rows)


def gap(rows, others):
    """The paired difference in accuracy, with a 95% interval clustered by question."""
    by_question = defaultdict(list)
    for row, other in zip(rows, others, strict=True):
        by_question[row[0]].append(row[1] - other[1])
    means = [*map(fmean, by_question.values())]
    return f"{fmean(means):+.2f} ± {1.96 * stdev(means) / len(means) ** 0.5:.2f}"


def report(results):
    for (data, part), rules in results.items():
        print(f"\n{data}, {part} ({len(rules[FULL])} pairs of question and model)")
        print(f"{'rule':12} accuracy   to vote of 40   tokens  x fewer than {PEER}  AUROC")
        for name, rows in rules.items():
            tokens, accuracy = point(rows)
            fewer, area = (
                point(rules[PEER])[0] / tokens,
                auroc(sum((r[3] for r in rows), Counter())),
            )
            print(
                f"{name:12} {accuracy:8.2f} {gap(rows, rules[FULL]):>15} {tokens / 1000:7.1f}k"
                f" {fewer:23.2f} {area:6.2f}"
            )
        print(f"default to lead of 3: {gap(rules[DEFAULT], rules['lead of 3'])}")


def plot(results, path):
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(9, 1.6 * len(results)), layout="constrained")
    for axes, ((data, part), rules) in zip(
        figure.subplots(len(results) // 2, 2).flat, results.items(), strict=True
    ):
        for family, style in (("Beta", "o-"), ("lead", "s-"), (DEFAULT, "r*"), (FULL, "kx")):
            points = [point(rows) for name, rows in rules.items() if name.startswith(family)]
            tokens, accuracy = zip(*points, strict=True)
            axes.plot(
                [t / 1000 for t in tokens],
                accuracy,
                style,
                label=family,
                ms=12 if "*" in style else 5,
            )
        axes.set(title=f"{data}, {part}", xlabel="thousand tokens a question", ylabel="accuracy, %")
        axes.set_xscale("log")
        axes.set_xticks([20, 50, 100, 200, 400], ["20", "50", "100", "200", "400"])
        axes.minorticks_off()
    figure.axes[0].legend()
    figure.savefig(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--shuffles", type=int, default=100)
    options = parser.parse_args()
    measured = measure(options.folder, options.shuffles)
    if not measured:
        parser.error(f"there is no analysis_*.jsonl in {options.folder}")
    report(measured)
    if options.plot:
        plot(measured, options.plot)
