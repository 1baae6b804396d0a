"""What a matched batch promises, and what the cheap model saved."""

import math
from dataclasses import dataclass

from assay.batch.audit import allowance
from assay.core.describe import count
from assay.tuning.verdict import percent

_LITTLE = 2.2  # times the allowance. Guessing between two labels keeps up to twice the allowance


@dataclass(frozen=True, kw_only=True)
class MatchResult:
    """Of the `rows`, `kept` have the cheap answer, and the dear model `failed` on some others.

    Only a file that `is_whole` has a promise. The pilot `gave_up` if the cheap model was not worth
    asking, or never `has_answered`. `cost_ratio` is the cost of its answer over the dear model's.
    """

    cheap: str
    dear: str
    min_agreement: float
    confidence_level: float
    rows: int
    kept: int
    failed: int
    is_whole: bool
    gave_up: bool
    has_answered: bool
    by_agreement: bool
    cost_ratio: float

    @property
    def promise(self) -> str | None:
        if not self.is_whole:
            return None
        share, answers = self.min_agreement, self.rows - self.failed
        if self.failed:  # the allowance was for all the rows
            differing = min(allowance(1 - share, self.rows), self.kept)
            share = min(share, math.floor(1000 - 1000 * differing / max(answers, 1)) / 1000)
        unanswered = f", and had no answer for {self.failed:,}" * bool(self.failed)
        return (
            f"At least {percent(share)} of the {count(answers, 'answer')} agree with {self.dear}, "
            f"with {percent(self.confidence_level)} confidence; it was asked about "
            f"{self.rows - self.kept:,} of {count(self.rows, 'row')}{unanswered}."
        )

    @property
    def notes(self) -> list[str]:
        if not self.is_whole:
            return ["Nothing is promised until every row is done. Run it again to go on."]
        spared, allowed = self.kept / self.rows, 1 - self.min_agreement
        found = [
            f"No log-probabilities of the answers came from {self.cheap}, so its confidence is "
            "whether two samples agree."
        ] * self.by_agreement
        if self.gave_up:
            why = "costs no less" if self.cost_ratio >= 1 else "agrees too seldom for its cost"
            why = why if self.has_answered else "gave no answer that could be read"
            found.append(f"{self.cheap} is no help here: it {why}, so {self.dear} answered all.")
        elif spared <= self.cost_ratio:
            found.append(f"{self.cheap} was no help here: it saved no more than it cost.")
        elif spared <= min(_LITTLE * allowed, 0.5):
            found.append(
                f"{self.cheap} is little or no help here: it answered {spared:.0%} of the rows, "
                f"mostly because {percent(allowed)} may differ."
            )
        return found
