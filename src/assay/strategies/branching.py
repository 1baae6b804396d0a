"""Where to search next, by Thompson sampling: adaptive branching tree search (AB-MCTS-A).

At each node, a draw for "add a child here" competes with one for "go down into a child". Each is
from a Beta distribution over the rewards that this choice has brought. No I/O happens here.
"""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable


@dataclass(frozen=True)
class SearchCall:
    """One call of a search. `parent` is the index of the call that it refined.

    `reward` is `score` scaled to lie between 0 and 1. A call that failed has no `text`.
    """

    model: str
    parent: int | None
    text: str | None
    score: float | None
    reward: float


@runtime_checkable
class SearchPolicy(Protocol):
    """Decides what the `ensemble` strategy refines next, and which model it asks."""

    def choose_parent(self, trials: Sequence[SearchCall]) -> int | None:
        """The index of the call to refine, or None for a new answer."""

    def choose_model(self, trials: Sequence[SearchCall], models: Sequence[str]) -> str:
        """The name of the model to ask."""


@dataclass(frozen=True)
class Thompson:
    """The default `SearchPolicy`, which chooses by Thompson sampling."""

    chance: random.Random

    def choose_parent(self, trials: Sequence[SearchCall]) -> int | None:
        children: dict[int | None, list[int]] = {}
        below: list[list[float]] = [[] for _ in trials]  # the rewards of each one's descendants
        for index, trial in reversed(list(enumerate(trials))):
            if trial.text is not None:
                children.setdefault(trial.parent, []).append(index)
                if trial.parent is not None:
                    below[trial.parent] += [trial.reward, *below[index]]
        node = None
        while options := children.get(node):
            wider = self._draw(trials[child].reward for child in options)
            if wider >= self._draw(reward for child in options for reward in below[child]):
                break
            node = max(options, key=lambda child: self._draw([trials[child].reward, *below[child]]))
        return node

    def choose_model(self, trials: Sequence[SearchCall], models: Sequence[str]) -> str:
        """Every model is tried once before any is preferred."""
        rewards = {name: [each.reward for each in trials if each.model == name] for name in models}
        untried = (name for name in models if not rewards[name])
        return next(untried, None) or max(models, key=lambda name: self._draw(rewards[name]))

    def _draw(self, rewards: Iterable[float]) -> float:
        seen = list(rewards)
        return self.chance.betavariate(0.5 + sum(seen), 0.5 + len(seen) - sum(seen))


def scaled(scores: Sequence[float | None], goal: float) -> list[float]:
    """Scores on a scale from 0, or the worst if lower, to the goal. None counts as the worst."""
    known = [score for score in scores if score is not None]
    low, high = min([0.0, *known]), max([goal, *known])
    return [0.0 if s is None or high <= low else (s - low) / (high - low) for s in scores]
