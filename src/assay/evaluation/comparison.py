"""What `compare` returns: its figures, as data, as text and as a page."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from assay.core.files import write_whole
from assay.evaluation.figures import ComparisonFigures
from assay.evaluation.junit import as_junit
from assay.evaluation.report import as_html
from assay.evaluation.table import as_text


class Comparison(ComparisonFigures):
    """The result of a comparison. Print it for its tables."""

    def to_dict(self) -> dict[str, Any]:
        """As `assay compare --json` prints it."""
        return asdict(self)

    def __str__(self) -> str:
        return as_text(self)

    __repr__ = __str__

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One HTML file, with no script and nothing loaded from elsewhere."""
        write_whole(Path(path), as_html(self))

    def write_junit(self, path: str | os.PathLike[str]) -> None:
        """JUnit XML for a CI job. With no `fail_if`, a verdict of `worse` is a failure."""
        write_whole(Path(path), as_junit(self))
