"""A comparison as one HTML page. Every value is escaped, and the page allows no script."""

import math
from dataclasses import dataclass
from itertools import count

import jinja2

from assay.core.usage import Unit
from assay.evaluation.comparison import Comparison, QuestionResult
from assay.evaluation.table import tables

# Okabe and Ito's, which stay apart for the colour-blind. Points are numbered too.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777")
_TICKS = 5


@dataclass(frozen=True)
class Axis:
    """Round values that take in a range."""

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
    pages.tests["disputed"] = _is_disputed
    return pages.get_template("report.html").render(values)


def as_html(found: Comparison) -> str:
    bounds = [bound for each in found.comparisons for bound in each.interval]
    return render(
        __package__,
        found=found,
        tables=tables(found),
        colours={each.name: _COLOURS[at % len(_COLOURS)] for at, each in enumerate(found.arms)},
        costs=Axis.over(0, 1.05 * max(each.cost for each in found.arms)),
        scores=Axis.over(0, 1),
        differences=Axis.over(min([-found.margin, *bounds]), max([found.margin, *bounds])),
    )


def _cost(value: float, unit: Unit) -> str:
    digits = f"{value:,.8f}".rstrip("0").rstrip(".")
    return f"${digits}" if unit == "usd" else digits


def _is_disputed(question: QuestionResult) -> bool:
    return len({each.score for each in question.answers}) > 1
