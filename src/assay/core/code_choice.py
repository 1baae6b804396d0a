"""Choose, among a reply's blocks of code, those that are its answer."""

import ast
import re
from dataclasses import dataclass, replace

from assay.core.fence_repair import PYTHON
from assay.core.introductions import Role, role_of, warns_against
from assay.core.python_text import defined_names, parse_python

_INCIDENTAL = {"output": 2, "console": 2, "text": 2, "plaintext": 2, "sh": 1, "bash": 1, "shell": 1}
_FUTURE = re.compile(r"(?m)^from __future__ import .*\n")
_DEFINES = re.compile(r"\b(?:def|class|lambda)\b")


@dataclass(frozen=True)
class CodeBlock:
    """A block of code, with all the prose since the block before it. The last may have no code."""

    prose: str
    language: str = ""
    code: str = ""
    role: Role = "answer"


def chosen_code(found: list[CodeBlock]) -> str:
    """The code that is the answer. Empty if the only code is shown as what not to write."""
    blocks = _with_roles(found)
    mistakes = [each for each in blocks if each.role == "mistake"]
    others = [each for each in blocks if each.role != "mistake"]
    if mistakes and not _replaces(others, mistakes):
        if all(warns_against(each.prose) for each in mistakes):
            return ""
        others, mistakes = (
            [replace(b, role="answer") if b.role == "mistake" else b for b in blocks],
            [],
        )
    python = [each for each in others if each.language in PYTHON]
    main = [each for each in python if each.role == "answer"]
    asides = [each for each in python if each.role != "example"]
    if joined := _joined(python, main) or _joined(python, asides) or _joined(python, python):
        return _with_helpers(joined, mistakes)
    return max(
        reversed(others),
        key=lambda b: (-_INCIDENTAL.get(b.language, 0), b.role != "example", len(b.code)),
    ).code


def _with_roles(found: list[CodeBlock]) -> list[CodeBlock]:
    """The passages that have code, each with the part that the prose around it gives it."""
    blocks: list[CodeBlock] = []
    between: list[list[str]] = [[]]
    for each in found:
        between[-1].append(each.prose)
        if each.code:
            blocks.append(each)
            between.append([])
    prose = ["\n".join(parts).strip() for parts in between]
    roles = [role_of(prose[at], each.code, prose[at + 1]) for at, each in enumerate(blocks)]
    return [
        replace(each, prose=before, role=each.role if role == "answer" else role)
        for each, before, role in zip(blocks, prose, roles, strict=False)
    ]


def _replaces(others: list[CodeBlock], mistakes: list[CodeBlock]) -> bool:
    """Whether one of the other blocks is code of the same sort as the mistakes."""
    languages = {each.language for each in mistakes}
    defines = any(each.language in PYTHON and defined_names(each.code) for each in mistakes)
    return any(
        each.language in PYTHON
        and (
            defined_names(each.code)
            or (_DEFINES.search(each.code) and "test" not in each.code.lower())
        )
        if defines
        else each.role != "example"
        and (each.language in languages or each.language not in _INCIDENTAL)
        for each in others
    )


def _with_helpers(code: str, mistakes: list[CodeBlock]) -> str:
    """The code, after any disowned block that alone defines something that it calls."""
    needed = set(re.findall(r"(?<![\w.])(\w++)\(", code)) - set(
        re.findall(r"\b(?:def|class|import|as) (\w+)", code)
    )
    helpers = [each.code for each in mistakes if defined_names(each.code) & needed]
    return _in_one_file([*helpers[-1:], code])


def _joined(blocks: list[CodeBlock], main: list[CodeBlock]) -> str:
    """The last definition of each name in `main`, after whatever blocks prepare for them."""
    kept: list[str] = []
    defined: set[str] = set()
    chosen = set(main)
    for block in reversed(blocks):
        names = defined_names(block.code)
        if names - defined and block in chosen:
            defined |= names
        elif names or not kept or not _prepares(block.code, defined):
            continue
        kept.append(block.code)
    return _in_one_file(kept[::-1])


def _in_one_file(parts: list[str]) -> str:
    code = "\n\n\n".join(parts)
    if len(parts) > 1:
        code = "".join(dict.fromkeys(_FUTURE.findall(code))) + _FUTURE.sub("", code)
    return code


def _prepares(code: str, defined: set[str]) -> bool:
    """Whether a block sets something up, and is no example of using what comes later."""
    setting_up = ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign | ast.For
    words = set(re.findall(r"\w+", code))
    uses = words & defined or words & {"print", "input", "solution"}
    return not uses and any(isinstance(each, setting_up) for each in parse_python(code))
