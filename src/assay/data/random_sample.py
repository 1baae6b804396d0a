"""The column by which an export of labels says which rows are a random sample of their batch."""

from assay.data.question import Question

COLUMN = "assay_random_sample"


def was_picked(question: Question) -> bool:
    """Whether it was labelled because it was hard, or otherwise not by chance alone."""
    return str(question.cells.get(COLUMN)).strip().casefold() in ("false", "0", "0.0")
