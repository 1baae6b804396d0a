"""Which rows of a matched batch keep the cheap model's answer: a pilot, and then an audit."""

import asyncio
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from assay.batch import pilot
from assay.batch.audit import Audit, Walk, allowance
from assay.batch.ranking import CheapGuess, Ranking
from assay.core.digest import digest_of
from assay.tuning.goal import Goal

_AT_A_TIME = 4  # rows that the pilot checks
_STRETCHES = 25  # the rows are put in order again after each such share of them


class TwoModels(Protocol):
    """A cheap and a dear model, which are asked about rows by their keys."""

    async def guesses(self, keys: Sequence[str]) -> list[CheapGuess | None]:
        """None where the cheap model has no answer."""

    async def differ(self, keys: Sequence[str]) -> list[bool]:
        """Whether their answers to each may differ."""

    def cost_ratio(self) -> float:
        """Of a cheap answer to a dear one, once there has been one of each."""


@dataclass
class Routing:
    """The same `seed` makes the same choices. The audit asks for about `width` checks at once."""

    models: TwoModels
    keys: Sequence[str]
    goal: Goal
    seed: str
    width: int
    _checked: dict[str, bool] = field(default_factory=dict)

    async def rows_to_keep(self) -> set[str] | None:
        """None if the cheap model is not worth asking."""
        return await self._audit() if await self._is_worth_asking() else None

    async def _is_worth_asking(self) -> bool:
        assert self.goal.allowed
        shuffled = sorted(self.keys, key=lambda key: self._draw("pilot", key))
        tried = shuffled[: pilot.rows_to_try(len(shuffled))]
        if not (guesses := await self._guesses(tried)):
            return False
        ranked = sorted(guesses, key=lambda key: -guesses[key].signal)
        await self._check(ranked[:1])
        surest = ranked[1 : math.ceil(len(tried) * pilot.surest_share(self.models.cost_ratio()))]
        waiting = [each for each in tried if each in surest][: pilot.MOST_CHECKS]
        while True:
            checks = sum(self._checked.values()), len(self._checked), len(waiting)
            verdict = pilot.is_worth_asking(*checks, self.goal.allowed, self.models.cost_ratio())
            if verdict is not None:
                return verdict
            await self._check(waiting[:_AT_A_TIME])
            del waiting[:_AT_A_TIME]

    async def _audit(self) -> set[str]:
        """The rows that the pilot checked have the dear answer, so they take no part."""
        assert self.goal.allowed
        differences = allowance(self.goal.allowed, len(self.keys))
        audit = await asyncio.to_thread(Audit.allowing, differences, self.goal.confidence_level)
        guesses = await self._guesses(self.keys)
        ranking, places = Ranking([*guesses.values()]), {key: at for at, key in enumerate(guesses)}
        keys, kept, found = [*guesses], set[str](), 0

        def ahead() -> list[str]:
            rows = [
                at for key, at in places.items() if key not in kept and key not in self._checked
            ]
            differs = {places[key]: it for key, it in self._checked.items()}
            return [keys[at] for at in ranking.safest_first(rows, differs)]

        while found < len(audit.rates) and (stretch := ahead()[: len(keys) // _STRETCHES + 1]):
            walk = await self._walk(audit, stretch, found)
            kept.update(each for each in stretch[: walk.reached] if each not in self._checked)
            found = walk.found
        return kept

    async def _walk(self, audit: Audit, keys: list[str], found: int) -> Walk:
        draws, differs = [self._draw("audit", each) for each in keys], dict[int, bool]()
        while (walk := audit.walk(draws, differs, found, max(self.width, len(keys) // 10))).wanted:
            await self._check([keys[at] for at in walk.wanted])
            differs |= {at: self._checked[keys[at]] for at in walk.wanted}
        return walk

    async def _guesses(self, keys: Iterable[str]) -> dict[str, CheapGuess]:
        """In a random order, since a file can be sorted by its answers."""
        asked = [*keys]
        found = {
            key: it for key, it in zip(asked, await self.models.guesses(asked), strict=True) if it
        }
        return {key: found[key] for key in sorted(found, key=lambda key: self._draw("ties", key))}

    async def _check(self, keys: Sequence[str]) -> None:
        self._checked |= zip(keys, await self.models.differ(keys), strict=True)

    def _draw(self, purpose: str, key: str) -> float:
        """A random number from 0 to 1."""
        return int(digest_of(self.seed, purpose, key)[:13], 16) / 16**13
