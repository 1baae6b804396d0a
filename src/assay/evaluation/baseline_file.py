"""The part of a comparison's JSON that a later one is set against. This is a stored format.

Keys that release 0.4 did not write have defaults, and keys that are not known are passed over.
"""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationError

from assay.core.describe import one_line
from assay.core.errors import UsageError
from assay.core.files import read_limited
from assay.evaluation.figures import ABSTAINED, AnswerStatus, ComparisonFigures
from assay.jobs.trial import CUT_SHORT

MAX_BYTES = 256 * 2**20
WRITE_ONE = "Write one with: assay compare ... --json > baseline.json"

_Text = InstanceOf[str]  # Pydantic's own check refuses half a character, which a reply can hold
_Share = Annotated[float, Field(ge=0, le=1 + 1e-9)]


class _Stored(BaseModel):
    """A part of the JSON."""

    model_config = ConfigDict(from_attributes=True, frozen=True, allow_inf_nan=False)


class StoredAnswer(_Stored):
    """One arm's answer to a row."""

    arm: _Text
    answer: _Text
    short_answer: _Text | None = None
    score: _Share | None
    note: _Text = ""
    run_id: _Text = ""
    undecided: bool = False
    doubt: _Share | None = None
    status: AnswerStatus | None = None
    trial: _Text = ""

    @property
    def known_doubt(self) -> float:
        if self.doubt is not None:
            return self.doubt
        return (1 - (self.score or 0)) * self.undecided

    @property
    def known_status(self) -> AnswerStatus:
        if self.status:
            return self.status
        if self.note == ABSTAINED:
            return "abstained"
        return "error" if not self.answer or self.note == CUT_SHORT else "answered"


class StoredQuestion(_Stored):
    """A row, with the answers of all arms."""

    id: int | _Text | None
    question: _Text
    gold: _Text | None
    answers: list[StoredAnswer]
    key: _Text = ""
    hidden_tests: _Text | None = None


class StoredArm(_Stored):
    """An arm's totals."""

    name: _Text
    role: _Text
    n: int
    answers: int
    errors: int
    cost: float
    characters: float
    models: list[_Text] = []


class StoredComparison(_Stored):
    """An earlier comparison."""

    version: Literal[1]
    run_id: _Text
    grader: _Text
    stopped: _Text | None
    cost_unit: _Text
    arms: list[StoredArm] = Field(min_length=1)
    questions: list[StoredQuestion] = Field(min_length=1)
    tag: _Text | None = None
    shown_columns: list[_Text] = []
    grading: dict[str, _Text] = {}


def read_baseline(path: Path) -> StoredComparison:
    """UTF-16 is read too, since that is what `>` writes in Windows PowerShell."""
    data = read_limited(path, "the baseline", MAX_BYTES)
    if not data.strip():
        raise UsageError(
            f"The baseline {path} is empty. A shell empties a file before the command that writes "
            f"to it starts, so never send --json to the file that --baseline reads. {WRITE_ONE}"
        )
    try:
        found = json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = "It may be cut short, or have other output in it."
        if b"\n<<<<<<< " in data:
            cause = "It has the marks of a merge conflict."
        raise UsageError(
            f"The baseline {path} is not valid JSON: {one_line(str(error), 120)}. {cause} "
            f"{WRITE_ONE}"
        ) from None
    return stored_comparison(found, f"The baseline {path}")


def stored_comparison(found: Any, title: str) -> StoredComparison:
    """From a comparison, or its data."""
    if not isinstance(found, ComparisonFigures):
        if not isinstance(found, dict) or not {"arms", "questions", "version"} <= found.keys():
            raise UsageError(f"{title} is not the result of a comparison. {WRITE_ONE}")
        if isinstance(found["version"], int) and found["version"] > 1:
            raise UsageError(
                f"{title} has version {found['version']}, which a later release of Assay wrote. "
                "Upgrade Assay."
            )
    try:
        return StoredComparison.model_validate(found)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise UsageError(f"{title} is damaged at {where}: {fault['msg']}. {WRITE_ONE}") from None
