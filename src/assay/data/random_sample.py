"""The column by which an export of labels says which rows are a random sample of their batch."""

from assay.core.describe import one_line
from assay.core.errors import UsageError
from assay.data.question import Question

COLUMN = "assay_random_sample"
_PICKED = ("false", "no", "0", "0.0")
_RANDOM_OR_UNKNOWN = ("true", "yes", "1", "1.0", "", "none", "null", "nan")


def was_picked(question: Question) -> bool:
    """Whether it was labelled because it was hard, or otherwise not by chance alone."""
    written = str(question.cells.get(COLUMN)).strip()
    if written.casefold() not in (*_PICKED, *_RANDOM_OR_UNKNOWN):
        raise UsageError(
            f"{question.where} has {one_line(written, 40)!r} in the column {COLUMN}. Write true "
            "or false there, or leave it empty. A spreadsheet may have translated those words."
        )
    return written.casefold() in _PICKED
