"""The count of a vote. The `vote` strategy, a policy and its replay in tuning all use it."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from assay.answers.choose import answer_type
from assay.answers.record import vote as by_field
from assay.answers.record.record import RecordAnswer
from assay.confidence.clusters import Cluster, Clusters, Comparer, Entails
from assay.confidence.entropy import confidence, entropy
from assay.confidence.stopping import Rule, Tally, next_draw, winner
from assay.core.describe import one_line
from assay.core.loose_json import dumped
from assay.core.task import Attempt, Outcome, Task, Verdict

Verify = Callable[[str], Awaitable[Verdict]]

EXCERPT_CHARS = 300


class Count:
    """The votes for whole answers. One that failed its check, or gives no answer, has none."""

    def __init__(self, task: Task, comparer: Comparer, entails: Entails | None = None) -> None:
        self.voters: list[Attempt] = []
        self.without_a_vote: list[Attempt] = []
        self.clusters = Clusters(comparer, entails)
        self._task, self._answers = task, comparer.answers
        self._first_ahead: Cluster | None = None
        self._hedges = 0  # replies that choose no label, which cast doubt on the one that leads

    async def run(
        self, rule: Rule, limit: int, draw: Callable[[range], Awaitable[object]]
    ) -> Tally:
        """Until the rule is met, have `draw` add the samples with the next numbers."""
        drawn = 0
        while wanted := next_draw(rule, tally := Tally(*await self.leading(), drawn, limit)):
            await draw(range(drawn, drawn + wanted))
            drawn += wanted
        return tally

    async def add(self, answer: Attempt) -> Cluster | None:
        """None if it has no vote."""
        if self._task.labels and self._answers.read(answer.text).found == "unsure":
            self._hedges += 1
        if answer.verdict is not None and not answer.verdict:
            self.without_a_vote.append(answer)
            return None
        ballot = await self._answers.ballot(answer.text)
        if ballot is None or (ballot.found == "unsure" and self._task.kind == "math"):
            self.without_a_vote.append(answer)
            return None
        cluster = await self.clusters.add(ballot)
        self.voters.append(answer)
        if not self._first_ahead or len(cluster.members) > len(self._first_ahead.members):
            self._first_ahead = cluster
        return cluster

    async def leading(self) -> tuple[int, int]:
        """The votes for the leading answer, and for the next."""
        first, second, *_ = sorted([*self.clusters.sizes, 0, 0], reverse=True)
        return first, second

    async def leader(self, prefer_short: bool = False) -> Attempt | None:
        """A tie goes to the answer that had its votes first, or else to the shorter replies."""
        if (cluster := self._first_ahead) is None:
            return None
        if prefer_short:
            found = self.clusters.found
            lengths = [[self.voters[i].output_tokens or 0 for i in it.members] for it in found]
            cluster = found[winner(lengths)]
        return self.voters[cluster.members[0]]

    def fields(self, answer: str) -> dict[str, float]:
        """The confidence in each field of an answer, if it has fields."""
        return {}

    async def rated(self, outcome: Outcome) -> Outcome:
        """The outcome with the confidence in its answer."""
        ballot = await self._answers.ballot(outcome.answer)
        votes = len((await self.clusters.find(ballot)).members) if ballot else 0
        value = confidence(self.clusters.sizes, votes)
        value = value and min(value, votes / (len(self.voters) + self._hedges))
        return self._with(outcome, value, "entropy")

    def uncounted(self) -> list[dict[str, Any]]:
        """The samples that have no vote, by the reason and the start of their reply or error."""
        found = Counter[tuple[str, str]]()
        for each in self.without_a_vote:
            failed = each.verdict is not None and not each.verdict
            reason = "error" if each.error else "failed_check" if failed else "no_answer"
            found[reason, one_line(each.error or each.text, EXCERPT_CHARS)] += 1
        return [{"reason": why, "text": text, "samples": n} for (why, text), n in found.items()]

    def _with(self, outcome: Outcome, value: float | None, source: str) -> Outcome:
        ranked = sorted(self.clusters.found, key=lambda each: -len(each.members))
        found: dict[str, Any] = {
            "entropy": entropy(self.clusters.sizes),
            "clusters": [{"answer": each.answer, "votes": len(each.members)} for each in ranked],
            "uncounted": self.uncounted(),
        }
        return replace(
            outcome,
            confidence=value,
            confidence_source=None if value is None else source,
            details=outcome.details | found,
        )


class FieldCount(Count):
    """The votes for each field of a record. A record is as far ahead as its weakest field.

    The leader is put together from the fields that won. If that fails the schema or the check, it
    is the sample that is nearest to the others.
    """

    def __init__(self, task: Task, comparer: Comparer, verify: Verify) -> None:
        super().__init__(task, comparer)
        assert isinstance(comparer.answers, RecordAnswer)
        self._type, self._shape, self._verify = comparer.answers, comparer.answers.shape, verify
        self._records: list[Any] = []
        self._merged: dict[str, Attempt | None] = {}
        self._leader: Attempt | None = None

    async def add(self, answer: Attempt) -> Cluster | None:
        if cluster := await super().add(answer):
            self._records.append(self._type.data_in(answer.text))
            self._leader = None
        return cluster

    async def leading(self) -> tuple[int, int]:
        if (leader := await self.leader()) is None or not (fields := self._support(leader.text)):
            return await super().leading()
        weakest = min(fields.values(), key=lambda each: (each.margin, each.votes))
        return weakest.votes, weakest.against

    async def leader(self, prefer_short: bool = False) -> Attempt | None:
        if self._leader is None and self.voters:
            self._leader = (
                await self._put_together()
                or self.voters[by_field.nearest(self._records, self._shape)]
            )
        return self._leader

    def fields(self, answer: str) -> dict[str, float]:
        """The share of the samples that have its value. One sample says nothing of agreement."""
        found = self._support(answer) if len(self.voters) > 1 else {}
        return {path: each.votes / len(self.voters) for path, each in found.items()}

    async def rated(self, outcome: Outcome) -> Outcome:
        fields = self.fields(outcome.answer)
        weakest = min(fields.values(), default=None)
        return self._with(replace(outcome, fields=fields), weakest, "agreement")

    def _support(self, answer: str) -> dict[str, by_field.FieldVotes]:
        if self._type.read(answer).found != "value":
            return {}
        return by_field.support(self._type.data_in(answer), self._records, self._shape)

    async def _put_together(self) -> Attempt | None:
        text = dumped(record := by_field.merged(self._records, self._shape))
        if text not in self._merged:
            reading = self._type.reading_of(record, text)
            if (same := await self.clusters.find(reading)).members:
                self._merged[text] = self.voters[same.members[0]]
            elif self._type.read(text).value != reading.value:  # a validator refuses or changes it
                self._merged[text] = None
            elif verdict := await self._verify(text):
                model = self.voters[0].model
                sources = tuple(dict.fromkeys(it for each in self.voters for it in each.sources))
                self._merged[text] = Attempt(
                    model=model, text=text, verdict=verdict, action="merge", sources=sources
                )
            else:
                self._merged[text] = None
        return self._merged[text]


def count_for(
    task: Task,
    entails: Entails | None = None,
    comparer: Comparer | None = None,
    verify: Verify | None = None,
) -> Count:
    """Several counts of one question's samples can share a `comparer`, and a memo of verdicts."""
    comparer = comparer or Comparer(answer_type(task))
    if task.schema and task.verifier and not task.key:
        return FieldCount(task, comparer, verify or task.verifier.verify)
    return Count(task, comparer, entails)
