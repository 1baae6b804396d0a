"""A tuning for the terminal and as an HTML page, each with its two plots."""

from dataclasses import replace
from string import ascii_lowercase, ascii_uppercase

from assay.core.usage import Usage
from assay.reporting.page import render
from assay.reporting.plot import Axis
from assay.reporting.summary import ReportSummary
from assay.reporting.table import Table, laid_out, money
from assay.tuning.evidence import Measured
from assay.tuning.figures import TuningFigures
from assay.tuning.terms import terms_of
from assay.tuning.verdict import asked_for

_WIDTH = 40


def as_text(found: TuningFigures) -> str:
    """The last line is the summary."""
    notes = (f"Note: {each}" for each in filter(None, [found.signals, *found.warnings]))
    blocks = [
        asked_for(found.goal, found.by_field),
        _listed(_title(found), [f"{at}. {it}" for at, it in enumerate(found.stages, 1)]),
        *map(laid_out, _results(found)),
        *("\n".join([laid_out(it), *_indented(_legend(found))]) for it in _frontier(found)),
        found.choice,
        *map(laid_out, _plots(found)),
        _listed("Terms", [f"{term}: {meaning}" for term, meaning in terms_of(found).items()]),
        "\n".join(notes),
        f"To use it: {found.command}" if found.certified else "",
        found.summary,
    ]
    return "\n\n".join(filter(None, blocks))


def summary_of(found: TuningFigures) -> ReportSummary:
    asked = asked_for(found.goal, found.by_field).partition(": ")[2]
    stages = [(f"Stage {at}", each) for at, each in enumerate(found.stages, 1)]
    facts = [
        ("Asked for", asked),
        ("Models", ", ".join(found.models)),
        ("Questions", f"{found.questions:,}"),
        *(stages if found.certified else ()),
        ("To use it", found.command * found.certified),
    ]
    used = found.policy.models if found.policy else ()
    return ReportSummary(
        status="certified" if found.certified else "not certified",
        conclusions=[found.summary],
        stopped=found.stopped,
        facts=[(label, text) for label, text in facts if text],
        notes=list(filter(None, [found.signals, *found.warnings])),
        tables=_results(found),
        models={found.measured.name: list(used)} if found.measured else {},
        policy=found.policy._document.id if found.policy else None,
    )


def as_html(found: TuningFigures, spent: Usage | None = None) -> str:
    """With what its start `spent`, it is for the viewer, and links to the viewer's pages."""
    summary = summary_of(found)
    # The page lists the stages under their own heading.
    facts = [each for each in summary.facts if each[1] not in found.stages]
    return render(
        __package__,
        found=found,
        spent=spent,
        summary=replace(summary, facts=facts),
        title=_title(found),
        tables=[*_results(found), *_frontier(found)],
        legend=_legend(found),
        terms=terms_of(found),
        letters=ascii_uppercase,
        shares=Axis.over(0, 1),
        errors=_errors(found, [*found.curve, *found.baselines]),
    )


def _title(found: TuningFigures) -> str:
    title = "The policy" if found.certified else "The policy that came nearest"
    tried = f", of {found.searched:,} tried on {found.chosen_on:,} questions" * bool(
        found.chosen_on
    )
    words = "verified examples" if found.examples else found.prompt
    return f"{title}{tried}{f', asks with {words}' if words else ''}"


def _listed(title: str, lines: list[str]) -> str:
    return "\n".join([title, *_indented(lines)]) if lines else ""


def _indented(lines: list[str]) -> list[str]:
    return [f"  {each}" for each in lines]


def _header(found: TuningFigures) -> list[str]:
    results = ["answered", "wrong of those", "right of all"]
    results = ["agreeing"] if found.goal.match else results
    return ["", *results, "calls", "tokens", "money"]


def _row(found: TuningFigures, name: str, each: Measured) -> list[str]:
    error = "none" if each.error is None else f"{each.error:.1%}"
    results = [f"{each.coverage:.1%}", error] * (not found.goal.match) + [f"{each.accuracy:.1%}"]
    calls = f"{each.calls:.{1 if each.calls >= 1 or not each.calls else 2}f}"
    listed = [found.measured, *found.baselines, *(it.measured for it in found.frontier)]
    usd = money(each.usd, (it.usd for it in listed if it))
    return [name, *results, calls, f"{each.tokens:,.0f}", usd]


def _results(found: TuningFigures) -> list[Table]:
    elsewhere = f" (on the {found.chosen_on:,} that chose)"
    rows = [
        _row(found, each.name + elsewhere * (each.questions != found.tested_on), each)
        for each in filter(None, [found.measured, *found.baselines])
    ]
    if found.measured and len(shares := found.measured.by_stage) > 1:
        blank = [""] * (len(rows[0]) - 1)
        rows[1:1] = [[f"  stage {at} answers {it:.1%}", *blank] for at, it in enumerate(shares, 1)]
    which = "the other" if found.chosen_on or found.trained_on else "all"
    title = f"On {which} {found.tested_on:,} questions"
    title += f", after training on {found.trained_on:,}" * bool(found.trained_on)
    return [Table(title, _header(found), rows)] if rows else []


def _names(found: TuningFigures) -> list[str]:
    """Numbers for the policies that can be taken, and letters for the others."""
    letters = iter(ascii_lowercase)
    return [str(each.number or next(letters)) for each in found.frontier]


def _frontier(found: TuningFigures) -> list[Table]:
    rows = [
        [*_row(found, name, each.measured), each.status]
        for name, each in zip(_names(found), found.frontier, strict=True)
    ]
    result = "agreement" if found.goal.match else "coverage" if found.goal.max_error else "accuracy"
    title = f"The frontier of {result} against {found.cost_unit.replace('usd', 'cost')}"
    return [Table(title, [*_header(found), ""], rows)] if rows else []


def _legend(found: TuningFigures) -> list[str]:
    return [
        f"{name}: {'. Then '.join(each.stages)}{f' ({each.wording})' * bool(each.wording)}."
        for name, each in zip(_names(found), found.frontier, strict=True)
    ]


def _errors(found: TuningFigures, points: list[Measured]) -> Axis:
    return Axis.over(0, max([found.goal.allowed or 0, *(each.interval[1] for each in points)]))


def _plots(found: TuningFigures) -> list[Table]:
    top, limit = _errors(found, found.curve).ticks[-1], found.goal.max_error
    curve = Table(
        f"Error against coverage (o measured, - its 95% interval{', | the limit' * bool(limit)})",
        ["at least", "answered", "wrong", _scale(top)],
        [
            [
                each.name,
                f"{each.coverage:.0%}",
                f"{each.error:.1%}",
                _bar(each.error or 0, each.interval, limit, top),
            ]
            for each in found.curve
        ],
    )
    calibration = Table(
        "Calibration (o right, - its 95% interval, | the confidence given)",
        ["confidence", "guesses", "right", _scale(1)],
        [
            [
                f"{each.confidence:.0%}",
                f"{each.guesses:,}",
                f"{each.right:.0%}",
                _bar(each.right, each.interval, each.confidence, 1),
            ]
            for each in found.calibration
        ],
    )
    return [each for each in (curve, calibration) if each.rows]


def _scale(top: float) -> str:
    return f"0{top:>{_WIDTH}.0%}"


def _bar(value: float, bounds: tuple[float, float], mark: float | None, top: float) -> str:
    low, high, point, line = (round(each / top * _WIDTH) for each in (*bounds, value, mark or -1))
    return "".join(
        "o" if at == point else "|" if at == line else "-" if low <= at <= high else " "
        for at in range(_WIDTH + 1)
    )
