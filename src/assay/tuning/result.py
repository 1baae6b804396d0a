"""What tuning found. Later releases may add fields."""

import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from assay.app.policy import Policy
from assay.core.files import write_whole
from assay.core.usage import Usage
from assay.tuning.evidence import Bin, Measured
from assay.tuning.goal import Goal


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """`summary` is the promise, or why there is none. There is a `policy` only if `certified`.

    `stages`, `measured`, `curve` and `calibration` are the policy's, or else those of the one that
    came nearest. They and the `baselines` are measured on the questions that did not choose it.
    """

    version: int = 1
    certified: bool = False
    summary: str
    policy: Policy | None = None
    goal: Goal
    run_id: str | None = None
    data: str
    questions: int
    chosen_on: int = 0
    searched: int = 0
    stages: list[str] = field(default_factory=list)
    measured: Measured | None = None
    baselines: list[Measured] = field(default_factory=list)
    curve: list[Measured] = field(default_factory=list)
    calibration: list[Bin] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    stopped: str | None = None
    usage: Usage = field(default_factory=Usage)

    def to_dict(self) -> dict[str, Any]:
        """As `assay tune --json` prints it, with the policy as its file has it."""
        document = self.policy and self.policy._document.model_dump(mode="json")
        return asdict(replace(self, policy=None)) | {"policy": document}

    def __str__(self) -> str:
        from assay.tuning.report import as_text

        return as_text(self)

    __repr__ = __str__

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One HTML file, with no script and nothing loaded from elsewhere."""
        from assay.tuning.report import as_html

        write_whole(Path(path), as_html(self))
