"""A range for what a job will cost, before any call. It is a guess; a budget is the guarantee."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from assay.core.model import Model
from assay.core.task import Task
from assay.core.usage import BYTES_PER_TOKEN, Limits, Tokens
from assay.parts.spec import ChosenStrategy

WRAPPING_TOKENS = 50
SHORT_REPLY, LONG_REPLY = 100, 600
REPLIES_QUOTED = 2  # by a later call, at the high end


@dataclass(frozen=True)
class Estimate:
    """The expected cost of a job.

    Each is `(low, high)`. `usd` is None if a model has no known price.
    """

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
    """The work to estimate:

    `questions` of `size` bytes in all, with replies capped at `max_tokens`.
    """

    questions: int
    size: int
    max_tokens: int | None

    def answered_by(self, strategy: ChosenStrategy, task: Task) -> Estimate:
        """`task` stands for all of them."""
        quoted = 0 if strategy.spec.independent else REPLIES_QUOTED
        return self.calls(strategy.calls(task), task.models, (0, quoted))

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
