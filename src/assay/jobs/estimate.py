"""A range for what a job will cost, before any call. It is a guess; a budget is the guarantee."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from assay.core.model import Model
from assay.core.task import Strategy
from assay.core.usage import BYTES_PER_TOKEN, Limits, Tokens
from assay.policy.cascade import Cascade
from assay.strategies.auto import MAX_CALLS
from assay.strategies.registry import CATALOGUE, options_of

WRAPPING_TOKENS = 50
SHORT_REPLY, LONG_REPLY = 100, 600
REPLIES_QUOTED = 2  # by a later call, at the high end

# From a strategy's options to the fewest and the most calls that it makes.
_CALLS: dict[str, Callable[[dict[str, Any]], tuple[int, int]]] = {
    "single": lambda o: (1, 1),
    "auto": lambda o: (1, MAX_CALLS),
    "repair": lambda o: (1, o["max_attempts"]),
    "agentic": lambda o: (1, o["max_turns"]),
    "best-of": lambda o: (1, 2 * o["n"]),
    "vote": lambda o: (o["n"] if o["stop"] == "fixed" else min(o["lead"], o["n"]), o["n"]),
    "self-refine": lambda o: (2, 2 * o["max_attempts"]),
    "reflection": lambda o: (2 * len(o["angles"]) + 2 + o["rival"],) * 2,
    "adversarial": lambda o: (2 * len(o["angles"]) + 2 + o["rival"],) * 2,
    "dialectic": lambda o: (3, 3 + o["max_rounds"] * (o["perspectives"] + 2)),
    "ensemble": lambda o: (1, 2 * o["max_calls"]),
    "tree": lambda o: (
        2 * o["branches"] + 1,
        2 * o["branches"] * (1 + o["beam_width"] * (o["max_depth"] - 1)) * (1 + o["max_gan_rounds"])
        + 1,
    ),
    "panel": lambda o: (1, (o["max_rounds"] or 10) * (o["size"] + 1 + o["samples"])),
}
_UNKNOWN = (1, 10)  # a user's own function
_INDEPENDENT = ("single", "vote", "best-of")


@dataclass(frozen=True)
class Estimate:
    """Each is `(low, high)`. `usd` is None if a model has no known price."""

    calls: tuple[int, int] = (0, 0)
    tokens: tuple[int, int] = (0, 0)
    usd: tuple[float, float] | None = (0.0, 0.0)

    def __add__(self, other: "Estimate") -> "Estimate":
        def added(first: Any, second: Any) -> Any:
            return first and second and (first[0] + second[0], first[1] + second[1])

        return Estimate(*map(added, vars(self).values(), vars(other).values()))

    def exceeds(self, limits: Limits) -> bool:
        """Even at its low end."""
        return any((getattr(self, unit) or (0,))[0] > most for unit, most in limits.items())

    def or_nothing(self) -> "Estimate":
        return Estimate((0, self.calls[1]), (0, self.tokens[1]), self.usd and (0, self.usd[1]))

    def __str__(self) -> str:
        def span(values: tuple[float, float], shape: str) -> str:
            return " to ".join(dict.fromkeys(map(shape.format, values)))

        usd = self.usd and span(
            self.usd, "${:,.4f}" if 0 < (self.usd[0] or self.usd[1]) < 0.01 else "${:,.2f}"
        )
        calls, tokens = span(self.calls, "{:,}"), span(self.tokens, "{:,}")
        return f"{calls} call{'s' * (calls != '1')}, {tokens} tokens, {usd or 'cost unknown'}"


@dataclass(frozen=True)
class Workload:
    """`questions` of `size` bytes in all, with replies capped at `max_tokens`."""

    questions: int
    size: int
    max_tokens: int | None

    def answered_by(self, strategy: Strategy, models: Sequence[Model]) -> Estimate:
        name, options = getattr(strategy, "__name__", ""), getattr(strategy, "keywords", None)
        if isinstance(strategy, Cascade):
            stages = strategy.document.stages
            most = sum(each.samples or _UNKNOWN[1] for each in stages)
            return self.calls((min(stages[0].lead or 1, most), most), models, (0, 0))
        if name not in CATALOGUE or options is None:
            return self.calls(_UNKNOWN, models, (0, REPLIES_QUOTED))
        defaults = {key: each.default for key, each in options_of(name).items()}
        quoted = 0 if name in _INDEPENDENT else REPLIES_QUOTED
        return self.calls(_CALLS[name](defaults | options), models, (0, quoted))

    def calls(
        self, each: tuple[int, int], models: Sequence[Model], quoted: tuple[int, int]
    ) -> Estimate:
        """Of `each` calls a question, whose prompts hold it and `quoted` replies."""
        asked = self.size // BYTES_PER_TOKEN + WRAPPING_TOKENS * self.questions
        replies = [min(n, self.max_tokens or n) * self.questions for n in (SHORT_REPLY, LONG_REPLY)]
        low, high = (
            Tokens(calls * (asked + quotes * reply), calls * reply)
            for calls, quotes, reply in zip(each, quoted, replies, strict=True)
        )
        prices = [model.pricing for model in models if model.pricing]

        def cost(used: Tokens) -> float:
            """Priced by the call, since a long prompt can have a higher rate."""
            calls = max(each[1] * self.questions, 1)
            one = Tokens(used.input // calls + 1, used.output // calls + 1)
            return calls * fmean(price.cost(one) for price in prices)

        return Estimate(
            (each[0] * self.questions, each[1] * self.questions),
            (low.input + low.output, high.input + high.output),
            (cost(low), cost(high)) if len(prices) == len(models) else None,
        )
