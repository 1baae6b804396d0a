"""Three ways to tell how well the panel's answers are supported, and so which of them stands."""

from collections import Counter
from dataclasses import dataclass
from typing import Protocol

from assay.confidence.entropy import confidence, entropy
from assay.core.model import Model
from assay.core.task import Attempt
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import best_of
from assay.parts.poll import Poll

# In nats. Four samples that agree have 0, and three against one have 0.56.
LOW_ENTROPY = 0.3


@dataclass(frozen=True)
class Standing:
    """The best supported answer so far. `entropy` is that of the latest round's samples."""

    answer: Attempt
    confidence: float | None
    entropy: float | None = None


class Support(Protocol):
    """A way to tell which of the panel's answers is best supported."""

    async def weigh(self, latest: Attempt, standing: Standing | None, faulted: bool) -> Standing:
        """`faulted` means that the reviewers found the standing answer wrong."""


class ByVerifier:
    """Support from the check. A failed answer is wrong however near, but the nearest stands."""

    async def weigh(self, latest: Attempt, standing: Standing | None, faulted: bool) -> Standing:
        best = best_of([standing.answer, latest]) if standing else latest
        return Standing(best, float(bool(best.verdict)))


class BySelf:
    """Support from the student's own report. At equal confidence, the reviewers' fault decides."""

    async def weigh(self, latest: Attempt, standing: Standing | None, faulted: bool) -> Standing:
        if standing:
            old, new = ((bool(e.verdict), e.confidence or 0) for e in (standing.answer, latest))
            if new < old or (new == old and not faulted):
                return standing
        return Standing(latest, latest.confidence)


class ByEntropy:
    """Support from agreement among samples.

    Each round draws more samples of its prompt. All rounds vote, and the holder wins a tie.
    """

    prompt: str
    model: Model

    def __init__(self, attempts: AttemptLog, samples: int) -> None:
        self._poll, self._samples = Poll(attempts), samples

    async def weigh(self, latest: Attempt, standing: Standing | None, faulted: bool) -> Standing:
        poll, count = self._poll, self._poll.count
        before = Counter(dict(enumerate(count.clusters.sizes)))
        await count.add(latest)
        await poll.draw(self._samples - 1, 1.0, self.prompt, self.model, round=latest.round)
        sizes = count.clusters.sizes
        if not sizes:
            return standing or Standing(latest, None)
        answers = [count.voters[each.members[0]] for each in count.clusters.found]
        holder = standing.answer if standing else latest
        best = max(range(len(sizes)), key=lambda index: (sizes[index], answers[index] is holder))
        added = list((Counter(dict(enumerate(sizes))) - before).values())
        scatter = entropy(added) if sum(added) > 1 else None
        return Standing(answers[best], confidence(sizes, sizes[best]), scatter)
