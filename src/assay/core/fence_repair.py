"""Balance a reply's fences, so that a Markdown parser finds the blocks that its writer meant."""

import re
import textwrap

from assay.core.python_text import STARTS_PYTHON, is_prose, parse_python

PYTHON = {"", "python", "python3", "py"}

_OPENS_AFTER_PROSE = re.compile(r"(?m)(?<=[:.：。]) ?(```\w+)[ \t\r]*$")
_CLOSES_AFTER_CODE = re.compile(r"(?<=[^\s`])```\s*\Z")
_CLOSES_BEFORE_PROSE = re.compile(r"(?m)(?<=[\w)\]}])```[ \t\r]*$")
_FENCE = re.compile(r"([ \t]*)(`{3,}+|~{3,}+)[ \t]*+([^`\s]*+)[^`]*")
_LONG = "`" * 12
_MAX_TRIALS = 30


def balanced(reply: str) -> str:
    """The reply with missing fences added, and longer ones around code that holds a fence."""
    reply = _CLOSES_AFTER_CODE.sub("\n```", _OPENS_AFTER_PROSE.sub(r"\n\1", reply))
    lines = [line for each in reply.split("\n") for line in _split_at_closer(each)]
    if _opens_too_late(lines):
        lines.insert(_start_of_code(lines), "```")
    fences = [(at, fence) for at, line in enumerate(lines) if (fence := _FENCE.fullmatch(line))]
    opener: tuple[int, re.Match[str]] | None = None
    trials, skip_to = _MAX_TRIALS, 0
    for index, (at, fence) in enumerate(fences):
        if at < skip_to:
            continue
        if opener is None:
            opener = at, fence
            continue
        start, first = opener
        if not fence[2].startswith(first[2]):
            continue
        is_python = first[3].lower() in PYTHON
        if is_python and trials > 0 and _ends_in_a_string(lines[start + 1 : at]):
            ends = [end for end, _ in fences[index + 1 : index + trials]] + [len(lines)]
            end = next((end for end in ends if _parses(lines[start + 1 : end])), None)
            trials -= len(ends) if end is None else ends.index(end) + 1
            if end is not None:
                lines[start] = first[1] + _LONG + first[3]
                lines[end : end + 1] = [first[1] + _LONG]
                opener, skip_to = None, end + 1
                continue
        if not fence[3]:
            opener = None
        elif is_python and first[3] and fence[1] == first[1]:  # the block was never closed
            lines[at] = f"{first[1]}{first[2]}\n{lines[at]}"
            opener = at, fence
    return "\n".join(lines)


def _split_at_closer(line: str) -> list[str]:
    """A fence at the end of an indented line of code gets a line of its own."""
    if line.startswith((" ", "\t")) and line.count("`") == 3:
        return _CLOSES_BEFORE_PROSE.sub("\n```", line).split("\n") if "#" not in line else [line]
    return [line]


def _opens_too_late(lines: list[str]) -> bool:
    """Whether the first fence closes code that no fence opened."""
    fences = [(at, fence) for at, line in enumerate(lines) if (fence := _FENCE.fullmatch(line))]
    # Fences in the code's own strings come first, and are passed over.
    outside = (
        index
        for index, (at, _) in enumerate(fences[:_MAX_TRIALS])
        if not _ends_in_a_string(lines[:at])
    )
    if (index := next(outside, None)) is None or (
        index and not _parses_after_prose(lines, fences[index][0])
    ):
        return False
    (at, first), later = fences[index], fences[index + 1 :]
    if first[3] or first[2] != "```" or (len(later) % 2 and not later[0][1][3]):
        return False
    code = "\n".join(lines[_start_of_code(lines) : at]).strip()
    following = next((line for line in lines[at + 1 :] if line.strip()), "")
    if not code or code.endswith(":"):
        return False
    if STARTS_PYTHON.search(code) and parse_python(code):
        return True
    if is_prose(code.rpartition("\n")[2]) or (
        later and not later[0][1][3] and not is_prose(following)
    ):
        return False
    return not following or is_prose(following)


def _start_of_code(lines: list[str]) -> int:
    """The first line that is not prose, or the first fence."""
    return next((at for at, line in enumerate(lines) if line.strip() and not is_prose(line)), 0)


def _parses_after_prose(lines: list[str], end: int) -> bool:
    return _parses(lines[_start_of_code(lines) : end])


def _ends_in_a_string(lines: list[str]) -> bool:
    text = "\n".join(lines)
    return bool(text.count('"""') % 2 or text.count("'''") % 2) and not _parses(lines)


def _parses(lines: list[str]) -> bool:
    return bool(parse_python(textwrap.dedent("\n".join(lines))))
