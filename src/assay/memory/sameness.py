"""When two texts are one question, and when one would give away the answer to the other."""

import re

from assay.memory import terms

LEAST_WORDS = 4  # a shorter text is inside many others by chance
_APART = re.compile(r'[\n:：?？"“”<>]')


def spelling(text: str) -> str:
    """Equal for texts that differ only in spacing, a first capital and a closing mark.

    Other capitals count, as in mW and MW, and so do all signs.
    """
    plain = " ".join(text.split()).rstrip(" .?。？")
    return plain[:1].lower() + plain[1:]


def values_in(text: str) -> frozenset[str]:
    """Its lines, which for a row of several columns are their values, without their names."""
    lines = (re.sub(r"\A[\w.#%-]+: ", "", each) for each in text.splitlines())
    return frozenset(filter(None, map(terms.canonical, lines)))


def is_duplicate(first: str, second: str) -> bool:
    """Whether one has all of the other, as a row has under another template or with more columns.

    It ignores punctuation and order, so it errs towards yes.
    """
    return (
        sorted(_words(first)) == sorted(_words(second))
        or _has(first, second)
        or _has(second, first)
    )


def _has(whole: str, part: str) -> bool:
    """A part of a few words counts only if it stands apart, as a line or after a colon does."""
    if not (values := values_in(part)):
        return False
    if values <= values_in(whole) | set(map(terms.canonical, _APART.split(whole))):
        return True
    words, lines = f" {' '.join(_words(whole))} ", [*map(_words, values)]
    is_inside = all(f" {' '.join(each)} " in words for each in lines)
    return is_inside and sum(map(len, lines)) >= LEAST_WORDS


def _words(text: str) -> list[str]:
    """Each Chinese character counts as one."""
    return re.findall(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+", terms.canonical(text))
