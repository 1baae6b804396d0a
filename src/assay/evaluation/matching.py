"""The matched-cost baseline: what an arm's spend would buy in plain samples."""

from collections.abc import Awaitable, Callable, Iterable, Sequence

from assay.core.usage import Unit, Usage
from assay.evaluation.arms import RunningArm

MAX_SAMPLES = 100


def unit_for(usages: Iterable[Usage]) -> Unit:
    """Money if all have a price, else tokens if all were counted, else calls."""
    spent = [each for each in usages if each.calls]
    if all(each.cost_usd for each in spent):
        return "usd"
    return "calls" if any(each.unmetered_calls for each in spent) else "tokens"


def cost_in(unit: Unit, usage: Usage) -> float:
    if unit == "usd":
        return usage.cost_usd or 0.0
    return usage.calls if unit == "calls" else usage.input_tokens + usage.output_tokens


def is_plain_sampling(arm: RunningArm, family: str) -> bool:
    """A vote that stops early is not."""
    plain = arm.family == family and (family != "vote" or arm.options.get("stop") == "fixed")
    return plain or arm.family == "single"


def sampler(
    arm: RunningArm, family: str, samples: int, entrants: Sequence[RunningArm]
) -> RunningArm:
    """Samples of the arm's models: an arm that is just that, or a new one that reuses its draws."""
    spec = f"vote:n={samples},stop=fixed" if family == "vote" else f"best-of:n={samples}"
    names = ", ".join(each.name for each in arm.models)
    hosts = (each.pool for each in entrants if (each.family, each.models) == (family, arm.models))
    which = "" if arm.models == entrants[0].models else f", {names}"
    name = f"{'vote of' if family == 'vote' else 'best of'} {samples}{which} (matched)"
    new = RunningArm(name, spec, arm.models, "matched", next(hosts, f"samples of {names}"))
    same = (each for each in entrants if (each.pool, each.options) == (new.pool, new.options))
    return next(same, new)


async def samples_for(
    target: float, one_call: float, cost_of: Callable[[int], Awaitable[float | None]]
) -> int | None:
    """The number of samples whose cost is nearest to `target`. None if one could not be had.

    Each further sample costs no more than the last, since best-of stops at a pass. So a line
    through the last two costs falls short of the target, and few samples are drawn in vain.
    """
    if target <= 1.5 * one_call:
        return 1
    costs, before, samples = {0: 0.0}, 0, 2
    while samples > before:
        if (cost := await cost_of(samples)) is None:
            return None
        costs[samples] = cost
        slope = (cost - costs[before]) / (samples - before)
        more = max(round((target - cost) / slope), cost < 0.9 * target) if slope > 0 else 0
        before, samples = samples, min(samples + more, MAX_SAMPLES)
    costs[1] = one_call
    return min(costs.keys() - {0}, key=lambda each: (abs(costs[each] - target), each))
