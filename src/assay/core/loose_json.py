"""Find JSON in a model's reply, and mend the slips whose meaning is certain.

General repair libraries also guess: they read `[sorry]` as a list, `[1,000]` as two numbers and
`[1, 2, ...]` as complete. A wrong value is worse than another request, so nothing here guesses.
"""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NoReturn

from assay.core.escapes import Unclear, check_escapes, has_stray_backslash, quoted, unescaped

MAX_MEND_CHARS = 100_000

_DOUBLE_QUOTED = r'"(?:[^"\\]|\\[\s\S])*+"'
_SINGLE_QUOTED = r"'(?:[^'\\]|\\[\s\S])*+'"
_NUMBER = r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?"
_WORD = r"true|false|null|True|False|None|NaN|nan|-?Infinity|-?inf"
_TOKEN = re.compile(
    rf"\s*+(r?{_DOUBLE_QUOTED}|r?{_SINGLE_QUOTED}|{_NUMBER}|{_WORD}|[{{}}\[\](),:])"
)
_STRING = re.compile(_DOUBLE_QUOTED)
_STRING_OR_GAP = re.compile(rf"({_DOUBLE_QUOTED})|[,:]|\s+")
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_NOT_NUMBERS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}

_OPENER = re.compile(r"[{\[]")
# An apostrophe opens a string only where a value may stand.
_PYTHON_STRING = rf"(?<=[{{\[,:])\s*+{_SINGLE_QUOTED}?(?=\s*+(?:[,:\]}}]|\Z))"
_BRACKET_OR_STRING = re.compile(rf"[{{}}\[\]]|{_DOUBLE_QUOTED}?|{_PYTHON_STRING}")
_CITATION_OR_CHECKBOX = re.compile(r"\[(\d+| )\]")
_KEY = r"""["'][^"'\n]{1,80}["']\s*:"""
_KEY_BEFORE = re.compile(rf"(?:\A|[,{{])\s*{_KEY}\s*\Z")
_KEY_AFTER = re.compile(rf"\s*+,\s*+{_KEY}")
_INVALID = (ValueError, RecursionError, MemoryError)


@dataclass(frozen=True)
class Span:
    """A bracketed part of a text. It is not `whole` if it is cut short, or part of a larger one."""

    text: str
    start: int
    whole: bool


def as_json(text: str) -> str | None:
    """`text` as valid JSON, or None if it is not JSON or its meaning is not certain."""
    with suppress(Unclear):
        return mended(text)
    return None


def mended(text: str) -> str | None:
    """`text` as valid JSON, allowing trailing commas, stray backslashes and Python's spelling.

    None if it is not JSON. Raises `Unclear` if it is, and may mean something else than it says.
    """
    text = text.strip()
    with suppress(*_INVALID):
        _check(text)
        if "\\" in text:
            for string in _STRING.findall(text):
                check_escapes(string[1:-1])
        return text
    if len(text) > MAX_MEND_CHARS or not (tokens := _tokens(text)):
        return None
    with suppress(*_INVALID):
        tokens = _in_json_spelling(tokens)
        json.loads(" ".join('""' if token[-1] in "\"'" else token for token in tokens))
        text = "".join(_written(tokens, _is_python(text)))
        _check(text)
        return text
    return None


def dumped(value: object) -> str:
    """As `json.dumps`, and never text that `mended` would find unclear."""
    text = json.dumps(value, ensure_ascii=False)
    return _STRING.sub(lambda string: quoted(json.loads(string[0])), text) if "\\" in text else text


def on_one_line(text: str) -> str:
    """Valid JSON, spaced as `json.dumps` would, with every value as it was written."""
    spacing = {",": ", ", ":": ": "}
    return _STRING_OR_GAP.sub(lambda it: it[1] or spacing.get(it[0].strip(), ""), text)


