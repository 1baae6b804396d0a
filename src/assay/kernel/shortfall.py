"""Say why a request does not fit the budget, and what budget would do."""

from decimal import ROUND_CEILING, Context
from typing import NamedTuple

from assay.core.usage import Charge, Unit


class Shortfall(NamedTuple):
    """A request that could take `worst` of a budget of `total`. A cap of `cut_at` was too small."""

    unit: Unit
    total: float
    spent: Charge
    worst: Charge
    cut_at: int

    def message(self, prompt: Charge | None = None, likely: Charge | None = None) -> str:
        """If the prompt's tokens are unknown, `prompt` is its bound and `likely` an estimate."""
        unit, spent = self.unit, self.spent.amount(self.unit)
        used_up = unit == "calls" or spent >= self.total / 2
        said = f"The budget of {self._amount(self.total, 6)} "
        said += "has run out: " if used_up else "is too small for the next request: "
        said += f"{self._amount(spent, 4)} is spent" if unit == "usd" else f"{spent:,.0f} spent"
        if lost := self.spent.usage.lost_calls:
            said += f", counting lost requests ({lost}) at their worst"
        if unit == "calls":
            return f"{said}. A resume needs a larger one."
        if self.cut_at:
            said += f", and a reply was cut short at the {self.cut_at:,} tokens that it allowed"
        worst = self.worst.amount(unit)
        said += f". The request could take {self._amount(worst)}"
        if prompt and likely:
            said += (
                f". Its prompt probably takes about {self._amount(likely.amount(unit))}, but the "
                f"provider gave no count, so {self._amount(prompt.amount(unit))} must be set aside"
            )
        enough = Context(2, ROUND_CEILING).create_decimal(str(spent + worst))
        return f"{said}. A budget of {self._amount(float(enough))} would cover this request."

    def _amount(self, amount: float, digits: int = 2) -> str:
        if self.unit == "usd":
            return f"${Context(digits).create_decimal(str(amount)).normalize():,f}"
        return f"{amount:,.0f} {self.unit.removesuffix('s' if amount == 1 else '')}"
