"""When two texts are one question, and when one would give away the answer to the other."""

import re

from assay.memory import terms

LEAST_WORDS = 4  # a shorter text is inside many others by chance


def spelling(text: str) -> str:
    """Equal for texts that differ only in case, spacing and a closing mark. Signs all count."""
    return " ".join(text.casefold().split()).rstrip(" .?。？")


def is_duplicate(first: str, second: str) -> bool:
    """Whether one has all of the other, as a row has under another template or with more columns.

    It ignores punctuation and order, so it errs towards yes.
    """
    short, long = sorted((first, second), key=lambda text: len(_words(text)))
    few, many = _words(short), _words(long)
    if sorted(few) == sorted(many):
        return True
    whole, lines = f" {' '.join(many)} ", map(_words, short.splitlines())
    is_inside = all(f" {' '.join(each)} " in whole for each in lines if each)
    return is_inside and len(few) >= LEAST_WORDS


def _words(text: str) -> list[str]:
    """Each Chinese character counts as one."""
    return re.findall(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+", terms.canonical(text))
