"""How one answer differs from the one before."""

import re
from difflib import SequenceMatcher
from typing import Literal

MAX_PIECES = 1500  # matching takes their square

Piece = tuple[Literal["same", "removed", "added"], str]


def changes(before: str, after: str) -> list[Piece]:
    """By word, or for long texts by line. Past that, the whole counts as replaced."""
    for pattern in (r"[^\W\u3040-\u9fff]+ ?|\s+|.", r"[^\n]*\n|[^\n]+", r"(?s).+"):
        old, new = re.findall(pattern, before), re.findall(pattern, after)
        if max(len(old), len(new)) <= MAX_PIECES:
            break
    pieces: list[Piece] = []
    for how, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
        removed, added = "".join(old[old_from:old_to]), "".join(new[new_from:new_to])
        pieces += [("same", added)] if how == "equal" else [("removed", removed), ("added", added)]
    return [each for each in pieces if each[1]]
