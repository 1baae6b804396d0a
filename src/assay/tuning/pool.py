"""Graded samples as arrays, on which any policy can be replayed for nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assay.policy.document import Stage

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

NO_VOTE = -1
CALLS, TOKENS, USD = range(3)  # the last axis of `spent`

Counted = tuple[float, float, int]  # a vote's agreement, how right it is, and the samples drawn
Recounter = Callable[[tuple[int, ...], int], Counted]  # from the samples' `places`, and a lead


@dataclass(frozen=True)
class Named:
    """A named strategy's results, by question. An `agreement` of NO_VOTE is no answer."""

    stage: Stage
    agreement: Floats
    right: Floats
    spent: Floats


@dataclass(frozen=True)
class Pool:
    """Graded samples, by question, model and sample. Those that agree share a number in `groups`.

    The questions are in an order that has nothing to do with their answers. `unit` is TOKENS or
    USD, whichever costs are compared in. A question that has one of the `recounts` is counted by
    that, from its samples' `places` among its distinct answers.
    """

    models: tuple[str, ...]
    groups: NDArray[np.int64]
    right: Floats
    spent: Floats
    unit: int = TOKENS
    named: tuple[Named, ...] = ()
    places: NDArray[np.int64] | None = None
    recounts: NDArray[np.object_] | None = None

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def samples(self) -> int:
        return int(self.groups.shape[2])

    def __getitem__(self, rows: Any) -> Self:
        named = tuple(
            Named(each.stage, each.agreement[rows], each.right[rows], each.spent[rows])
            for each in self.named
        )
        arrays = {name: getattr(self, name)[rows] for name in self._by_sample}
        recounts = None if self.recounts is None else self.recounts[rows]
        return replace(self, named=named, recounts=recounts, **arrays)

    def reordered(self, times: int) -> Self:
        """The questions `times` over, each time starting from another of their samples."""
        repeated = self[np.tile(np.arange(len(self)), times)]
        starts = [turn * self.samples // times for turn in range(times)]
        arrays: dict[str, Any] = {
            name: np.concatenate([np.roll(getattr(self, name), -start, 2) for start in starts])
            for name in self._by_sample
        }
        return replace(repeated, **arrays)

    @property
    def _by_sample(self) -> list[str]:
        return ["groups", "right", "spent"] + ["places"] * (self.places is not None)
