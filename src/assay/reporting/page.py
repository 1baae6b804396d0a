"""A report as one HTML page. Every value is escaped, and the page allows no script."""

import math
from dataclasses import dataclass
from itertools import count

import jinja2

from assay.core.usage import Unit

_TICKS = 5


@dataclass(frozen=True)
class Axis:
    """A plot's axis: round values that take in a range."""

    ticks: list[float]

    @classmethod
    def over(cls, low: float, high: float) -> "Axis":
        rough = ((high - low) or 1) / _TICKS
        power = 10 ** math.floor(math.log10(rough))
        step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough)
        first = math.floor(low / step)
        last = next(each for each in count(first + 1) if each * step >= high)
        return cls([each * step for each in range(first, last + 1)])

    def at(self, value: float, start: float, end: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(start + share * (end - start), 1)


def render(package: str, **values: object) -> str:
    """That package's report.html, which can extend this one's page.html."""
    loaders = [jinja2.PackageLoader(each, "") for each in (package, __package__)]
    pages = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["cost"] = _cost
    return pages.get_template("report.html").render(values)


def _cost(value: float, unit: Unit) -> str:
    digits = f"{value:,.8f}".rstrip("0").rstrip(".")
    return f"${digits}" if unit == "usd" else digits
