"""What a policy does on the questions that did not choose it, and its calibration."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from assay.evaluation.statistics import Interval, interval
from assay.policy import calibration
from assay.tuning.candidates import Stages
from assay.tuning.lineup import reordered, thresholds_for
from assay.tuning.pool import CALLS, NO_VOTE, TOKENS, USD, Pool
from assay.tuning.replay import Replayer
from assay.tuning.thresholds import evenly

_FOLDS, _CURVE_STEPS, _LEVELS = 5, 10, 20
SIGNAL_NAMES = {"agreement": "agreement", "probability": "probability", "classifier": "margin"}
_BINS = (0.5, 0.7, 0.85, 0.95)


@dataclass(frozen=True, kw_only=True)
class Measured:
    """A policy's or a baseline's coverage, error and cost.

    `error` is among the answered, with its 95% `interval`. The costs are means per question.
    `by_stage` has the share of the questions that each stage answered. With a matched model, an
    answer counts as wrong if it differs from that model's.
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
    by_stage: list[float]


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

    @cached_property
    def _replayer(self) -> Replayer:
        return Replayer(self.pool[self.chosen_on :])

    def of(self, stages: Stages, name: str) -> Measured:
        played = self._replayer.play(stages)
        answered = played.answered(stages)
        wrong, spent = 1 - played.right[answered], played.spent.mean(0)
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
            by_stage=(np.bincount(played.stage, answered, len(stages)) / questions).tolist(),
        )

    def baselines(self) -> list[Measured]:
        """One call to each model, and each named stage.

        One that the test had no need of is measured on the questions that chose.
        """
        pool, first = self.pool, Evidence(self.pool[: self.chosen_on], 0, self.priced)
        return [
            self.of((stage,), str(stage))
            if pool.drawn is None or pool.drawn[:, at].all()
            else first.of((stage,), str(stage))
            for at, stage in enumerate(pool.first_stages)
        ]

    def curve(self, stages: Stages) -> list[Measured]:
        """The policy with each threshold that answers other questions, strictest first."""
        *earlier, last = stages
        others = thresholds_for(stages, self._replayer.play(stages), _CURVE_STEPS)
        found = (
            self.of((*earlier, last.at(at)), f"{SIGNAL_NAMES[last.signal]} {at:.15g}")
            for at in sorted({*others, last.answer_at}, reverse=True)
        )
        return list({each.answered: each for each in found if each.answered}.values())

    def calibration(self, stages: Stages) -> list[Bin]:
        """Cross-validated: each guess is rated by tables that were fitted without its question."""
        played, numbers = Replayer(self.pool).play(stages), np.arange(len(self.pool))
        tables = [calibrated(self.pool[numbers % _FOLDS != fold], stages) for fold in range(_FOLDS)]
        rated = [
            (chance, played.right[at])
            for at in numbers[self.chosen_on :]
            if played.agreement[at] != NO_VOTE
            and (chance := tables[at % _FOLDS][played.stage[at]].chance_at(played.agreement[at]))
            is not None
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
        signals, right = played.agreement[own], played.right[own]
        if is_fine := stage.signal != "agreement":
            starts = np.array([0, *evenly(signals, _LEVELS)[::-1]])
            signals = starts[np.searchsorted(starts, signals, "right") - 1]
        levels = (
            (float(level), weight * int(same.sum()), weight * float(right[same].sum()))
            for level in np.unique(signals)
            for same in [signals == level]
        )
        fitted.append(stage.model_copy(update={"confidence": calibration.fit(levels, is_fine)}))
    return tuple(fitted)
