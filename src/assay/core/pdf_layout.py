"""The text of a PDF's page, laid out so that a table's cells stay under their headings."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

# In heights of a line.
_CELL_GAP = 0.8  # a wider gap than this is no space between words
_SAME_ROW = 0.4
_SMALLER, _RAISED = 0.9, 0.1

_PROSE_CHARS = 30  # in a line of a column of prose, at the least
_MAX_WIDTH = 240  # characters

# pdfium writes these for a hyphen that ends a line.
HYPHENS = {0xFFFE: "-", 2: "-"}


@dataclass
class _Phrase:
    """Characters that stand together, in pdfium's `line`. Its place is that of upright text."""

    text: str
    line: int
    turns: int  # quarter turns
    left: float
    right: float
    middle: float
    height: float


def laid_out(layer: Any) -> str | None:
    """None if pdfium's own text loses nothing: no phrases are side by side, and none is raised."""
    phrases = _phrases(layer)
    rows = _rows(phrases)
    if is_prose := _flows_in_columns(rows):
        rows = [list(line) for _, line in groupby(phrases, lambda each: each.line)]
    if all(len(each) == 1 for each in rows):
        is_raised = any("^" in each.text for each in phrases)
        return _whole("\n".join(each.text for each in phrases)) if is_raised else None
    margin = min(each.left for each in phrases if each.turns == rows[0][0].turns)
    widths = sorted((each.right - each.left) / len(each.text) for each in phrases)
    pitch = max(widths[len(widths) // 2], 1)
    lines = []
    for row in rows:
        line = ""
        for each in sorted(row, key=lambda it: it.left):
            column = min(round((each.left - margin) / pitch), _MAX_WIDTH)
            line = (line and f"{line}  ").ljust(column) + each.text
        lines.append(line.lstrip() if is_prose and len(row) == 1 else line)
    return _whole("\n".join(lines))


def _whole(text: str) -> str:
    """pdfium may give a character as two halves of UTF-16."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _rows(phrases: list[_Phrase]) -> list[list[_Phrase]]:
    """From the top down. Text that runs the way that most does comes first."""
    usual = Counter(each.turns for each in phrases).most_common(1)[0][0] if phrases else 0
    rows: list[list[_Phrase]] = []
    for each in sorted(phrases, key=lambda it: (it.turns != usual, it.turns, -it.middle)):
        if rows and _are_level(rows[-1][0], each):
            rows[-1].append(each)
        else:
            rows.append([each])
    return rows


def _flows_in_columns(rows: list[list[_Phrase]]) -> bool:
    """Whether much of it is prose in columns, which were written one after another."""
    prose = ({it.line for it in row if len(it.text) >= _PROSE_CHARS} for row in rows)
    return 3 * sum(len(lines) > 1 for lines in prose) > len(rows)


def _are_level(one: _Phrase, other: _Phrase) -> bool:
    limit = _SAME_ROW * max(one.height, other.height)
    return one.turns == other.turns and abs(one.middle - other.middle) <= limit


def _phrases(layer: Any) -> list[_Phrase]:
    """Empty if the text runs down the page, as Japanese may, and so has no rows."""
    phrases: list[_Phrase] = []
    was_raised, strays = False, 0
    for char in _characters(layer):
        last = phrases[-1] if phrases else None
        if last and _goes_on(last, char):
            raised = _is_raised(char, last)
            last.text += f"^{char.text.lstrip()}" if raised and not was_raised else char.text
            last.left, last.right = min(last.left, char.left), max(last.right, char.right)
            was_raised, strays = raised, strays + (abs(char.middle - last.middle) > last.height)
        else:
            phrases.append(replace(char, text=char.text.lstrip()))
            was_raised = False
    return [] if 2 * strays > layer.count_chars() else phrases


def _goes_on(phrase: _Phrase, char: _Phrase) -> bool:
    if not char.text.startswith(" "):
        return True
    gap = max(char.left - phrase.right, phrase.left - char.right)
    return gap <= _CELL_GAP * phrase.height and (
        _are_level(phrase, char) or _is_raised(char, phrase)
    )


def _is_raised(char: _Phrase, phrase: _Phrase) -> bool:
    """As a power or the number of a footnote is, which must not join the digits before it."""
    rise = (char.middle - phrase.middle) / max(phrase.height, 1)
    return char.height < _SMALLER * phrase.height and _RAISED < rise < 1


def _characters(layer: Any) -> Iterator[_Phrase]:
    """Each that can be seen, with a space before it if there is one."""
    from pypdfium2 import raw

    line, space, box, handle = 0, "", raw.FS_RECTF(), layer.raw
    for index in range(layer.count_chars()):
        code = raw.FPDFText_GetUnicode(handle, index)
        char = HYPHENS.get(code) or chr(min(code, 0x10FFFF))
        if char.isspace() or not code:
            line, space = line + (char == "\n"), " "
            continue
        raw.FPDFText_GetLooseCharBox(handle, index, box)
        turns = round(raw.FPDFText_GetCharAngle(handle, index) / (math.pi / 2)) % 4  # clockwise
        left, bottom, right, top = box.left, box.bottom, box.right, box.top
        for _ in range(turns):
            left, bottom, right, top = -top, left, -bottom, right
        yield _Phrase(space + char, line, turns, left, right, (top + bottom) / 2, top - bottom)
        line, space = (line + 1, " ") if code in HYPHENS else (line, "")
