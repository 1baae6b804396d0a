"""What the judge chose on each question, and whether its scores agree with its choices.

The judge scores each answer alone, and also chooses between two. Verdicts rest on its choices.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from assay.evaluation.figures import (
    ComparisonFigures,
    GroupPair,
    GroupResult,
    JudgedPair,
    OrderVerdict,
    PairOutcome,
    PairResult,
)
from assay.evaluation.paired import Gap
from assay.verifiers import Preference

_SLACK = 1e-9
_RESULTS: dict[str, PairOutcome] = {"first": "won", "second": "lost", "tie": "tied"}


def preferences_by_row(
    pairs: Iterable[tuple[PairResult, list[Gap]]],
) -> dict[str, list[JudgedPair]]:
    """From the gaps that the verdicts were worked out from, so that the two cannot differ."""
    rows = defaultdict(list)
    for pair, gaps in pairs:
        repeats = Counter[str]()
        for gap in gaps:
            rows[gap.row].append(_judged(pair, repeats[gap.row], gap.preference))
            repeats[gap.row] += 1
    return dict(rows)


def _judged(pair: PairResult, repeat: int, preference: Preference | None) -> JudgedPair:
    sides = pair.arm, pair.baseline
    if preference is None:
        return JudgedPair(
            arm=sides[0], baseline=sides[1], repeat=repeat, result="failed", orders=[]
        )
    orders = [
        OrderVerdict(first=a, winner={"A": a, "B": b}.get(letter), reason=reason)
        for (a, b), (letter, reason) in zip((sides, sides[::-1]), preference._orders, strict=False)
    ]
    result = "flipped" if preference.flipped else _RESULTS[preference.winner]
    return JudgedPair(arm=sides[0], baseline=sides[1], repeat=repeat, result=result, orders=orders)


def shows_scores(found: ComparisonFigures) -> bool:
    """Not if the judge's scores would contradict a verdict."""
    return not any(_contradicted(found))


def shows_group_scores(found: ComparisonFigures) -> bool:
    in_groups = (it for each in found.groups for it in _contradicted_in(each, found))
    return shows_scores(found) and not any(in_groups)


def withheld_scores(found: ComparisonFigures) -> Iterator[str]:
    """The note that says which scores are not shown, and why."""
    if shows_group_scores(found):
        return
    where, which = "in some groups", "the scores by group"
    if pair := next(_contradicted(found), None):
        where, which = f"on {pair.arm} against {pair.baseline}", "the scores"
    yield (
        f"The judge's scores for single answers disagree with its choices between two, {where}. "
        f"Verdicts rest on its choices, so {which} are only in the JSON."
    )


def _contradicted(found: ComparisonFigures) -> Iterator[PairResult]:
    if found.grader != "judge":
        return
    scores = {each.name: each.score for each in found.arms}
    stored = found.baseline.arms if found.baseline else []
    gains = {each.arm: each.score - each.baseline_score for each in stored}
    for pair in found.comparisons:
        lead = gains[pair.arm] if pair.earlier else scores[pair.arm] - scores[pair.baseline]
        if any(_disagrees(pair, each, found.margin) for each in (lead, pair.net / 10)):
            yield pair


def _contradicted_in(group: GroupResult, found: ComparisonFigures) -> Iterator[GroupPair]:
    scores = {each.name: each.score for each in group.arms}
    for pair in group.comparisons if found.grader == "judge" else ():
        lead = scores[pair.arm] - scores[pair.baseline] if pair.baseline in scores else None
        if lead is not None and _disagrees(pair, lead, found.margin):
            yield pair


def _disagrees(pair: PairResult | GroupPair, lead: float, margin: float) -> bool:
    """`lead` is the arm's score less its baseline's."""
    if pair.verdict == "equivalent":
        return abs(lead) > margin + _SLACK
    return lead * pair.difference < (-_SLACK if pair.verdict == "undecided" else _SLACK)
