"""A question with what is known about its answer."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from assay.core.task import Kind
from assay.data.gold import Gold


@dataclass(frozen=True)
class Question:
    """A question, with what is known about its answer.

    A strategy sees `question`, `kind`, `criteria`, `verifier` and `tools`, and nothing else. It is
    graded by `hidden_check`, which is a verifier that it never sees, or else against the gold
    `answer`: a text, a record, or a list of accepted answers. `where` names its place in a file.
    """

    question: str
    answer: Gold | None = None
    id: str | int | None = field(default=None, kw_only=True)
    kind: Kind | None = field(default=None, kw_only=True)
    criteria: str | None = field(default=None, kw_only=True)
    verifier: Callable[[str], Any] | None = field(default=None, kw_only=True)
    tools: Sequence[Callable[..., Any]] = field(default=(), kw_only=True)
    hidden_check: Callable[[str], Any] | None = field(default=None, kw_only=True)
    files: Sequence[str | os.PathLike[str]] = field(default=(), kw_only=True)
    where: str = field(default="", kw_only=True, compare=False)


@dataclass(frozen=True)
class BadRow:
    """A row that cannot be asked. `problem` names the file, the row and the cause."""

    problem: str
    id: str | int | None = None
    question: str = ""
