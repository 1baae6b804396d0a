"""A classifier's figures: precision, recall and F1 by label, confusions, kappa and the majority.

They follow scikit-learn, with `zero_division=0` and one more predicted value for "no label".
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from assay.evaluation.figures import ClassResults, Confusion, LabelResult, Majority
from assay.evaluation.paired import by_question, mean
from assay.evaluation.statistics import interval


@dataclass(frozen=True)
class Prediction:
    """The `label` that one answer gave, if any. Those for one `question` share a weight of 1."""

    question: Hashable
    accepted: tuple[str, ...]
    label: str | None

    @property
    def gold(self) -> str:
        """Of several accepted labels, the one that was given, or else the first."""
        return self.label if self.label and self.label in self.accepted else self.accepted[0]


def class_results(
    labels: Sequence[str], predictions: Sequence[Prediction], alpha: float
) -> ClassResults:
    """A label that is neither a gold nor given is listed, and is not in the macro F1."""
    times = Counter(each.question for each in predictions)
    cells: dict[tuple[str, str | None], float] = defaultdict(float)
    accepting = dict.fromkeys(labels, 0.0)
    for each in predictions:
        cells[each.gold, each.label] += (weight := 1 / times[each.question])
        for label in each.accepted:
            accepting[label] += weight
    support, given = dict.fromkeys(labels, 0.0), dict.fromkeys([*labels, None], 0.0)
    for (gold, said), weight in cells.items():
        support[gold] += weight
        given[said] += weight
    results = [_result(it, cells.get((it, it), 0), support[it], given[it]) for it in labels]
    agreed = sum(cells.get((each, each), 0) for each in labels) / len(times)
    by_chance = sum(support[each] * given[each] for each in labels) / len(times) ** 2
    confusions = [Confusion(*key, _tidy(it)) for key, it in cells.items() if key[0] != key[1]]
    commonest = max(labels, key=lambda each: _tidy(accepting[each]))
    gains = by_question(
        (each.question, (each.label in each.accepted) - (commonest in each.accepted))
        for each in predictions
    )
    bounds = interval(gains, -1, 1, alpha)
    return ClassResults(
        accuracy=agreed,
        macro_f1=mean([each.f1 for each in results if each.support or each.predicted]),
        kappa=(agreed - by_chance) / (1 - by_chance) if by_chance < 1 - 1e-9 else None,
        no_label=_tidy(given[None]),
        majority=Majority(
            label=commonest,
            accuracy=accepting[commonest] / len(times),
            difference=mean(gains),
            interval=bounds,
            beaten=bounds[0] > 0,
        ),
        labels=results,
        confusions=sorted(confusions, key=lambda it: (-it.count, it.gold, it.predicted or "")),
    )


def _result(label: str, right: float, support: float, given: float) -> LabelResult:
    return LabelResult(
        label=label,
        precision=right / given if given else 0.0,
        recall=right / support if support else 0.0,
        f1=2 * right / (support + given) if right else 0.0,
        support=_tidy(support),
        predicted=_tidy(given),
    )


def _tidy(weight: float) -> float:
    """A count, which is whole unless repeats of a question differ."""
    rounded = round(weight, 6)
    return int(rounded) if rounded == int(rounded) else rounded
