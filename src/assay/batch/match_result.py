"""What a matched batch promises, and what the cheap model saved."""

from dataclasses import dataclass

from assay.core.describe import count
from assay.tuning.verdict import percent

_LITTLE = 2.2  # times the allowance. Guessing between two labels keeps up to twice the allowance


@dataclass(frozen=True, kw_only=True)
class MatchResult:
    """Of the `rows`, `kept` have the cheap answer, and the dear model `failed` on some others.

    Only a file that `is_whole` has a promise. The pilot `gave_up` if the cheap model was not worth
    asking. `cost_ratio` is the cost of its answer over the dear model's.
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
    by_agreement: bool
    cost_ratio: float

    @property
    def promise(self) -> str | None:
        if not self.is_whole:
            return None
        unanswered = f" That counts the {count(self.failed, 'row')} that it has no answer for."
        return (
            f"At least {percent(self.min_agreement)} of these {count(self.rows, 'row')} agree with "
            f"{self.dear}, with {percent(self.confidence_level)} confidence; it was asked about "
            f"{self.rows - self.kept:,} of them.{unanswered * bool(self.failed)}"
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
            found.append(f"{self.cheap} is no help here: it {why}, so {self.dear} answered all.")
        elif spared <= self.cost_ratio:
            found.append(f"{self.cheap} was no help here: it saved no more than it cost.")
        elif spared <= min(_LITTLE * allowed, 0.5):
            found.append(
                f"{self.cheap} is little or no help here: it answered {spared:.0%} of the rows, "
                f"mostly because {percent(allowed)} may differ."
            )
        return found
