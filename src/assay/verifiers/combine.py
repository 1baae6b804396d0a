"""Several verifiers as one. All of them see the same extracted answer."""

from collections.abc import Callable
from typing import Any

from assay.core.errors import UsageError
from assay.core.task import Verdict
from assay.verifiers.base import Verifier
from assay.verifiers.function import function


def all_of(*verifiers: Callable[[str], Any]) -> Verifier:
    """Pass if every verifier does. They run in order and stop at the first failure."""
    return _AllOf("all_of", verifiers)


def any_of(*verifiers: Callable[[str], Any]) -> Verifier:
    """Pass if one verifier does. They run in order and stop at the first pass."""
    return _AnyOf("any_of", verifiers)


def parts_of(verifier: Callable[[str], Any] | None) -> list[Callable[[str], Any]]:
    """The checks that must all pass."""
    return [*verifier._parts] if isinstance(verifier, _AllOf) else [verifier] if verifier else []


class _Combined(Verifier):
    def __init__(self, name: str, verifiers: tuple[Callable[[str], Any], ...]) -> None:
        if not verifiers:
            raise UsageError(f"{name}() needs at least one verifier.")
        self._parts = [function(verifier) for verifier in verifiers]
        self.name = f"{name}({', '.join(part.name for part in self._parts)})"
        self.identity = [name, [part.identity for part in self._parts]]
        self.unfences = any(part.unfences for part in self._parts)
        self.folder = next((part.folder for part in self._parts if part.folder), None)
        self.protections = tuple(each for part in self._parts for each in part.protections)
        self.interpreter = next((it.interpreter for it in self._parts if it.interpreter), None)
        self.needs_edits = any(part.needs_edits for part in self._parts)
        self.runs_own_code = any(part.runs_own_code for part in self._parts)
        self.tests_source = "\n\n".join(filter(None, (it.tests_source for it in self._parts)))
        self.kind = next((part.kind for part in self._parts if part.kind), None)

    def surroundings(self) -> str:
        return "".join(part.surroundings() for part in self._parts)

    async def prepare(self) -> None:
        for part in self._parts:
            await part.prepare()


class _AllOf(_Combined):
    def __init__(self, name: str, verifiers: tuple[Callable[[str], Any], ...]) -> None:
        super().__init__(name, verifiers)
        self._json = next((part for part in self._parts if part.output_schema is not None), None)
        self.output_schema = self._json.output_schema if self._json else None
        self._reader = self._json or next((part for part in self._parts if part.kind), None)

    async def prepare(self) -> None:
        await super().prepare()
        self.hint = "\n".join(dict.fromkeys(part.hint for part in self._parts if part.hint))

    def extract(self, reply: str) -> str:
        return self._reader.extract(reply) if self._reader else super().extract(reply)

    async def check(self, answer: str) -> Verdict:
        for index, part in enumerate(self._parts):
            if not (verdict := await part.check(answer)):
                score = (index + (verdict.score or 0)) / len(self._parts)
                return Verdict(verdict.passed, verdict.feedback, score)
        return Verdict(True, score=1.0)


class _AnyOf(_Combined):
    def extract(self, reply: str) -> str:
        if any(part.output_schema is None for part in self._parts):
            return super().extract(reply)
        # To pick one block first would hide from the schemas that the reply holds several.
        found = {part.extract(reply) for part in self._parts} - {reply.strip()}
        return found.pop() if len(found) == 1 else reply.strip()

    async def check(self, answer: str) -> Verdict:
        failures = []
        for part in self._parts:
            if verdict := await part.check(answer):
                return verdict
            failures.append(verdict)
        feedback = "\n\nOr:\n".join(failure.feedback for failure in failures if failure.feedback)
        return Verdict(False, feedback, max(failure.score or 0.0 for failure in failures))
