"""What all verifiers share: taking the answer out of a reply, and journaling the verdict."""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from assay.core.condense import condense
from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.core.fences import extract_code
from assay.core.keys import masked
from assay.core.task import Kind, Verdict
from assay.kernel.scope import active_scope
from assay.kernel.step import journaled
from assay.verifiers.interpreter import Interpreter
from assay.workspaces.changes import listed
from assay.workspaces.copy import WorkingCopy, current_copy
from assay.workspaces.protection import Protection
from assay.workspaces.strays import STRAY

FEEDBACK_CHARS = 3000
ORIGINALS_USED = "The check ignored the changes to these files, which judge the work: {}."


# Part of the `surroundings` of checks that run code. Raise it when they learn to fail what
# they used to pass: a resume then checks each stored pass again.
STRICTNESS = "1"


class Verifier(ABC):
    """An async callable from a model's reply to a `Verdict`.

    `identity` is JSON data that changes whenever verdicts might: a resume reuses a verdict only if
    it is the same. `hint` tells the model what shape of answer is checked.
    """

    name: str
    identity: Any
    hint: str = ""
    kind: Kind | None = None
    folder: Path | None = None  # the one that it runs in a copy of
    interpreter: Interpreter | None = None  # that of the project in the folder
    protections: tuple[Protection, ...] = ()
    needs_edits: bool = False  # it judges files, and no reply can pass it
    runs_own_code: bool = False  # the user's, which may look at any folder
    output_schema: dict[str, Any] | None = None
    unfences: bool = True
    tests_source: str = ""  # what `show_tests` shows

    @property
    def judges_files(self) -> bool:
        """Whether it looks at a project's files, more than at the answer."""
        return bool(self.protections) and self.kind != "code"

    @abstractmethod
    async def check(self, answer: str) -> Verdict:
        """Judge an answer."""

    async def prepare(self) -> None:  # noqa: B027 (most have nothing to prepare)
        """Raise `UsageError` if the check itself is broken. `solve` calls this before any model."""

    def surroundings(self) -> str:
        """The state of other files that the check can read. It may block."""
        return ""

    def extract(self, reply: str) -> str:
        """The part of a reply that is checked."""
        return extract_code(reply) if self.unfences else reply.strip()

    async def verify(self, answer: str) -> Verdict:
        """Check an answer exactly as given. Inside a run this is a journaled step."""

        async def judge() -> dict[str, Any]:
            verdict = await self.check(answer)
            feedback = condense(masked(verdict.feedback), FEEDBACK_CHARS)
            if copy and copy.rules.in_place and (names := await _tampered_with(copy)):
                feedback = f"{feedback}\n{ORIGINALS_USED.format(listed(names))}".lstrip()
            feedback = feedback.encode(errors="replace").decode()
            return {**asdict(replace(verdict, feedback=feedback)), "surroundings": surroundings}

        copy = current_copy()
        if copy and copy.origin.strays and self.judges_files:
            raise UsageError(STRAY.format(copy.origin.strays[0]))
        surroundings = await asyncio.to_thread(self.surroundings)
        if scope := active_scope():
            request = {"verifier": digest_of(self.identity), "answer": answer}
            if copy and copy.changes:
                request["changes"] = str(copy.changes.digest)
            found = await journaled(scope, "check", request, judge, self.name)
            # A pass must hold for the files as they are now. A failure stands, because a log that
            # has grown must not change the feedback that later, paid steps were built on.
            if found["passed"] and found["surroundings"] != surroundings:
                request = {**request, "surroundings": surroundings}
                found = await journaled(scope, "check", request, judge, self.name)
        else:
            found = await judge()
        return Verdict(found["passed"], found["feedback"], found["score"], found["source"])

    async def __call__(self, reply: str) -> Verdict:
        return await self.verify(self.extract(reply))


async def _tampered_with(copy: WorkingCopy) -> tuple[str, ...]:
    return (await asyncio.to_thread(copy.survey)).protected
