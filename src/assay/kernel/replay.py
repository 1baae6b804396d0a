"""Decide which recorded step, if any, answers a request.

A step's key is its lane, the digest of its request, and how often that lane has made that request
before. A lane is a path of branch numbers, such as `/2/0`. The steps of one lane never overlap,
so keys do not depend on timing. Successive forks of one lane reuse the same child lanes, so adding
a fork to a script moves nothing.

An edit can still move a request to another lane, for instance by adding an item to the front of a
list. So once the script is seen to differ from the record, a request with no record of its own
adopts an unclaimed one with the same digest. Before that it must not, because the record may
belong to a twin request in a branch that has yet to ask.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from assay.core.digest import digest_of
from assay.core.usage import Charge
from assay.kernel.spilling import SpillingDict
from assay.store.steps import Step, is_batched

NOTES = ("log", "phase", "budget", "case", "trial", "provider_batch", "snapshot", "changes")


@dataclass(slots=True)
class Slot:
    """A step's place in the run, and its tries in earlier executions."""

    key: str
    digest: str
    path: str
    kind: str
    tries: list[Step] = field(default_factory=list)

    @property
    def result(self) -> Step | None:
        for step in reversed(self.tries):
            if step.status == "done":
                return step
        return None


class Replay:
    """The recorded steps of a run's earlier executions, for its requests to claim."""

    def __init__(self, past: Iterable[Step], *, finished: bool) -> None:
        self.claims = 0
        self._edited = finished  # a script that ran to its end has nothing new to ask, unedited
        self.next_seq, self.spent = 0, Charge()
        self._asked, self._tries = SpillingDict[int](), SpillingDict[list[Step]]()
        self._keys_by_digest = SpillingDict[deque[str]]()
        self._unclaimed_in: Counter[str] = Counter()
        self._unclaimed_under: Counter[str] = Counter()
        self._effects: dict[str, list[Step]] = {}
        self._models: set[str] = set()
        self.awaits_batch = False
        for step in past:
            self.awaits_batch |= step.output is None and is_batched(step)
            if "effect" in step.tags and step.status in ("started", "done"):
                self._effects.setdefault(step.tags["effect"], []).append(step)
            self.next_seq, self.spent = step.seq + 1, self.spent + step.charge
            self._tries[step.key] = [*(self._tries.get(step.key) or ()), step]
            if step.status == "done" and step.kind not in NOTES:
                keys = self._keys_by_digest.get(step.digest) or deque()
                keys.append(step.key)
                self._keys_by_digest[step.digest] = keys
                self._count(step, 1)
                self._models.update([step.tags["model"]] if "model" in step.tags else [])

    def claim(self, path: str, kind: str, request: Any) -> Slot:
        """The slot of this lane's next such request."""
        digest = digest_of(kind, request)
        self._asked[digest + path] = times = (self._asked.get(digest + path) or 0) + 1
        key = digest_of(path, digest, times)
        slot = Slot(key, digest, path, kind)
        self._take(slot, key)
        if kind in NOTES:  # these vary from run to run, so they say nothing about edits
            return slot
        if slot.result:
            self.claims += 1
        elif not self._edited and not slot.tries:
            # An unedited script replays everything before or after this point in its own line.
            self._edited = bool(self._unclaimed_under[path]) or any(
                self._unclaimed_in[lane] for lane in _line(path)
            )
        return slot

    def replaced_by(self, model: str) -> list[str]:
        """The models on record, if the script now starts with this other one."""
        changed = self._edited and not self.claims and model not in self._models
        return sorted(self._models) if changed else []

    def has_twin(self, slot: Slot) -> bool:
        """Whether a new request has an unclaimed record in some other place."""
        keys = None if slot.tries else self._keys_by_digest.get(slot.digest)
        while keys and not self._tries.get(keys[0]):
            keys.popleft()
        return bool(keys)

    def adopt(self, slot: Slot) -> None:
        """Give the slot its twin's record, if the script was edited."""
        if self._edited and self.has_twin(slot) and (keys := self._keys_by_digest.get(slot.digest)):
            self._take(slot, keys.popleft())

    def has_effect(self, effect: str) -> bool:
        """Whether an unclaimed record holds this side effect: the same tool and arguments."""
        steps = self._effects.get(effect)
        while steps and not self._tries.get(steps[-1].key):
            steps.pop()
        return bool(steps)

    def take_effect(self, effect: str) -> Step | None:
        """That record, if the script was edited. If not, it belongs to another branch."""
        return self._effects[effect].pop() if self._edited and self.has_effect(effect) else None

    def _take(self, slot: Slot, key: str) -> None:
        slot.tries = self._tries.pop(key) or []
        if (step := slot.result) and step.kind not in NOTES:
            self._count(step, -1)

    def _count(self, step: Step, change: int) -> None:
        self._unclaimed_in[step.path] += change
        for lane in _line(step.path):
            self._unclaimed_under[lane] += change


def _line(path: str) -> Iterator[str]:
    """A lane and the ancestors that wait while it runs. A task's parent does not wait."""
    yield path
    while (parts := path.rpartition("/"))[2].isdigit():
        path = parts[0]
        yield path
