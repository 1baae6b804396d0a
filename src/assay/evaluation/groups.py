"""`by`: a comparison's results for each value of a column."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from assay.core.arguments import require_text
from assay.core.errors import UsageError
from assay.core.template import column_name
from assay.data.question import Question
from assay.data.row import ABSENT, column_of, look_up, shown_as
from assay.data.sources import Source
from assay.evaluation.figures import GroupPair, GroupResult, PairResult
from assay.evaluation.paired import Gap, pair_result
from assay.evaluation.statistics import ALPHA
from assay.evaluation.summary import Summary

MAX_GROUPS = 100


def groups_by(column: str, questions: Mapping[str, Question], source: Source) -> dict[str, str]:
    """Each row's value, which may be empty. The column then counts as used."""
    require_text("by", column)
    name, values, found = column_name(column), {}, False
    for key, question in questions.items():
        try:
            value = look_up(cells := _cells(question), name)
            values[key] = " ".join(shown_as(name, value).split())
        except UsageError as error:
            raise UsageError(f"{question.where}: {error}") from None
        if value is not ABSENT:
            found = True
            source.use.used.add(column_of(cells, name))
    if not found:
        known = list(source.use.headings or cells)
        near = "".join(f" Is it {each}?" for each in get_close_matches(name, known, 1))
        raise UsageError(
            f"There is no column {column!r} in {source.title} to give results by. "
            f"It has {', '.join(known[:30])}.{near}"
        )
    if (count := len(set(values.values()))) > MAX_GROUPS:
        raise UsageError(
            f"The column {column} has {count:,} different values, and results can be given for at "
            f"most {MAX_GROUPS}. Choose a column that groups the rows."
        )
    return values


def group_results(
    values: Mapping[str, str],
    summary: Summary,
    pairs: Sequence[tuple[PairResult, Sequence[Gap]]],
    margin: float,
) -> list[GroupResult]:
    """The intervals of all pairs in all groups hold together (Bonferroni)."""
    scores = summary.scores_by(values)
    alpha = ALPHA / max(len(scores) * len(pairs), 1)
    differences = defaultdict(list)
    for whole, gaps in pairs:
        grouped = defaultdict(list)
        for gap in gaps:
            grouped[values[gap.row]].append(gap)
        for value, own in grouped.items():
            pair = pair_result(whole.arm, whole.baseline, own, margin, alpha, plan_ahead=False)
            differences[value].append(
                GroupPair(**{name: getattr(pair, name) for name in GroupPair.__annotations__})
            )
    return [
        GroupResult(value=value, arms=scores[value], comparisons=differences[value])
        for value in sorted(scores, key=_place)
    ]


def _cells(question: Question) -> Mapping[str, Any]:
    """A `Question` that was made in Python has no row."""
    return question.cells or {"answer": question.answer, "type": question.kind}


def _place(value: str) -> tuple[bool, bool, int, str]:
    """Whole numbers by size, then text, and last the empty value."""
    return not value, not value.isdecimal(), len(value) * value.isdecimal(), value.casefold()
