"""Graded samples as arrays, on which any policy can be replayed for nothing."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assay.policy.document import Stage

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

NO_VOTE = -1
# The last axis of `spent`. WEIGHED is tokens, with those of a matched model counting for more.
CALLS, TOKENS, USD, WEIGHED = range(4)

Counted = tuple[float, float, int]  # a vote's signal, how right it is, and the samples drawn


@dataclass(frozen=True)
class Named:
    """The results of a stage that is no vote of the pool's models, by question.

    That is a named strategy, the classifier or a matched model. An `agreement` of NO_VOTE is no
    answer.
    """

    stage: Stage
    agreement: Floats
    right: Floats
    spent: Floats


@dataclass(frozen=True)
class Pool:
    """Graded samples, by question, model and sample. Those that agree share a number in `groups`.

    The questions are in an order that has nothing to do with their answers. Costs are compared in
    the `unit`. A question that has one of the `recounts` is counted by that, from its samples'
    `places` among its distinct answers. `chances` are the samples' probabilities, or 0 for want of
    one, and they can weigh votes unless the answers are `records`. `drawn` says how many samples
    each model gave, and then whether each of the `named` ran. Without it, all did.
    """

    models: tuple[str, ...]
    groups: NDArray[np.int64]
    right: Floats
    spent: Floats
    unit: int = TOKENS
    named: tuple[Named, ...] = ()
    places: NDArray[np.int64] | None = None
    recounts: NDArray[np.object_] | None = None
    chances: Floats | None = None
    records: bool = False
    drawn: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def samples(self) -> int:
        return int(self.groups.shape[2])

    @property
    def is_whole(self) -> bool:
        return self.drawn is None or bool((self.drawn[:, : len(self.models)] == self.samples).all())

    @property
    def rated(self) -> list[str]:
        """The models that give probabilities."""
        if self.chances is None:
            return []
        given, voted = (self.chances > 0).sum((0, 2)), (self.groups != NO_VOTE).sum((0, 2))
        return [name for name, has in zip(self.models, 2 * given > voted, strict=True) if has]

    @property
    def classifier(self) -> Stage | None:
        return next((each.stage for each in self.named if each.stage.is_classifier), None)

    @property
    def matched(self) -> Stage | None:
        return next((each.stage for each in self.named if each.stage.samples), None)

    @property
    def first_stages(self) -> list[Stage]:
        """One call to each model, and then the `named`, as in `drawn`."""
        return [*map(Stage.one_call, self.models), *(each.stage for each in self.named)]

    def __getitem__(self, rows: Any) -> Self:
        named = tuple(
            Named(each.stage, each.agreement[rows], each.right[rows], each.spent[rows])
            for each in self.named
        )
        names = [*self._by_sample, *self._present("recounts", "drawn")]
        return replace(self, named=named, **{name: getattr(self, name)[rows] for name in names})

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
        return self._present("groups", "right", "spent", "places", "chances")

    def _present(self, *names: str) -> list[str]:
        return [each for each in names if getattr(self, each) is not None]
