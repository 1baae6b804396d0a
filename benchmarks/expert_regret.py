"""The regret of each way to choose the panel's experts, in a seeded simulation.

    python benchmarks/expert_regret.py [--worlds N] [--rounds N]

In each world eight experts have a skill from 0.1 to 0.9 for each of five question types, and a cost
of 200 to 800 tokens. A round picks three, and succeeds with their mean skill. Its value is that
chance less the panel's default cost term. Regret is the value lost against the best three.
"""

import argparse
import inspect
import random
from collections import defaultdict
from statistics import fmean, stdev

from assay.core.expert import EXPERTS
from assay.core.task import KINDS
from assay.memory.bandit import Record, epsilon_greedy, thompson
from assay.memory.knowledge import Parameters
from assay.strategies.panel.panel import panel

NAMES = [each.name for each in EXPERTS]
SIZE, COST = (inspect.signature(panel).parameters[n].default for n in ("size", "cost_weight"))
POLICIES = {
    "random": lambda own, other, chance: chance.sample(NAMES, SIZE),
    "epsilon-greedy": lambda own, other, chance: epsilon_greedy(
        own, SIZE, Parameters().exploration, chance
    ),
    "thompson": lambda own, other, chance: thompson(own, other, SIZE, COST, chance),
}


def regret(policy, seed, rounds, shared):
    """The total after each round. `shared` is the part of a skill that all types have in common."""
    world, chance = random.Random(seed), random.Random(f"play {seed}")
    common = {name: world.uniform(0.1, 0.9) for name in NAMES}
    tokens = {name: world.uniform(200, 800) for name in NAMES}
    skill = {
        kind: {n: shared * common[n] + (1 - shared) * world.uniform(0.1, 0.9) for n in NAMES}
        for kind in KINDS
    }
    usual, totals = fmean(tokens.values()), [0]
    own, other = (defaultdict(lambda: dict.fromkeys(NAMES, Record())) for _ in range(2))
    for _ in range(rounds):
        kind = world.choice(KINDS)
        value = {name: skill[kind][name] - COST * tokens[name] / usual for name in NAMES}
        chosen = policy(own[kind], other[kind], chance)
        won = world.random() < fmean(skill[kind][name] for name in chosen)
        for name in chosen:
            for each in KINDS:
                (own if each == kind else other)[each][name] += Record(1, won, tokens[name])
        lost = fmean(sorted(value.values())[-SIZE:]) - fmean(value[name] for name in chosen)
        totals.append(totals[-1] + lost)
    return totals


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--worlds", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=2000)
    options = parser.parse_args()
    marks = options.rounds // 10, options.rounds
    for shared in (0, 0.5):
        print(f"\n{shared:.0%} of skill shared by the types; regret after {marks} rounds")
        for name, policy in POLICIES.items():
            runs = [regret(policy, seed, marks[-1], shared) for seed in range(options.worlds)]
            columns = ([run[mark] for run in runs] for mark in marks)
            cells = (f"{fmean(c):7.1f} ± {1.96 * stdev(c) / len(c) ** 0.5:4.1f}" for c in columns)
            print(f"{name:15}", *cells)