def fits_a_float(number: str) -> bool:
    """Whether a number as written comes back from a float with all its digits."""
    with suppress(ArithmeticError):
        return Decimal(repr(float(number))) == Decimal(number)
    return False


def bracketed(prose: str) -> Iterator[str]:
    """The outermost bracketed spans. One that never closes was cut short, and yields no part."""
    return (span.text for span in spans(prose) if span.whole)


def spans(prose: str) -> Iterator[Span]:
    """The outermost bracketed parts of a text, whole or not."""
    position = 0
    while opener := _OPENER.search(prose, position):
        start, depth = opener.start(), 0
        for token in _BRACKET_OR_STRING.finditer(prose, start):
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            if depth == 0:
                break
        else:
            yield Span(prose[start:], start, whole=False)
            return
        before, position = prose[max(position, start - 100) : start], token.end()
        if not _CITATION_OR_CHECKBOX.fullmatch(prose, start, position):
            is_part = _KEY_BEFORE.search(before) or _KEY_AFTER.match(prose, position)
            yield Span(prose[start:position], start, whole=not is_part)


def _check(text: str) -> None:
    """Raise `ValueError` if this is not JSON, and `Unclear` if reading it would lose something."""
    if text in ("NaN", "Infinity", "-Infinity"):
        raise ValueError(text)
    value = json.loads(text)
    json.dumps(value, ensure_ascii=False).encode()  # refuses half of a surrogate pair
    json.loads(text, object_pairs_hook=_object, parse_constant=_no_number, parse_float=_finite)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and repr(found[key]) != repr(value):
            raise Unclear(f"The key {quoted(key[:80])} has two different values. Give it once.")
        found[key] = value
    return found


def _finite(number: str) -> float:
    return value if math.isfinite(value := float(number)) else _no_number(number)


def _no_number(word: str) -> NoReturn:
    raise Unclear(f"{word[:40]} is not a number that JSON can hold. Give a finite number.")


def _tokens(text: str) -> list[str]:
    """The text's tokens, or none if it holds anything else."""
    tokens, position = [], 0
    while token := _TOKEN.match(text, position):
        tokens.append(token[1])
        position = token.end()
    return tokens if position == len(text) else []


def _is_python(text: str) -> bool:
    return any(token in _PYTHON_WORDS or token.endswith("'") for token in _tokens(text))


def _in_json_spelling(tokens: list[str]) -> list[str]:
    """Without trailing commas, and with JSON's words, keys and lists. Strings stay as they are."""
    kept: list[str] = []
    opened: list[str] = []  # a bracket, and a comma after it once it has held one
    for before, token, after in zip(["[", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token in ("[", "{", "("):
            opened.append(token)
        elif token in ("]", "}", ")"):
            opener = opened.pop() if opened else ""
            is_tuple = opener == "(," or (opener == "(" and before == "(")
            if (token == ")" or "(" in opener) and not (token == ")" and is_tuple and opened):
                raise ValueError("not a tuple inside a value")
        elif token == "," and opened:
            opened[-1] = opened[-1][0] + ","
            if after in ("]", "}", ")") and before not in ("[", "{", "(", ","):
                continue
        elif after == ":" and token.lstrip("-").isdigit():
            token = f'"{token}"'
        kept.append({"(": "[", ")": "]", **_PYTHON_WORDS, **_NOT_NUMBERS}.get(token, token))
    return kept


def _written(tokens: list[str], python: bool) -> Iterator[str]:
    """The tokens as `json.dumps` would write them, except that a number keeps all its digits."""
    careless = any(has_stray_backslash(t[1:-1], python) for t in tokens if t[0] in "\"'")
    for token in tokens:
        if token[0] in "\"'":
            yield quoted(unescaped(token[1:-1], python, careless))
        elif token[0] == "r":
            yield quoted(token[2:-1])
        elif token[-1].isdigit() and fits_a_float(token):
            yield json.dumps(json.loads(token))
        else:
            yield f"{token} " if token in ",:" else token
