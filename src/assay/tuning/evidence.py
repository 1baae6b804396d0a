"""What a policy does on the questions that did not choose it, and its calibration."""

from dataclasses import dataclass

import numpy as np

from assay.evaluation.statistics import Interval, interval
from assay.policy import calibration
from assay.policy.document import Stage
from assay.tuning.candidates import Stages
from assay.tuning.pool import CALLS, NO_VOTE, TOKENS, USD, Pool
from assay.tuning.replay import Replayer
from assay.tuning.search import THRESHOLDS, reordered

_FOLDS = 5
_BINS = (0.5, 0.7, 0.85, 0.95)


@dataclass(frozen=True, kw_only=True)
class Measured:
    """A policy's or a baseline's coverage, error and cost.

    `error` is among the answered, with its 95% `interval`. The costs are means per question.
    """

    name: str
    questions: int
    answered: int
    wrong: int
    coverage: float
    error: float | None
    interval: Interval
    accuracy: float
    calls: float
    tokens: float
    usd: float | None


@dataclass(frozen=True)
class Bin:
    """Guesses of about one `confidence`, and the share that was `right`, with its 95% interval."""

    confidence: float
    right: float
    interval: Interval
    guesses: int


@dataclass(frozen=True)
class Evidence:
    """Measures policies on a pool, leaving out its first `chosen_on` questions."""

    pool: Pool
    chosen_on: int
    priced: bool

    def of(self, stages: Stages, name: str) -> Measured:
        played = Replayer(self.pool[self.chosen_on :]).play(stages)
        wrong, spent = 1 - played.right[played.answered(stages)], played.spent.mean(0)
        questions = len(played.right)
        return Measured(
            name=name,
            questions=questions,
            answered=len(wrong),
            wrong=round(wrong.sum()),
            coverage=len(wrong) / questions,
            error=float(wrong.mean()) if len(wrong) else None,
            interval=interval(wrong.tolist(), 0, 1),
            accuracy=float(len(wrong) - wrong.sum()) / questions,
            calls=float(spent[CALLS]),
            tokens=float(spent[TOKENS]),
            usd=float(spent[USD]) if self.priced else None,
        )

    def baselines(self) -> list[Measured]:
        """One call to each model, and each named strategy."""
        calls = [Stage(models=(m,), samples=1, lead=1, answer_at=0) for m in self.pool.models]
        stages = [*calls, *(each.stage for each in self.pool.named)]
        return [self.of((each,), str(each)) for each in stages]

    def curve(self, stages: Stages) -> list[Measured]:
        """The policy with each threshold that answers other questions, strictest first."""
        *earlier, last = stages
        found = (
            self.of((*earlier, last.model_copy(update={"answer_at": at})), f"agreement {at:g}")
            for at in reversed(THRESHOLDS)
        )
        return list({each.answered: each for each in found if each.answered}.values())

    def calibration(self, stages: Stages) -> list[Bin]:
        """Cross-validated: each guess is rated by tables that were fitted without its question."""
        played, numbers = Replayer(self.pool).play(stages), np.arange(len(self.pool))
        tables = [calibrated(self.pool[numbers % _FOLDS != fold], stages) for fold in range(_FOLDS)]
        rated = [
            (calibration.look_up(table, played.agreement[at]), played.right[at])
            for at in numbers[self.chosen_on :]
            if played.agreement[at] != NO_VOTE
            and (table := tables[at % _FOLDS][played.stage[at]].confidence)
        ]
        chances, right = np.array(rated).reshape(-1, 2).T
        bins = np.digitize(chances, _BINS)
        return [
            Bin(float(chances[own].mean()), float(right[own].mean()), bounds, int(own.sum()))
            for own in (bins == each for each in np.unique(bins))
            for bounds in [interval(right[own].tolist(), 0, 1)]
        ]


def calibrated(pool: Pool, stages: Stages) -> Stages:
    """The stages with their tables of confidence. One that no question reached is played alone."""
    replayer = Replayer(reordered(pool))
    whole, weight, fitted = replayer.play(stages), len(pool) / len(replayer.pool), []
    for number, stage in enumerate(stages):
        played, own = whole, (whole.stage == number) & (whole.agreement != NO_VOTE)
        if not own.any():
            played = replayer.play([stage])
            own = played.agreement != NO_VOTE
        levels = (
            (float(level), weight * int(same.sum()), weight * float(played.right[same].sum()))
            for level in np.unique(played.agreement[own])
            for same in [own & (played.agreement == level)]
        )
        fitted.append(stage.model_copy(update={"confidence": calibration.fit(levels)}))
    return tuple(fitted)
