"""A range for what a job will cost, before any call. It is a guess; a budget is the guarantee."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from assay.answers.choose import answer_type
from assay.core.attached import AttachedFile, files_of
from assay.core.batch_api import batch_api_of, pricing_of
from assay.core.describe import dollars
from assay.core.model import Model
from assay.core.task import Task
from assay.core.usage import BATCH_PRICE, BYTES_PER_TOKEN, Limits, Tokens
from assay.data.question import Question
from assay.parts.spec import ChosenStrategy
from assay.policy.cascade import PolicyStrategy
from assay.policy.document import MeanCost

WRAPPING_TOKENS = 50
LABEL_REPLY, SHORT_REPLY, LONG_REPLY = 6, 100, 600
REPLIES_QUOTED = 2  # by a later call, at the high end
LEAST_DOUBT = 0.2  # of a cost that a policy measured, since its questions were only a sample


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
        def span(values: tuple[float, float], shown: Callable[[float], str]) -> str:
            return " to ".join(dict.fromkeys(map(shown, values)))

        usd = self.usd and span(self.usd, dollars)
        calls, tokens = span(self.calls, "{:,}".format), span(self.tokens, "{:,}".format)
        return f"{calls} call{'s' * (calls != '1')}, {tokens} tokens, {usd or 'cost unknown'}"


@dataclass(frozen=True)
class Workload:
    """The work to estimate:

    `questions` of `size` bytes in all, with replies capped at `max_tokens`. If `batched`, they go
    through batch APIs. Each prompt also has `fixed` bytes of instructions, labels or schema.
    """

    questions: int
    size: int
    max_tokens: int | None
    batched: bool
    fixed: int = 0
    least: int = SHORT_REPLY  # tokens in a reply

    def about(self, task: Task) -> "Workload":
        heading = answer_type(task).heading(task.prompts) if task.labels or task.schema else ""
        least = LABEL_REPLY if task.labels else SHORT_REPLY
        return replace(self, fixed=len((task.instructions + heading).encode()), least=least)

    def answered_by(self, strategy: ChosenStrategy, task: Task) -> Estimate:
        """`task` stands for all of them."""
        quoted = 0 if strategy.spec.independent else REPLIES_QUOTED
        least, most = strategy.calls(task)
        if task.grounded:  # one check, or in a policy one for each sample
            checks = (least, most) if strategy.spec._grounds_itself else (1, 1)
            least, most = least + checks[0], most + checks[1]
        guess = self.about(task).calls((least, most), task.models, (0, quoted))
        promise = strategy.document.promise if isinstance(strategy, PolicyStrategy) else None
        measured = promise and promise.mean_cost
        if not (measured and measured.tokens):  # a classifier answered all, but need not next time
            return guess
        return self._as_measured(measured, task.models, guess)

    def _as_measured(self, mean: MeanCost, models: Sequence[Model], guess: Estimate) -> Estimate:
        """Longer questions add to the input, and may or may not add to the output."""
        longer = self.size / self.questions / mean.question_bytes if mean.question_bytes else 1
        chance = 1 + max(LEAST_DOUBT, 1 / math.sqrt(self.questions))

        def span(each: float, growth: float = longer) -> tuple[float, float]:
            total = each * self.questions
            return total * min(growth, 1) / chance, total * max(growth, 1) * chance

        low, high = (
            min(max(round(it), guess.calls[0]), guess.calls[1]) for it in span(mean.calls, 1)
        )
        tokens, usd = span(mean.tokens), guess.usd
        if mean.usd and usd and usd[1]:
            shares = [_batch_share(each) if self.batched else 1 for each in models]
            usd = span(mean.usd)[0] * min(shares), span(mean.usd)[1] * max(shares)
        calls = (low, high) if mean.calls else guess.calls
        return Estimate(calls, (round(tokens[0]), round(tokens[1])), usd)

    def calls(
        self, each: tuple[int, int], models: Sequence[Model], quoted: tuple[int, int]
    ) -> Estimate:
        """Of `each` calls a question, whose prompts hold it and `quoted` replies."""
        around = max(WRAPPING_TOKENS, self.fixed // BYTES_PER_TOKEN)
        asked = self.size // BYTES_PER_TOKEN + around * self.questions
        replies = [min(n, self.max_tokens or n) * self.questions for n in (self.least, LONG_REPLY)]
        low, high = (
            Tokens(calls * (asked + quotes * reply), calls * reply)
            for calls, quotes, reply in zip(each, quoted, replies, strict=True)
        )
        prices = [price for each in models if (price := pricing_of(each, self.batched))]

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


def size_of(question: Question, shared: Sequence[AttachedFile]) -> int:
    """In bytes. Its own files and the `shared` ones count as text that costs the same."""
    tokens = sum(each.facts.tokens for each in (*shared, *files_of(question.files)))
    return len(question.question.encode()) + tokens * BYTES_PER_TOKEN


def _batch_share(model: Model) -> float:
    return BATCH_PRICE if batch_api_of(model) else 1
