"""From a stage's agreement to the chance that its answer is right."""

from collections.abc import Iterable, Sequence

Table = tuple[tuple[float, float], ...]


def fit(levels: Iterable[tuple[float, float, float]], exact: bool = False) -> Table:
    """Isotonic regression, on `(agreement, answers, right answers)`.

    Each step starts from half a right and half a wrong answer, so none claims certainty. Unless
    they are `exact`, the agreements are rounded down.
    """

    def chance(step: tuple[float, float, float]) -> float:
        return round((step[2] + 0.5) / (step[1] + 1), 3)

    steps: list[tuple[float, float, float]] = []
    for step in sorted(levels):
        while steps and chance(steps[-1]) >= chance(step):
            start, answers, right = steps.pop()
            step = start, answers + step[1], right + step[2]
        steps.append(step)
    starts = (step[0] if exact else int(1000 * step[0]) / 1000 for step in steps)
    return tuple((at, min(chance(step), 0.999)) for at, step in zip(starts, steps, strict=True))


def look_up(table: Sequence[tuple[float, float]], agreement: float) -> float:
    return max((each for each in table if each[0] <= agreement), default=table[0])[1]
