"""Short answers in plain text: a number, a formula, a choice, a date, a few words or code."""

from assay.answers.short.markers import stated_answer
from assay.answers.short.reader import ShortAnswer, sort_of

__all__ = ["ShortAnswer", "sort_of", "stated_answer"]
