"""A cache that threads can share, and that holds a bounded weight."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

V = TypeVar("V")


class RecentValues(Generic[V]):
    """The values that were last asked for, up to a total `weight` of `most`, or else the latest."""

    def __init__(self, most: int, weight: Callable[[V], int] = lambda _: 1) -> None:
        self._most, self._weight, self._total = most, weight, 0
        self._values: OrderedDict[Hashable, V] = OrderedDict()
        self._reading, self._making = threading.Lock(), threading.Lock()

    def get(self, key: Hashable, make: Callable[[], V]) -> V:
        """One value is made at a time, so that callers who ask together wait for the first."""
        if (value := self._known(key)) is not None:
            return value
        with self._making:
            if (value := self._known(key)) is None:
                self._keep(key, value := make())
            return value

    def _known(self, key: Hashable) -> V | None:
        with self._reading:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def _keep(self, key: Hashable, value: V) -> None:
        with self._reading:
            self._values[key] = value
            self._total += self._weight(value)
            while self._total > self._most and len(self._values) > 1:
                self._total -= self._weight(self._values.popitem(last=False)[1])
