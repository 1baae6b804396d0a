"""A comparison as one HTML page, and as the summary for its job's page."""

from assay.core.describe import decimal, one_line
from assay.core.usage import Unit, Usage
from assay.evaluation.costs import has_a_cost
from assay.evaluation.figures import ComparisonFigures
from assay.evaluation.gate import gate_sentence
from assay.evaluation.preferences import shows_scores
from assay.evaluation.side_by_side import listed_arms, listed_questions
from assay.evaluation.table import arms_table, pair_tables, tables
from assay.reporting.page import render
from assay.reporting.plot import Axis
from assay.reporting.summary import ReportSummary, TaggedScores

_AXIS_ROOM = 44  # characters. If the labels need more, only every other tick has one


def as_html(found: ComparisonFigures, spent: Usage | None = None) -> str:
    """With what its start `spent`, it is for the viewer, and links to the viewer's pages."""
    bounds = [bound for each in found.comparisons for bound in each.interval]
    plotted = [each for each in found.arms if each.n and has_a_cost(each)]
    costs = Axis.over(0, 1.05 * max((each.cost for each in plotted), default=0))
    arms = listed_arms(found)
    return render(
        __package__,
        found=found,
        spent=spent,
        summary=summary_of(found),
        tables=tables(found, whole=True),
        arms=arms,
        questions=list(listed_questions(found, arms)),
        by_choice=found.grader == "judge" and bool(found.comparisons),
        shows_scores=shows_scores(found),
        plotted=plotted,
        costs=costs,
        cost_labels=_cost_labels(costs, found.cost_unit),
        scores=Axis.over(0, 1),
        differences=Axis.over(min([-found.margin, *bounds]), max([found.margin, *bounds])),
    )


def summary_of(found: ComparisonFigures, tagged: TaggedScores | None = None) -> ReportSummary:
    gate = gate_sentence(found.gate) if found.gate else ""
    role = "grades" if found.grader == "judge" else "decides only what the grader cannot"
    facts = {
        "Grader": found.grader * (found.grader != "judge" or not found.judge),
        "Judge": found.judge and f"{found.judge}, which {role}",
        "Baseline": found.baseline and one_line(found.baseline.source),
        "Tag": found.tag,
    }
    return ReportSummary(
        status=f"gate {found.gate.status}" if found.gate else "",
        conclusions=list(filter(None, [gate, found.advice * (found.advice not in gate)])),
        stopped=found.stopped,
        facts=[(label, text) for label, text in facts.items() if text],
        notes=found.warnings,
        tables=[arms_table(found), *pair_tables(found)],
        models={each.name: each.models for each in found.arms},
        tagged=tagged,
    )


def _cost_labels(axis: Axis, unit: Unit) -> list[str]:
    labels = [f"${decimal(it, 3, 2)}" if unit == "usd" else f"{it:,.10g}" for it in axis.ticks]
    is_crowded = (max(map(len, labels)) + 1) * (len(labels) - 1) > _AXIS_ROOM
    return ["" if is_crowded and at % 2 else each for at, each in enumerate(labels)]
