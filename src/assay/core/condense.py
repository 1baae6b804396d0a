"""Shorten a program's output for a prompt, keeping the lines that say what went wrong."""

import re
from collections import Counter
from itertools import groupby

_TELLING = re.compile(r"(?i)^E |error|exception|assert|fail|expected|panic|traceback")


def condense(text: str, limit: int) -> str:
    """At most about `limit` characters of `text`: its end, its start and its error lines."""
    if len(text) <= limit:
        return text
    lines = []
    for line, repeats in groupby(text.splitlines()):
        count = sum(1 for _ in repeats)
        lines.append(_shorten(line, limit // 4) + (f" [{count} times]" if count > 1 else ""))

    everything = range(len(lines))
    # One line of each wording comes first, so a thousand numbered warnings cannot bury the rest.
    wordings: dict[str, int] = {}
    telling = [index for index in everything if _TELLING.search(lines[index])]
    for index in telling:
        wordings.setdefault(re.sub(r"\d+", "", lines[index]), index)
    context = [near for index in wordings.values() for near in (index + 1, index - 1)]

    kept: set[int] = set()
    used = 0
    for wanted, share in (
        (everything[::-1], 0.3),
        (everything, 0.45),
        (list(wordings.values()), 1),
        (context + telling, 1),
        (everything[::-1], 1),
    ):
        for index in wanted:
            if index in kept or index not in everything:
                continue
            size = len(lines[index]) + (1 if kept & {index - 1, index + 1} else 24)
            if used + size > share * limit:
                break
            kept.add(index)
            used += size

    parts: list[str] = []
    for shown, run in groupby(everything, kept.__contains__):
        group = [lines[index] for index in run]
        parts += group if shown else [f"[{len(group)} lines left out]"]
    return "\n".join(parts)


def _shorten(line: str, limit: int) -> str:
    """Cut a long line to its ends and the surroundings of its rarest error word."""
    if len(line) <= limit:
        return line
    edge = limit // 3
    middle = line[edge:-edge]
    words = Counter(_TELLING.findall(middle))
    start = (
        max(middle.find(min(words, key=words.__getitem__)) - edge // 3, 0) if words else len(middle)
    )
    return " [...] ".join(filter(None, [line[:edge], middle[start : start + edge], line[-edge:]]))
