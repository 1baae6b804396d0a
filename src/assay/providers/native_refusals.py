"""What a model refuses, learned from its errors, which name a field only in words.

`Refusals` maps each thing that was refused to what is sent in its place.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from assay.core.model import Request

Refusals = Mapping[tuple[str, Any], Any]

SMALLEST_GUESSED_CAP = 1024
_NAMES = {
    "logprobs": r"logprobs",
    "temperature": r"temperature",
    "top_p": r"\btop_?p\b",
    "seed": r"\bseed\b",
    "reasoning": r"thinking|reasoning|effort",
}
_CAP = re.compile(r"max(?:imum|_?output|_new)?[_ ]?tokens")
_LIMIT = re.compile(r"(?:\d > |model limit of |equal to )(\d+)|to (\d+) \(exclusive")
_ROOM = re.compile(r"(\d+) \+ \d+ > (\d+)")
NAMES_STREAM = re.compile(r"(?i)\bstream|ResponseStream")
NAMES_SCHEMA = re.compile(r"(?i)schema|grammar|output_?(?:config|format)")


def without_refused(request: Request, refusals: Refusals) -> Request:
    changes = {}
    for name in (*_NAMES, "schema"):
        value = getattr(request, name)
        while value is not None and _key(name, value) in refusals:
            value = changes[name] = refusals[_key(name, value)]
    limits = refusals.get(("max_tokens", None)), refusals.get(_room_key(request))
    cap = request.max_tokens and min(filter(None, [request.max_tokens, *limits]))
    return replace(request, **changes, max_tokens=cap)


def refusal_in(message: str, request: Request) -> Refusals:
    """What the error names of the request, if it can be asked without that."""
    said = message.lower()
    if request.max_tokens and _CAP.search(said) and "budget" not in said:
        return _smaller_cap(said, request, request.max_tokens)
    for name, pattern in _NAMES.items():
        if (value := getattr(request, name)) is None or not re.search(pattern, said):
            continue
        if name == "reasoning" and value != "off" and re.search(rf"\b{value}\b", said):
            return {}  # it has levels, but not the one that was chosen
        return {_key(name, value): "low" if value == "off" else None}
    return {}


def schema_refusal(request: Request) -> Refusals:
    return {_key("schema", request.schema): None} if request.schema else {}


def _smaller_cap(said: str, request: Request, cap: int) -> Refusals:
    key = _room_key(request) if "context" in said else ("max_tokens", None)
    if room := _ROOM.search(said):
        fits = int(room[2]) - int(room[1])
    elif limit := _LIMIT.search(said):
        fits = int(limit[1] or int(limit[2]) - 1)
    else:
        fits = cap // 2 if cap // 2 >= SMALLEST_GUESSED_CAP else 0
    return {key: fits} if 0 < fits < cap else {}


def _key(name: str, value: Any) -> tuple[str, Any]:
    """By value, since a model that refuses a temperature of 1.5 may take one of 0."""
    return name, None if name == "seed" else repr(value)


def _room_key(request: Request) -> tuple[str, Any]:
    return "max_tokens", hash(tuple((each.content, each.attachments) for each in request.messages))
