"""What is wanted of a policy, and the exact binomial statistics that certify it."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from assay.core.arguments import require_number
from assay.core.errors import UsageError

MAX_ERROR, MIN_AGREEMENT, CONFIDENCE_LEVEL = 0.05, 0.95, 0.9
LEAST_TO_CHOOSE, MOST_TO_CHOOSE = 10, 1000
LEAST_TO_BOUND = 20


@dataclass(frozen=True, kw_only=True)
class Goal:
    """What is wanted of a policy.

    With a model to `match`, it is the lowest cost at `min_agreement` with that model. With no
    limit but on the mean costs, it is the best accuracy.
    """

    of_shares: ClassVar[bool] = False

    max_error: float | None = None
    min_accuracy: float | None = None
    mean_tokens: float | None = None
    mean_usd: float | None = None
    confidence_level: float = CONFIDENCE_LEVEL
    match: str | None = None
    min_agreement: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name == "match" or (value is None and name != "confidence_level"):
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
        if self.min_agreement and not self.match:
            raise UsageError("min_agreement is with a model, so name that one with match.")
        if self.match and (self.max_error or self.min_accuracy):
            raise UsageError(
                "With match there are no labels, so no error or accuracy can be promised. Give "
                "min_agreement instead."
            )
        if self.match:
            object.__setattr__(self, "min_agreement", self.min_agreement or MIN_AGREEMENT)
        elif not (self.max_error or self.min_accuracy or self.mean_tokens or self.mean_usd):
            object.__setattr__(self, "max_error", MAX_ERROR)

    @property
    def allowed(self) -> float | None:
        """The share of failures: among the answered for `max_error`, and otherwise among all."""
        least = self.min_accuracy or self.min_agreement
        return self.max_error or (least and 1 - least)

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

    def for_shares(self) -> "Goal":
        """The goal to test when a question can be partly right, and failures are rounded up.

        Count each question as failed with a chance of its share. Given that the shares sum to at
        most k, that count is at most k at least half the time (Jogdeo and Samuels, 1968). So the
        binomial test errs at most twice as often as it says, and is run at half the risk.
        """
        level = min((1 + self.confidence_level) / 2, 1 - 1e-6)
        return replace(_GoalOfShares(**vars(self)), confidence_level=level)

    def to_choose(self, questions: int) -> int:
        wanted = min(round(questions * self.share_to_choose), questions - self.least_to_certify)
        return min(max(wanted, LEAST_TO_CHOOSE), MOST_TO_CHOOSE)

    def passes(self, failed: int, tried: int, last: int = 0, share: float = 1) -> bool:
        """The exact test, at that `share` of the risk. `last` is the place of the last failure.

        Counts are whole, so the usual test leaves some of the risk unused. This one ranks equal
        counts by how many passes came before the last failure, as a sequential test would. The
        questions must be in an order that has nothing to do with their answers.
        """
        assert self.allowed
        chances = _chances_up_to(failed, tried, self.allowed)
        earlier = math.prod((last - 1 - at) / (tried - at) for at in range(failed)) if last else 0
        return bool(chances.sum() - chances[-1] * earlier <= (1 - self.confidence_level) * share)

    def least_for(self, failed: int) -> int:
        """The fewest questions among which so many failures would pass."""
        assert self.allowed
        counts = range(math.ceil((failed + 20) * 2 / self.allowed))
        return bisect_left(counts, True, failed, key=partial(self.passes, failed))

    def bound(self, failed: int, tried: int) -> float:
        """The lowest share of failures that would pass, rounded up to a tenth of a point."""
        low, high = 0, 1000
        while high - low > 1:
            middle = (low + high) // 2
            passes = chance_of_at_most(failed, tried, middle / 1000) <= 1 - self.confidence_level
            low, high = (low, middle) if passes else (middle, high)
        return high / 1000


class _GoalOfShares(Goal):
    of_shares = True


def chance_of_at_most(failed: int, tried: int, rate: float) -> float:
    return float(_chances_up_to(failed, tried, rate).sum())


def _chances_up_to(failed: int, tried: int, rate: float) -> NDArray[np.float64]:
    """The binomial chance of each count from 0, each from the one before."""
    counts = np.arange(failed)
    steps = np.log((tried - counts) / (counts + 1) * rate / (1 - rate))
    logs: NDArray[np.float64] = tried * math.log1p(-rate) + np.concatenate([[0], steps.cumsum()])
    return np.exp(logs)
