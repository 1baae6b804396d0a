"""The tables of a comparison by label and by group. The terminal gets only the worst labels."""

from collections.abc import Iterator

from assay.core.describe import one_line
from assay.evaluation.figures import ClassResults, ComparisonFigures, GroupPair, LabelResult
from assay.evaluation.preferences import shows_group_scores
from assay.evaluation.statistics import Interval
from assay.reporting.table import Table

LABELS_SHOWN = 10
CONFUSIONS_SHOWN = 5
_WIDTH = 40


def class_tables(found: ComparisonFigures, whole: bool) -> Iterator[Table]:
    """Unless `whole`, the automatic arms are only in the first."""
    arms = [(each, each.classes) for each in found.arms if each.classes]
    if not arms:
        return
    majority = arms[0][1].majority
    yield Table(
        f'As a classifier; always answering "{one_line(majority.label, _WIDTH)}" scores '
        f"{majority.accuracy:.1%}",
        ["arm", "accuracy", "macro F1", "kappa", "no label", "over the majority", "interval"],
        [
            [
                arm.name,
                f"{classes.accuracy:.1%}",
                f"{classes.macro_f1:.3f}",
                "none" if classes.kappa is None else f"{classes.kappa:z.3f}",
                _amount(classes.no_label),
                f"{100 * classes.majority.difference:+z.1f}",
                points(classes.majority.interval),
            ]
            for arm, classes in arms
        ],
    )
    for arm, classes in arms:
        if whole or arm.role == "given":
            yield _labels(arm.name, classes, whole)
            yield _confusions(arm.name, classes, whole)


def group_tables(found: ComparisonFigures) -> Iterator[Table]:
    by = one_line(found.by or "", _WIDTH)
    values = [one_line(each.value, 60) if each.value else "(empty)" for each in found.groups]
    scored = shows_group_scores(found)
    yield Table(
        f"Scores by {by}",
        [by, "arm", "n", "score", "95% interval"],
        [
            [
                value,
                arm.name,
                f"{arm.n:,}",
                f"{arm.score:.1%}" if arm.n else "none",
                "{:.1f} to {:.1f}".format(*(100 * each for each in arm.interval)),
            ]
            for value, group in zip(values, found.groups, strict=True)
            for arm in (group.arms if scored else ())
        ],
    )
    yield Table(
        f"Differences by {by}, in points; the intervals of all groups hold together at 95%",
        [by, "pair", "n", "difference", "interval", "verdict", "W-L-T"],
        [
            [value, *_pair(pair)]
            for value, group in zip(values, found.groups, strict=True)
            for pair in group.comparisons
        ],
    )


def points(interval: Interval) -> str:
    return f"{100 * interval[0]:+.1f} to {100 * interval[1]:+.1f}"


def _labels(arm: str, classes: ClassResults, whole: bool) -> Table:
    shown, title = classes.labels, f"Labels of {arm}"
    if not whole and len(shown) > LABELS_SHOWN:
        seen = [each for each in shown if each.support or each.predicted]
        shown = sorted(seen, key=lambda each: (each.f1, -each.support))[:LABELS_SHOWN]
        title += f": the {len(shown)} of {len(classes.labels):,} with the lowest F1"
        title += " (--report and --json have all)"
    rows = [[_name(each.label, whole), *_figures(each)] for each in shown]
    return Table(title, ["label", "precision", "recall", "F1", "support"], rows)


def _figures(label: LabelResult) -> list[str]:
    return [
        f"{label.precision:.1%}",
        f"{label.recall:.1%}",
        f"{label.f1:.3f}",
        _amount(label.support),
    ]


def _confusions(arm: str, classes: ClassResults, whole: bool) -> Table:
    shown = classes.confusions[: None if whole else CONFUSIONS_SHOWN]
    return Table(
        f"Commonest confusions of {arm}",
        ["gold", "answered", "questions"],
        [
            [_name(it.gold, whole), _name(it.predicted or "(no label)", whole), _amount(it.count)]
            for it in shown
        ],
    )


def _pair(pair: GroupPair) -> list[str]:
    return [
        f"{pair.arm} vs {pair.baseline}",
        f"{pair.n:,}",
        f"{100 * pair.difference:+.1f}",
        points(pair.interval),
        pair.verdict,
        f"{pair.wins}-{pair.losses}-{pair.ties}",
    ]


def _name(label: str, whole: bool) -> str:
    return one_line(label, None if whole else 60)


def _amount(weight: float) -> str:
    return f"{weight:,.2f}".rstrip("0").rstrip(".")
