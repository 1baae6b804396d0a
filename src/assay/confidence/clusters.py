"""Group answers by meaning: first as their type compares them, and then by entailment."""

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field

from assay.answers.base import AnswerType, Reading, Same
from assay.answers.short import sort_of

# Whether the first answer implies the second.
Entails = Callable[[str, str], Awaitable[bool]]
# Each new answer is put to an entailment model beside only this many clusters, the largest.
MAX_RIVALS = 5


@dataclass
class Cluster:
    """Answers that mean the same. `readings` are the distinct ones; `members` numbers all."""

    readings: list[Reading]
    members: list[int] = field(default_factory=list)

    @property
    def answer(self) -> str:
        return self.readings[0].short or self.readings[0].text


class Comparer:
    """Compares the readings of one question's replies, each pair once."""

    def __init__(self, answers: AnswerType) -> None:
        self.answers = answers
        self._known: dict[frozenset[Hashable], Same] = {}

    async def same(self, first: Reading, second: Reading) -> Same:
        if len(pair := frozenset([first.identity, second.identity])) == 1:
            return True
        if pair not in self._known:
            self._known[pair] = await self.answers.same(first, second)
        return self._known[pair]


class Clusters:
    """A question's answers, grouped by meaning.

    Sameness is not transitive: 5 is the same as 5 km and as 5 miles. So an answer joins a cluster
    if it is the same as its first, and differs from none of the others.
    """

    def __init__(self, comparer: Comparer, entails: Entails | None = None) -> None:
        self.found: list[Cluster] = []
        self._comparer, self._entails = comparer, entails
        self._known: dict[Hashable, Cluster] = {}

    @property
    def sizes(self) -> list[int]:
        return [len(cluster.members) for cluster in self.found]

    async def add(self, reading: Reading) -> Cluster:
        cluster = await self.find(reading)
        if not cluster.members:
            self.found.append(cluster)
        elif reading.identity not in self._known:
            cluster.readings.append(reading)
        self._known[reading.identity] = cluster
        cluster.members.append(sum(self.sizes))
        return cluster

    async def find(self, reading: Reading) -> Cluster:
        """The cluster that an answer belongs to, which is empty if its meaning is new."""
        return self._known.get(reading.identity) or await self._match(reading) or Cluster([reading])

    async def _match(self, reading: Reading) -> Cluster | None:
        same, undecided = self._comparer.same, []
        for cluster in sorted(self.found, key=lambda cluster: -len(cluster.members)):
            first, *others = cluster.readings
            if (found := await same(reading, first)) is False:
                continue
            if False in [await same(reading, each) for each in others]:
                continue
            if found:
                return cluster
            if _is_prose(reading) or _is_prose(first):
                undecided.append(cluster)
        if entails := self._entails:
            own = reading.short or reading.text
            for cluster in undecided[:MAX_RIVALS]:
                if await entails(own, cluster.answer) and await entails(cluster.answer, own):
                    return cluster
        return None


def _is_prose(reading: Reading) -> bool:
    """A model is no judge of two numbers or formulas that could not be compared."""
    return reading.found == "unsure" or sort_of(reading) == "words"
