"""Text as a search reads it: without regard to case, and safe in a plain text column."""

import re
import unicodedata
from typing import Any

import sqlalchemy as sa

from assay.core.keys import masked

SEARCHED_CHARS = 10_000  # of each text

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", _UNSTORABLE.sub(" ", text)).casefold()


def searchable(*texts: object) -> str:
    given = (str(each) for each in texts if each not in (None, ""))
    return folded("\n".join(masked(each)[:SEARCHED_CHARS] for each in given))


def terms_of(search: str) -> list[str]:
    """Its words, and its phrases in double quotes."""
    return [phrase or word for phrase, word in re.findall(r'"([^"]+)"|(\S+)', searchable(search))]


def having(column: Any, search: str) -> list[sa.ColumnElement[bool]]:
    return [column.contains(each, autoescape=True) for each in terms_of(search)]
