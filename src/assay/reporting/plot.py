"""The geometry of plots: axes, and labels that keep clear of one another."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

Place = tuple[float, float]

LEFT, RIGHT, TOP, BOTTOM = 56, 410, 16, 256  # of the frame in plots.html
LABEL_RADIUS = 9
_DOT_RADIUS = 4
_TICKS = 5


@dataclass(frozen=True)
class Axis:
    """A plot's axis: round values that take in a range."""

    ticks: list[float]

    @classmethod
    def over(cls, low: float, high: float) -> "Axis":
        rough = ((high - low) or 1) / _TICKS
        power = 10 ** math.floor(math.log10(rough))
        step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough)
        first = math.floor(low / step)
        last = next(each for each in count(first + 1) if each * step >= high)
        return cls([each * step for each in range(first, last + 1)])

    def at(self, value: float, start: float, end: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(start + share * (end - start), 1)

    def x(self, value: float) -> float:
        return self.at(value, LEFT, RIGHT)

    def y(self, value: float) -> float:
        return self.at(value, BOTTOM, TOP)


def label_places(points: Sequence[Place]) -> list[Place]:
    """A place near each point for its round label, which covers no point and no other label."""
    labels: list[Place] = []

    def is_free(place: Place) -> bool:
        return all(math.dist(place, it) > 2 * LABEL_RADIUS + 2 for it in labels) and all(
            math.dist(place, it) > LABEL_RADIUS + _DOT_RADIUS + 2 for it in points
        )

    for point in points:
        labels.append(next(filter(is_free, _around(point)), point))
    return labels


def _around(point: Place) -> Iterator[Place]:
    """The nearest first. Those straight above and below would sit on its interval."""
    for radius in range(22, RIGHT, 10):
        for degrees in (20, 160, -20, -160, 50, 130, -50, -130, 0, 180, 70, 110, -70, -110):
            angle = math.radians(degrees)
            x, y = point[0] + radius * math.cos(angle), point[1] - radius * math.sin(angle)
            if LEFT + LABEL_RADIUS <= x <= RIGHT + 18 and 10 <= y <= BOTTOM - LABEL_RADIUS:
                yield round(x, 1), round(y, 1)
