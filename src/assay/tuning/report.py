"""A tuning for the terminal and as an HTML page, each with its two plots."""

from assay.reporting.page import Axis, render
from assay.reporting.table import Table, laid_out, money
from assay.tuning.evidence import Measured
from assay.tuning.figures import TuningFigures

_WIDTH = 40


def as_text(found: TuningFigures) -> str:
    """The last line is the summary."""
    blocks = [_stages(found), *map(laid_out, _tables(found)), *map(laid_out, _plots(found))]
    notes = "\n".join(f"Note: {each}" for each in found.warnings)
    return "\n\n".join(filter(None, [*blocks, notes, found.summary]))


def as_html(found: TuningFigures) -> str:
    return render(
        __package__,
        found=found,
        title=_title(found),
        tables=_tables(found),
        shares=Axis.over(0, 1),
        errors=_errors(found, [*found.curve, *found.baselines]),
    )


def _title(found: TuningFigures) -> str:
    title = "The policy" if found.certified else "The policy that came nearest"
    words = f", asks with {found.prompt}" if found.prompt else ""
    return f"{title}, of {found.searched:,} tried on {found.chosen_on:,} questions{words}"


def _stages(found: TuningFigures) -> str:
    steps = [f"  {number}. {each}" for number, each in enumerate(found.stages, 1)]
    return "\n".join([_title(found), *steps]) if steps else ""


def _tables(found: TuningFigures) -> list[Table]:
    rows = [
        [
            each.name,
            f"{each.coverage:.1%}",
            "none" if each.error is None else f"{each.error:.1%}",
            f"{each.accuracy:.1%}",
            f"{each.calls:.1f}",
            f"{each.tokens:,.0f}",
            money(each.usd),
        ]
        for each in filter(None, [found.measured, *found.baselines])
    ]
    title = f"On the other {found.questions - found.chosen_on:,} questions"
    header = ["", "answered", "wrong of those", "right of all", "calls", "tokens", "money"]
    return [Table(title, header, rows)] if rows else []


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
