"""The order in which a cheap model's answers are trusted, as checks show where it errs.

A model is often surer of one label than it should be. So besides the rank of its confidence, each
of its commonest answers gets a risk of its own.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from assay.tuning.logistic import fitted_weights, ranks_of

_ANSWERS = 20
# Before any check, in log-odds: how much safer the surest row is than the median one.
_SLOPE, _LEAST_SLOPE = 2.0, 0.2
_PENALTY, _ANSWER_PENALTY = 0.5, 1.0


@dataclass(frozen=True, slots=True)
class CheapGuess:
    """A cheap model's `answer` to a row, and how sure it is."""

    answer: str
    signal: float


class Ranking:
    """Of rows by their places among the `guesses`. The earlier of two that are alike goes first."""

    def __init__(self, guesses: Sequence[CheapGuess]) -> None:
        counts = Counter(each.answer for each in guesses).most_common(_ANSWERS)
        places = {answer: at for at, (answer, _) in enumerate(counts)}
        self._answers = np.array([places.get(each.answer, _ANSWERS) for each in guesses], np.intp)
        self._doubts = -ranks_of(np.array([each.signal for each in guesses]))

    def safest_first(self, rows: Sequence[int], differs: Mapping[int, bool]) -> list[int]:
        """`differs` has the results of the checks so far."""
        checked, rest = np.array([*differs], np.intp), np.array(sorted(rows), np.intp)
        answers = np.eye(_ANSWERS + 1)[self._answers[checked]]
        weights = fitted_weights(
            np.column_stack([self._doubts[checked], np.ones(len(checked)), answers]),
            np.array([*differs.values()], float),
            np.array([_PENALTY] * 2 + [_ANSWER_PENALTY] * (_ANSWERS + 1)),
            np.array([_SLOPE] + [0.0] * (_ANSWERS + 2)),
        )
        risks = (
            max(weights[0], _LEAST_SLOPE) * self._doubts[rest] + weights[2:][self._answers[rest]]
        )
        return [*rest[np.argsort(risks, kind="stable")].tolist()]
