"""What the random audit of a batch says of its answered rows."""

from dataclasses import dataclass

from assay.evaluation.statistics import ALPHA, interval_between
from assay.store.queues import QueueProgress


@dataclass(frozen=True)
class MeasuredError:
    """The share that is wrong, and an exact 95% interval, in which a skipped row may be either."""

    rate: float
    low: float
    high: float

    @classmethod
    def of(cls, audit: QueueProgress) -> "MeasuredError | None":
        if not audit.labelled:
            return None
        rate, most = audit.wrong / audit.labelled, audit.wrong + audit.skipped
        if audit.reached == audit.size:  # there is no sample to be unlucky with
            return cls(rate, audit.wrong / audit.size, most / audit.size)
        lows, highs = ([1.0] * it + [0.0] * (audit.reached - it) for it in (audit.wrong, most))
        return cls(rate, *interval_between(lows, highs, 0, ALPHA))
