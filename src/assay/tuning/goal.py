"""What is wanted of a policy, and the exact binomial statistics that certify it."""

import math
from dataclasses import dataclass, replace
from typing import Self

from assay.core.arguments import require_number
from assay.core.errors import UsageError

MAX_ERROR, CONFIDENCE_LEVEL = 0.05, 0.9
LEAST_TO_CHOOSE, MOST_TO_CHOOSE = 10, 1000
LEAST_TO_BOUND = 20


@dataclass(frozen=True, kw_only=True)
class Goal:
    """What is wanted of a policy.

    With neither `max_error` nor `min_accuracy`, it is the best accuracy at the mean costs.
    """

    max_error: float | None = None
    min_accuracy: float | None = None
    mean_tokens: float | None = None
    mean_usd: float | None = None
    confidence_level: float = CONFIDENCE_LEVEL

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is None and name != "confidence_level":
                continue
            if name.startswith("mean_"):
                require_number(name, value, zero=False)
            elif not isinstance(value, int | float) or not 1e-6 <= value <= 1 - 1e-6:
                example = "0.05 is for 5%" if name == "max_error" else "0.9 is for 90%"
                raise UsageError(f"{name} is between 0 and 1, as {example}, not {value!r}.")
        if self.confidence_level < 0.5:
            raise UsageError("confidence_level is the chance that the promise holds, such as 0.9.")
        if self.max_error and self.min_accuracy:
            raise UsageError("Give max_error or min_accuracy. A policy makes one promise.")
        if not (self.max_error or self.min_accuracy or self.mean_tokens or self.mean_usd):
            object.__setattr__(self, "max_error", MAX_ERROR)

    @property
    def allowed(self) -> float | None:
        """The share of failures: among the answered for `max_error`, and otherwise among all."""
        return self.max_error or (self.min_accuracy and 1 - self.min_accuracy)

    @property
    def least_to_certify(self) -> int:
        """How many questions it takes, if none fails."""
        if not self.allowed:
            return LEAST_TO_BOUND
        return math.ceil(math.log(1 - self.confidence_level) / math.log(1 - self.allowed))

    @property
    def least_questions(self) -> int:
        return self.least_to_certify + LEAST_TO_CHOOSE

    @property
    def share_to_choose(self) -> float:
        """A test needs most of the questions. A mere bound can spare them."""
        return 0.25 if self.allowed else 0.6

    def for_shares(self) -> Self:
        """The goal to test when a question can be partly right, and failures are rounded up.

        Count each question as failed with a chance of its share. Given that the shares sum to at
        most k, that count is at most k at least half the time (Jogdeo and Samuels, 1968). So the
        binomial test errs at most twice as often as it says, and is run at half the risk.
        """
        return replace(self, confidence_level=min((1 + self.confidence_level) / 2, 1 - 1e-6))

    def to_choose(self, questions: int) -> int:
        wanted = min(round(questions * self.share_to_choose), questions - self.least_to_certify)
        return min(max(wanted, LEAST_TO_CHOOSE), MOST_TO_CHOOSE)

    def passes(self, failed: int, tried: int) -> bool:
        assert self.allowed
        return chance_of_at_most(failed, tried, self.allowed) <= 1 - self.confidence_level

    def bound(self, failed: int, tried: int) -> float:
        """The lowest share of failures that would pass, rounded up to a tenth of a point."""
        low, high = 0, 1000
        while high - low > 1:
            middle = (low + high) // 2
            passes = chance_of_at_most(failed, tried, middle / 1000) <= 1 - self.confidence_level
            low, high = (low, middle) if passes else (middle, high)
        return high / 1000


def chance_of_at_most(failed: int, tried: int, rate: float) -> float:
    def chance(count: int) -> float:
        ways = math.lgamma(tried + 1) - math.lgamma(count + 1) - math.lgamma(tried - count + 1)
        return math.exp(ways + count * math.log(rate) + (tried - count) * math.log1p(-rate))

    return math.fsum(map(chance, range(failed + 1)))
