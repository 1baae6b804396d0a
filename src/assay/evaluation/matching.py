"""The matched-cost baseline: what an arm's spend would buy in plain samples."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from assay.core.usage import Unit, Usage
from assay.evaluation.arms import SINGLE, RunningArm
from assay.strategies.registry import STRATEGIES, find_strategy, strategy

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


@dataclass(frozen=True)
class Sampling:
    """A way to spend on plain samples: the `strategy` of that name with these fixed `options`."""

    title: str
    strategy: str
    options: Mapping[str, str]

    def describes(self, arm: RunningArm) -> bool:
        """Whether the arm is such sampling already. A vote that stops early is not."""
        fixed = self.options.items() <= arm.strategy.options.items()
        is_plain = fixed and not arm.strategy.options.get("route")
        return (self._runs(arm) and is_plain) or arm.strategy == SINGLE

    def arm_for(self, arm: RunningArm, samples: int, arms: Sequence[RunningArm]) -> RunningArm:
        """Samples of the arm's models: an arm that is that, or a new one that reuses its draws."""
        chosen = find_strategy(strategy(self.strategy, n=samples, **self.options))
        names = ", ".join(each.name for each in arm.models)
        alike = [each for each in arms if each.prompt == arm.prompt]
        hosts = (each.pool for each in alike if self._runs(each) and each.models == arm.models)
        which = ("" if arm.models == arms[0].models else f", {names}") + arm.in_words
        name = f"{self.title} {samples}{which} (matched)"
        pool = next(hosts, f"samples of {names}{arm.in_words}")
        same = (each for each in alike if (each.pool, each.strategy) == (pool, chosen))
        return next(same, arm.beside(name, chosen, arm.models, "matched", pool))

    def _runs(self, arm: RunningArm) -> bool:
        return arm.strategy.spec is STRATEGIES[self.strategy]


VOTE, BEST_OF = Sampling("vote of", "vote", {"stop": "fixed"}), Sampling("best of", "best-of", {})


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
