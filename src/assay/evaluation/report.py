"""A comparison as one HTML page."""

from assay.evaluation.figures import ComparisonFigures, GradedAnswer
from assay.evaluation.gate import gate_sentence
from assay.evaluation.table import tables
from assay.reporting.page import Axis, render

# Okabe and Ito's, which stay apart for the colour-blind. Points are numbered too.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777")


def as_html(found: ComparisonFigures) -> str:
    bounds = [bound for each in found.comparisons for bound in each.interval]
    return render(
        __package__,
        found=found,
        tables=tables(found, whole=True),
        gate=gate_sentence(found.gate) if found.gate else "",
        disputed=[_is_disputed([*it.answers, *it.baseline_answers]) for it in found.questions],
        colours={each.name: _COLOURS[at % len(_COLOURS)] for at, each in enumerate(found.arms)},
        costs=Axis.over(0, 1.05 * max(each.cost for each in found.arms)),
        scores=Axis.over(0, 1),
        differences=Axis.over(min([-found.margin, *bounds]), max([found.margin, *bounds])),
    )


def _is_disputed(answers: list[GradedAnswer]) -> bool:
    return len({each.score for each in answers}) > 1 or any(each.undecided for each in answers)
