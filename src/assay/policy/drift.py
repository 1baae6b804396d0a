"""Whether labelled answers show that a promised error rate no longer holds.

It bets that, from some label on, the rate is higher. While the promise holds, the stake is a
non-negative supermartingale. So however often it is looked at, it ever reaches 1 / FALSE_ALARMS
with at most that probability (Ville's inequality).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

FALSE_ALARMS = 0.05
_TIMES_THE_ODDS = (2, 4, 16)


@dataclass(frozen=True)
class Drift:
    """Of `labelled` answers that the promise covers, `wrong` were. `allowed` is its limit."""

    labelled: int
    wrong: int
    allowed: float
    detected: bool

    @classmethod
    def of(cls, wrong: Sequence[bool], allowed: float) -> "Drift":
        """`wrong` is in the order of labelling."""
        stakes, detected = [0.0] * len(_TIMES_THE_ODDS), False
        for number, failed in enumerate(wrong, 1):
            held_back = (number + 1) ** -0.5  # for changes that start later
            stakes = [
                (stake + number**-0.5 - held_back) * odds**failed / (1 + allowed * (odds - 1))
                for stake, odds in zip(stakes, _TIMES_THE_ODDS, strict=True)
            ]
            if detected := fmean(stakes) + held_back >= 1 / FALSE_ALARMS:
                break
        return cls(len(wrong), sum(wrong), allowed, detected)

    def __str__(self) -> str:
        found = f"{self.wrong:,} of its {self.labelled:,} labelled answers"
        found += f" {'is' if self.wrong == 1 else 'are'} wrong"
        allowed = f"{100 * self.allowed:.3g}%"
        if not self.detected:
            return f"The policy shows no drift so far: {found}, and it allows {allowed}."
        return (
            f"The policy has drifted: {found}, with more at some point than the promised {allowed} "
            "can explain. Unless wrong answers were picked out for labelling, tune again with "
            "--fresh, on recent questions."
        )
