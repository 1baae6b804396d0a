"""Text as a search reads it: without regard to case, and safe in a plain text column."""

import re
import unicodedata
from typing import Any

import sqlalchemy as sa

from assay.core.keys import masked

SEARCHED_CHARS = 10_000  # of each text

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def searchable(*texts: object) -> str:
    joined = "\n".join(masked(str(it))[:SEARCHED_CHARS] for it in texts if it not in (None, ""))
    return unicodedata.normalize("NFKC", _UNSTORABLE.sub(" ", joined)).casefold()


def having(column: Any, search: str) -> list[sa.ColumnElement[bool]]:
    """Conditions that the column has every word, or phrase in double quotes."""
    parts = re.findall(r'"([^"]+)"|(\S+)', searchable(search))
    return [column.contains(phrase or word, autoescape=True) for phrase, word in parts]
