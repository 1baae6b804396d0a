"""Choose among arms, such as experts, by their verified records. No I/O happens here."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

# How much of an arm's edge on other types of question it is expected to have on this one.
BORROWED = 0.5


@dataclass(frozen=True)
class Record:
    """How often an arm took part, how often the result was verified right, and its tokens."""

    tries: float = 0
    wins: float = 0
    tokens: float = 0

    def __add__(self, other: "Record") -> "Record":
        return Record(self.tries + other.tries, self.wins + other.wins, self.tokens + other.tokens)

    @property
    def success_rate(self) -> float:
        """Drawn towards a half while there are few tries."""
        return (self.wins + 1) / (self.tries + 2)


def epsilon_greedy(
    records: Mapping[str, Record], count: int, exploration: float, chance: random.Random
) -> list[str]:
    """Each place goes to the best arm left, or with probability `exploration` to any."""
    left = chance.sample(list(records), len(records))  # so that equals are picked evenly
    left.sort(key=lambda name: -records[name].success_rate)
    return [
        left.pop(chance.randrange(len(left)) if chance.random() < exploration else 0)
        for _ in range(min(count, len(left)))
    ]


def thompson(
    records: Mapping[str, Record],
    elsewhere: Mapping[str, Record],
    count: int,
    cost_weight: float,
    chance: random.Random,
) -> list[str]:
    """The arms with the best draws of success, less a term for cost.

    `records` are for this type of question, and `elsewhere` for the others. An arm that uses twice
    the mean tokens must be `cost_weight` more likely to succeed than one that uses the mean.

    Arms that are chosen together share a result, so each moves it by a `count`th. Their records
    then differ less, which calls for a firmer prior and narrower draws.
    """
    others = {name: elsewhere.get(name, Record()) for name in records}
    overall = {name: each + others[name] for name, each in records.items()}
    costs = {name: each.tokens / each.tries for name, each in overall.items() if each.tokens}
    usual, prior_tries = fmean(costs.values()) if costs else 1, 2 * count**2
    here, there = (sum(each.values(), Record()).success_rate for each in (records, others))

    def draw(name: str) -> float:
        own, other = records[name], others[name]
        edge = (other.wins - there * other.tries) / (other.tries + prior_tries)
        wins = own.wins + prior_tries * min(max(here + BORROWED * edge, 0.1), 0.9)
        success = chance.betavariate(count * wins, count * (own.tries + prior_tries - wins))
        return success - cost_weight / count * costs.get(name, usual) / usual

    return sorted(records, key=draw, reverse=True)[:count]
