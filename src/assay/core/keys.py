"""Keep the keys that this process knows out of everything that it stores, logs or reports."""

import hashlib
import json
import re
from typing import Any, TypeVar

T = TypeVar("T")

MASK = "[key]"
# Anything shorter is a placeholder such as "EMPTY", and masking it would garble honest text.
SHORTEST_KEY = 12

_known: tuple[str, ...] = ()


def guard(*keys: str | None) -> None:
    """Mask these from now on."""
    global _known
    if new := {key for key in keys if key and len(key) >= SHORTEST_KEY} - set(_known):
        _known = tuple(sorted({*_known, *new}, key=len, reverse=True))


def masked(text: str, *also: str | None) -> str:
    """`also` are masked however short they are, where they stand as a word."""
    for key in _known:
        text = text.replace(key, MASK)
    for key in filter(None, also):
        text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", MASK, text)
    return text


def sealed(text: str) -> str:
    """With a mark for each key, which a process that knows the key can turn back into it."""
    for key in _known:
        text = text.replace(key, _seal_of(key))
    return text


def unsealed(text: str) -> str:
    for key in _known:
        text = text.replace(_seal_of(key), key)
    return text


def _seal_of(key: str) -> str:
    return f"[key {hashlib.sha256(key.encode()).hexdigest()[:16]}]"


def unfinished_key(text: str) -> int:
    """How many characters at the end of the text could be the start of a key."""
    longest = 0
    for key in _known:
        at = text.find(key[0], max(len(text) - len(key) + 1, 0))
        while at >= 0 and not key.startswith(text[at:]):
            at = text.find(key[0], at + 1)
        longest = max(longest, len(text) - at if at >= 0 else 0)
    return longest


def masked_data(data: T) -> T:
    """JSON data, with every string in it masked."""
    if not _known:
        return data
    text = json.dumps(data)
    return _masked_parts(data) if any(json.dumps(key)[1:-1] in text for key in _known) else data


def _masked_parts(data: Any) -> Any:
    if isinstance(data, dict):
        return {_masked_parts(name): _masked_parts(part) for name, part in data.items()}
    if isinstance(data, list | tuple):
        return [_masked_parts(part) for part in data]
    return masked(data) if isinstance(data, str) else data
