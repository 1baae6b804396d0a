"""Which of the panel's answers stands, by the check, by samples or by the student's report."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from assay.confidence.entropy import confidence, entropy
from assay.core.model import Model
from assay.core.task import Attempt
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import best_of
from assay.parts.poll import Poll
from assay.strategies.panel.view import Finding, View


@dataclass(frozen=True)
class StudentTurn:
    """The student's latest `answer`. If `is_blind`, its prompt showed no earlier one or advice.

    `faulted` means that the reviewers found the standing answer wrong. `evidence` on it is added
    as it comes, so that none is lost if the budget ends the round.
    """

    answer: Attempt
    prompt: str
    model: Model
    is_blind: bool
    faulted: bool
    evidence: list[View]


@dataclass(frozen=True, kw_only=True)
class Standing:
    """The best supported answer so far, with its `confidence`, which is from the `source`.

    The rest is of the latest round: the `entropy` of its samples, the confidence in its own answer,
    and whether that answer is the one that stands. `finding` is what evidence says of the standing
    answer, and `settled` is a reason to stop that it gives.
    """

    answer: Attempt
    confidence: float | None
    source: str
    latest_confidence: float | None
    latest_stands: bool
    entropy: float | None = None
    finding: Finding | None = None
    settled: Literal["confirmed", "repeated"] | None = None


class Weighing(Protocol):
    """A way to tell which of the panel's answers is best supported."""

    async def weigh(self, turn: StudentTurn, before: Standing | None) -> Standing: ...


class ByVerifier:
    """Support from the check. A failed answer is wrong however near, but the nearest stands."""

    async def weigh(self, turn: StudentTurn, before: Standing | None) -> Standing:
        best = best_of([before.answer, turn.answer]) if before else turn.answer
        return Standing(
            answer=best,
            confidence=float(bool(best.verdict)),
            source="verifier",
            latest_confidence=float(bool(turn.answer.verdict)),
            latest_stands=best.text == turn.answer.text,
        )


class BySelf:
    """Support from the student's own report. At equal confidence, the reviewers' fault decides."""

    async def weigh(self, turn: StudentTurn, before: Standing | None) -> Standing:
        best = latest = turn.answer
        if before:
            old, new = ((bool(e.verdict), e.confidence or 0) for e in (before.answer, latest))
            best = before.answer if new < old or (new == old and not turn.faulted) else latest
        return Standing(
            answer=best,
            confidence=best.confidence,
            source="self",
            latest_confidence=latest.confidence,
            latest_stands=best.text == latest.text,
        )


class ByEntropy:
    """Support from agreement among samples.

    Each round draws more samples of its prompt. All rounds vote, and the holder wins a tie.
    """

    def __init__(self, attempts: AttemptLog, samples: int) -> None:
        self._poll, self._samples = Poll(attempts), samples

    async def weigh(self, turn: StudentTurn, before: Standing | None) -> Standing:
        poll, count, latest = self._poll, self._poll.count, turn.answer
        earlier = Counter(dict(enumerate(count.clusters.sizes)))
        own = await count.add(latest)
        await poll.draw(self._samples - 1, 1.0, turn.prompt, turn.model, round=latest.round)
        sizes, holder = count.clusters.sizes, before.answer if before else latest
        unrated = Standing(
            answer=holder,
            confidence=None,
            source="entropy",
            latest_confidence=None,
            latest_stands=holder is latest,
        )
        if not sizes:
            return unrated
        answers = [count.voters[each.members[0]] for each in count.clusters.found]
        best = max(range(len(sizes)), key=lambda index: (sizes[index], answers[index] is holder))
        added = list((Counter(dict(enumerate(sizes))) - earlier).values())
        return replace(
            unrated,
            answer=answers[best],
            confidence=confidence(sizes, sizes[best]),
            latest_confidence=confidence(sizes, len(own.members) if own else 0),
            latest_stands=own is count.clusters.found[best],
            entropy=entropy(added) if sum(added) > 1 else None,
        )
