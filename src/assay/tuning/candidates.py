"""The policies that are tried: one call, votes, named strategies, the classifier, and cascades."""

from collections.abc import Iterator
from itertools import combinations
from typing import get_args

import numpy as np

from assay.parts.routes import Route
from assay.policy.document import Stage
from assay.tuning.pool import Floats, Pool
from assay.tuning.replay import Replayer
from assay.tuning.thresholds import evenly

Stages = tuple[Stage, ...]

# A vote's lead, and its limit on samples.
VOTES = ((1, 1), (2, 3), (2, 6), (3, 9), (4, 12), (6, 18), (8, 24), (12, 36))
_AFTER_A_GATE = (1, 3, 9, 18)  # those limits that are also tried as a cascade's second stage
_GATES = (2, 3, 4)  # samples that must all agree
GATE_SAMPLES = 2  # a worked answer and a second route, which must agree
_THRIFT = 0.05  # the accuracy that halving a model's cost is worth, in the thrifty order
_WEIGHED_LEADS = (2, 3)  # those that are also tried with votes weighed by their probability
_MUCH_WORSE = 0.15  # in accuracy
# How many thresholds are tried for a first stage that one answer passes: alone, or one of two.
_FINE, _COARSE = 40, 8


def candidates(replayer: Replayer) -> Iterator[Stages]:
    """Each has `answer_at` 0 in its last stage. With a matched model, that is always the last."""
    pool = replayer.pool
    best, thrifty, cheap = _rosters_by_merit(pool)
    rosters = list(dict.fromkeys([*best, *thrifty, *((name,) for name in pool.models)]))
    votes = [stage for roster in rosters for stage in _votes(pool, roster)]
    strategies = [each.stage for each in pool.named if each.stage.strategy]
    rated = [Stage.one_call(name, "probability") for name in pool.rated]
    scored = [*filter(None, [pool.classifier]), *rated]
    if pool.matched:
        finals = last_calls = [pool.matched]
        yield (pool.matched,)
    else:
        finals = strategies + [it for it in votes if it.models in best and _follows(pool, it)]
        last_calls = [*map(Stage.one_call, pool.models), *rated]
        yield from ((each,) for each in (*votes, *strategies, *scored, *_weighed(pool, rosters)))

    for gate in _unanimous(pool, [*cheap, *((name,) for name in pool.models)]):
        yield from ((gate, it) for it in finals if it.models != gate.models or it.strategy)
        yield from ((gate, it) for it in last_calls if it in rated and it.models != gate.models)
    for gate in (each.at(1) for each in strategies if _is_a_route_gate(each)):
        yield from ((gate, final) for final in finals if not final.strategy)
    yield from _after_one_answer(replayer, scored, list(dict.fromkeys([*finals, *last_calls])))


def _after_one_answer(
    replayer: Replayer, gates: list[Stage], finals: list[Stage]
) -> Iterator[Stages]:
    """Cascades that go on if the classifier, or one call, is unsure. Each stage costs more."""
    unit = replayer.pool.unit
    cost = {it: replayer.result(it).spent[..., unit].sum() for it in (*gates, *finals)}

    def versions(gate: Stage, steps: int) -> list[Stage]:
        return [gate.at(each) for each in evenly(replayer.result(gate).agreement, steps)]

    def after(gate: Stage) -> list[Stage]:
        """Tokens are about the same for all models, so where they are the unit, any can follow."""
        others = (it for it in finals if (it.models, it.samples) != (gate.models, gate.samples))
        return [it for it in others if cost[it] >= cost[gate] / 2]

    for gate in gates:
        ends = after(gate)
        yield from ((first, end) for first in versions(gate, _FINE) for end in ends)
    for first, second in combinations(sorted(gates, key=cost.__getitem__), 2):
        ends = [it for it in after(second) if it.samples == 1 and cost[it] > 2 * cost[second]]
        pairs = [(a, b) for a in versions(first, _COARSE) for b in versions(second, _COARSE)]
        yield from ((*pair, end) for end in ends for pair in pairs)


def _votes(pool: Pool, roster: tuple[str, ...]) -> Iterator[Stage]:
    for lead, most in VOTES:
        samples = min(most, len(roster) * pool.samples)
        if lead <= samples and len(roster) <= samples:
            yield Stage(models=roster, samples=samples, lead=lead, answer_at=0)


def _follows(pool: Pool, vote: Stage) -> bool:
    """Whether it is also tried as a cascade's last stage."""
    most = len(vote.models) * pool.samples
    limits = [(lead, min(limit, most)) for lead, limit in VOTES if limit in _AFTER_A_GATE]
    return (vote.lead, vote.samples) in limits


def _weighed(pool: Pool, rosters: list[tuple[str, ...]]) -> Iterator[Stage]:
    for roster in (each for each in rosters if {*each} <= {*pool.rated} and not pool.records):
        for vote in _votes(pool, roster):
            if vote.lead in _WEIGHED_LEADS:
                yield vote.model_copy(update={"signal": "probability"})


def _unanimous(pool: Pool, rosters: list[tuple[str, ...]]) -> Iterator[Stage]:
    for roster in dict.fromkeys(rosters):
        sizes = _GATES[:2] if len(roster) == 1 else [len(roster)]
        for size in (each for each in sizes if each <= len(roster) * pool.samples):
            yield Stage(models=roster, samples=size, lead=size, answer_at=1)


def _rosters_by_merit(pool: Pool) -> list[list[tuple[str, ...]]]:
    """By accuracy, by accuracy for the cost, and those that are cheap enough for a first stage."""
    if not pool.models:
        return [[], [], []]
    accuracy = pool.right.mean((0, 2))
    cost = pool.spent[..., pool.unit].mean((0, 2))
    cheapness = -np.log2(cost + cost.max() / 1000 + 1e-12)
    best, thrifty = _rosters(pool, accuracy), _rosters(pool, accuracy + _THRIFT * cheapness)
    cheap = [each for each in thrifty + _rosters(pool, cheapness) if len(each) <= max(_GATES)]
    return [best, thrifty, cheap]


def widest_vote(pool: Pool) -> Stage | None:
    """Answers only where all the models agree, leaving out any that is much the worse."""
    accuracy = pool.right.mean((0, 2)) if pool.models else np.zeros(0)
    roster = [
        pool.models[at]
        for at in np.argsort(-accuracy, kind="stable")
        if accuracy[at] >= accuracy.max() - _MUCH_WORSE
    ]
    size = min(max(len(roster), max(_GATES)), len(roster) * pool.samples)
    return Stage(models=tuple(roster), samples=size, lead=size, answer_at=1) if size > 1 else None


def _is_a_route_gate(stage: Stage) -> bool:
    return stage.strategy in [f"vote:route={each},n={GATE_SAMPLES}" for each in get_args(Route)]


def _rosters(pool: Pool, merit: Floats) -> list[tuple[str, ...]]:
    """The best model, the best two, and so on."""
    order = [pool.models[index] for index in np.argsort(-merit, kind="stable")]
    return [tuple(order[:size]) for size in range(1, len(order) + 1)]
