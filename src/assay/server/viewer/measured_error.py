"""What the random audit of a batch says of its answered rows."""

from dataclasses import dataclass

from assay.evaluation.statistics import ALPHA, interval_between
from assay.store.queues import QueueProgress


@dataclass(frozen=True)
class MeasuredError:
    """Of `judged` rows, `wrong` were. The batch's share lies from `low` to `high`.

    That is an exact 95% interval, unless every row has had its turn and it `is_certain`. A row that
    was passed over may be right or wrong, and while there is one, no single `rate` is given.
    """

    judged: int
    wrong: int
    rate: float | None
    low: float
    high: float
    is_certain: bool

    @classmethod
    def of(cls, audit: QueueProgress) -> "MeasuredError | None":
        """A row that has left the batch stays in the sample: wrong ones get edited out."""
        if not audit.labelled:
            return None
        gone = () if (is_certain := audit.reached == audit.size) else audit.gone
        judged, wrong = audit.labelled + len(gone), audit.wrong + gone.count(False)
        size, most = judged + audit.passed_over, wrong + audit.passed_over
        low, high = wrong / size, most / size
        if not is_certain:
            lows, highs = ([1.0] * each + [0.0] * (size - each) for each in (wrong, most))
            low, high = interval_between(lows, highs, 0, ALPHA)
        return cls(
            judged, wrong, None if audit.passed_over else wrong / size, low, high, is_certain
        )
