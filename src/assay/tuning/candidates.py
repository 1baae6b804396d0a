"""The policies that are tried: single calls, votes, rosters, named strategies and cascades."""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from assay.parts.routes import Route
from assay.policy.document import Stage
from assay.tuning.pool import Floats, Pool

Stages = tuple[Stage, ...]

# A vote's lead, and its limit on samples.
VOTES = ((1, 1), (2, 3), (2, 6), (3, 9), (4, 12), (6, 18), (8, 24), (12, 36))
_AFTER_A_GATE = (1, 3, 9, 18)  # those limits that are also tried as a cascade's second stage
_GATES = (2, 3, 4)  # samples that must all agree
GATE_SAMPLES = 2  # a worked answer and a second route, which must agree
_THRIFT = 0.05  # the accuracy that halving a model's cost is worth, in the thrifty order


def candidates(pool: Pool) -> Iterator[Stages]:
    """Each has `answer_at` 0 in its last stage."""
    accuracy = pool.right.mean((0, 2))
    cost = pool.spent[..., pool.unit].mean((0, 2))
    cheapness = -np.log2(cost + cost.max() / 1000 + 1e-12)
    best, thrifty = _rosters(pool, accuracy), _rosters(pool, accuracy + _THRIFT * cheapness)
    alone = [(name,) for name in pool.models]
    cheap = [each for each in thrifty + _rosters(pool, cheapness) if len(each) <= max(_GATES)]

    finals = [each.stage for each in pool.named]
    for roster in dict.fromkeys([*best, *thrifty, *alone]):
        for lead, most in VOTES:
            samples = min(most, len(roster) * pool.samples)
            if lead <= samples and len(roster) <= samples:
                stage = Stage(models=roster, samples=samples, lead=lead, answer_at=0)
                yield (stage,)
                finals += [stage] * (roster in best and most in _AFTER_A_GATE)
    yield from ((each.stage,) for each in pool.named)

    for roster in dict.fromkeys([*cheap, *alone]):
        sizes = _GATES[:2] if len(roster) == 1 else [len(roster)]
        for size in (each for each in sizes if each <= len(roster) * pool.samples):
            gate = Stage(models=roster, samples=size, lead=size, answer_at=1)
            yield from (
                (gate, final) for final in finals if final.models != roster or final.strategy
            )
    for stage in (each.stage for each in pool.named if _is_a_route_gate(each.stage)):
        gate = stage.model_copy(update={"answer_at": 1})
        yield from ((gate, final) for final in finals if not final.strategy)


def _is_a_route_gate(stage: Stage) -> bool:
    return stage.strategy in [f"vote:route={each},n={GATE_SAMPLES}" for each in get_args(Route)]


def _rosters(pool: Pool, merit: Floats) -> list[tuple[str, ...]]:
    """The best model, the best two, and so on."""
    order = [pool.models[index] for index in np.argsort(-merit, kind="stable")]
    return [tuple(order[:size]) for size in range(1, len(order) + 1)]
