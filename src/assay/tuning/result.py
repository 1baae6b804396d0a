"""What `tune` returns: its figures, as data, as text and as a page."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from assay.core.files import write_whole
from assay.tuning.figures import TuningFigures
from assay.tuning.report import as_html, as_text


class Tuning(TuningFigures):
    """The result of a tuning. Print it for its tables."""

    def to_dict(self) -> dict[str, Any]:
        """As `assay tune --json` prints it, with the policy as its file has it."""
        document = self.policy and self.policy._document.model_dump(mode="json")
        return asdict(replace(self, policy=None)) | {"policy": document}

    def __str__(self) -> str:
        return as_text(self)

    __repr__ = __str__

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One HTML file, with no script and nothing loaded from elsewhere."""
        write_whole(Path(path), as_html(self))
