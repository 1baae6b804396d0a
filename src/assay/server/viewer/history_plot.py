"""Tagged comparisons on the same data, in the order that they ran, as a plot of their scores.

A line joins two scores only if they are for the same questions and the same grading.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from assay.reporting.plot import Axis
from assay.reporting.summary import ArmScore, ReportSummary, TaggedScores
from assay.store.reports import StoredReport

MOST_SHOWN = 12
_TOP, _BOTTOM = 10, 190  # in pixels. Places across are in percent
_SPREAD = 0.5  # the share of a column over which its arms stand side by side


@dataclass(frozen=True)
class HistoryColumn:
    """One tagged result. `unlike` says why it cannot be compared with the one before it."""

    report: StoredReport
    summary: ReportSummary
    scores: TaggedScores
    unlike: str = ""


@dataclass(frozen=True)
class HistoryPoint:
    """An arm's score in the column with that index, and its interval."""

    column: int
    arm: ArmScore
    x: float
    y: float
    low: float
    high: float


@dataclass(frozen=True)
class History:
    """Some of the `total` results that belong together. `unread` others predate summaries."""

    columns: list[HistoryColumn]
    total: int
    unread: int

    @property
    def arms(self) -> list[str]:
        return list(dict.fromkeys(arm.name for it in self.columns for arm in it.scores.arms))

    @property
    def axis(self) -> Axis:
        arms = (arm for it in self.columns for arm in it.scores.arms if arm.score is not None)
        bounds = [bound for each in arms for bound in each.interval] or [0, 1]
        return Axis.over(min(*bounds, 0.9), min(max(bounds), 1 - 1e-9))

    def x(self, column: float) -> float:
        return round(100 * (column + 0.5) / len(self.columns), 2)

    def y(self, score: float) -> float:
        return self.axis.at(score, _BOTTOM, _TOP)

    def points(self, name: str) -> list[HistoryPoint]:
        names = self.arms
        step = min(_SPREAD / len(names), 0.035 * len(self.columns))
        aside = (names.index(name) - (len(names) - 1) / 2) * step
        return [
            HistoryPoint(at, arm, self.x(at + aside), *map(self.y, (arm.score, *arm.interval)))
            for at, column in enumerate(self.columns)
            for arm in column.scores.arms
            if arm.name == name and arm.score is not None
        ]

    def joined(self, points: Sequence[HistoryPoint]) -> Iterator[tuple[HistoryPoint, HistoryPoint]]:
        for before, after in pairwise(points):
            if after.column == before.column + 1 and not self.columns[after.column].unlike:
                yield before, after


def history_of(job: str, reports: Sequence[StoredReport]) -> History | None:
    """That of the job's latest tagged result, if it has one. `reports` begin with the oldest."""
    summaries = [(each, ReportSummary.of(each.summary)) for each in reports]
    tagged = [HistoryColumn(each, it, it.tagged) for each, it in summaries if it and it.tagged]
    if not (own := [each for each in tagged if each.report.job == job]):
        return None
    columns = [each for each in tagged if _is_related(each.scores, own[-1].scores)]
    place = columns.index(own[-1])
    start = max(min(place - MOST_SHOWN // 2, len(columns) - MOST_SHOWN), 0)
    shown = columns[start : start + MOST_SHOWN]
    shown[1:] = [replace(after, unlike=_unlike(before, after)) for before, after in pairwise(shown)]
    return History(shown, len(columns), sum(it is None for _, it in summaries))


def _is_related(one: TaggedScores, other: TaggedScores) -> bool:
    same_file = one.file is not None and one.file == other.file
    return one.tag == other.tag or same_file or not set(one.some_rows).isdisjoint(other.some_rows)


def _unlike(before: HistoryColumn, after: HistoryColumn) -> str:
    questions = "the questions or their gold answers changed"
    if before.summary.stopped or after.summary.stopped:
        questions = "other questions were graded"
    differences = {
        questions: before.scores.questions != after.scores.questions,
        "the grading changed": before.scores.grading != after.scores.grading,
    }
    return ", and ".join(what for what, differs in differences.items() if differs)
