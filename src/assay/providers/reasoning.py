"""Keep a reasoning model's thoughts out of its answer."""

import re

_TAGS = (("<think>", "</think>"), ("<thinking>", "</thinking>"), ("[THINK]", "[/THINK]"))
_ESCAPED = re.compile(r"\\.")


def without_reasoning(text: str) -> str:
    """Drop the reasoning that a reply starts with. A tag in a string or in code is only text."""
    for opener, closer in _TAGS:
        before, closed, after = text.partition(closer)
        if before.lstrip().startswith(opener):
            return after.lstrip()
        # Some chat templates put the opening tag in the prompt.
        if closed and opener not in before and not _ends_in_literal(before):
            return after.lstrip()
    return text


def _ends_in_literal(text: str) -> bool:
    line = _ESCAPED.sub("", text.rpartition("\n")[2])
    quoted = line.count('"') % 2 or line.count("`") % 2 or line.endswith("'")
    return bool(quoted or text.count("```") % 2)
