"""Find JSON in a model's reply, and mend the slips whose meaning is certain.

General repair libraries also guess: they read `[sorry]` as a list, `[1,000]` as two numbers and
`[1, 2, ...]` as complete. A wrong value is worse than another request, so nothing here guesses.
"""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress

MAX_MEND_CHARS = 100_000

_STRING = r'"(?:[^"\\]|\\[\s\S])*+"?'
_OPENER = re.compile(r"[{\[]")
_BRACKET_OR_STRING = re.compile(r"[{}\[\]]|" + _STRING)
_COMMA_OR_STRING = re.compile(r",(?=\s*+[}\]])|" + _STRING)
_ESCAPE = re.compile(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?')
_CITATION_OR_CHECKBOX = re.compile(r"\[(\d+| )\]")
_INVALID = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)


def as_json(text: str) -> str | None:
    """`text` as valid JSON, allowing trailing commas, bad escapes and Python's spelling."""
    text = text.strip()
    with suppress(*_INVALID):
        _dumped(json.loads(text))
        return text
    if len(text) > MAX_MEND_CHARS:
        return None
    with suppress(*_INVALID):
        return _dumped(json.loads(_COMMA_OR_STRING.sub(_mended, text), strict=False))
    if re.match(r"(True|False|None)\Z|[\[{\s]*+'", text):
        with suppress(*_INVALID), warnings.catch_warnings(action="ignore"):
            return _dumped(ast.literal_eval(text))
    return None


def bracketed(prose: str) -> Iterator[str]:
    """The outermost bracketed spans. One that never closes was cut short, and yields no part."""
    position = 0
    while opener := _OPENER.search(prose, position):
        depth = 0
        for token in _BRACKET_OR_STRING.finditer(prose, opener.start()):
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            if depth == 0:
                break
        else:
            return
        position = token.end()
        if not _CITATION_OR_CHECKBOX.fullmatch(span := prose[opener.start() : position]):
            yield span


def _mended(token: re.Match[str]) -> str:
    if token[0] == ",":
        return ""
    return _ESCAPE.sub(lambda escape: escape[0] if escape[1] else "\\\\", token[0])


def _dumped(value: object) -> str:
    text = json.dumps(value, allow_nan=False, ensure_ascii=False)
    text.encode()  # refuses half of a surrogate pair
    return text
