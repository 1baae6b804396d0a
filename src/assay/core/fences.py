"""Take the code out of a reply that wraps it in Markdown fences and prose."""

import re
from dataclasses import dataclass, replace

from markdown_it import MarkdownIt

from assay.core.code_choice import CodeBlock, chosen_code
from assay.core.fence_repair import PYTHON, balanced
from assay.core.python_text import STARTS_PYTHON, defined_names, parse_python, passages

__all__ = ["Block", "extract_code", "extract_python", "fenced_blocks", "parse_python"]

# Raw HTML would swallow a fence that follows a tag such as <answer>.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable(["inline", "code"])
_ON_ONE_LINE = re.compile(r"```(?:(json|python) )?([^`\n]+)```")


@dataclass(frozen=True)
class Block:
    """A fenced block of code. `lead` is the last line of prose before it."""

    language: str
    code: str
    lead: str = ""


def fenced_blocks(reply: str) -> list[Block]:
    """The reply's non-empty fenced blocks, in order."""
    return [
        Block(each.language, each.code, each.prose.rpartition("\n")[2].lstrip("#> "))
        for each in _fenced(reply)
        if each.code
    ]


def extract_code(reply: str) -> str:
    """The code in a reply, or the whole reply if nothing is fenced.

    A block that is shown as a mistake gives way to another. Python that is spread over several
    blocks is joined, without usage examples, tests, asides and versions that a later block
    replaces. Otherwise the longest block is the code.
    """
    found = _fenced(reply)
    if not any(each.code for each in found) or parse_python(reply):  # a string may hold a fence
        return reply.strip()
    found = [part for each in found for part in _with_bare_code(each)]
    return chosen_code([part for each in found for part in _without_prose(each)]) or reply.strip()


def extract_python(reply: str) -> str:
    """As `extract_code`, and also drops the prose around Python that has no fence."""
    code = extract_code(reply)
    start = STARTS_PYTHON.search(code)
    if not start or parse_python(code) or (code == reply.strip() and fenced_blocks(reply)):
        return code
    if len(parts := _without_prose(CodeBlock("", "python", code))) > 1 or parts[0].code != code:
        return chosen_code(parts) or code
    rest = code[start.start() :]
    ends = [
        len(rest),
        *(gap.start() for gap in re.finditer(r"\n\n+(?=[A-Z][a-z]*,? [a-z`])", rest)),
    ]
    return next((rest[:end] for end in ends[:5] if defined_names(rest[:end])), code)


def _fenced(reply: str) -> list[CodeBlock]:
    if "```" not in reply and "~~~" not in reply:
        return []
    if line := _ON_ONE_LINE.fullmatch(reply.strip()):
        return [CodeBlock("", line[1] or "", line[2].strip())]
    text = balanced(reply.replace("\r\n", "\n").replace("\r", "\n"))
    found, lines, end = [], text.split("\n"), 0
    for token in _MARKDOWN.parse(text):
        if token.type == "fence" and token.map and token.content.strip():
            language = (token.info.lower().split() or [""])[0]
            prose, end = "\n".join(lines[end : token.map[0]]).strip(), token.map[1]
            found.append(CodeBlock(prose, language, token.content.strip("\n")))
    return [*found, CodeBlock("\n".join(lines[end:]).strip())]


def _with_bare_code(block: CodeBlock) -> list[CodeBlock]:
    """A block, after the definitions that stand without a fence in the prose before it."""
    if not STARTS_PYTHON.search(block.prose):
        return [block]
    bare = [
        CodeBlock(prose, "python", code, "aside") if defined_names(code) else CodeBlock(prose)
        for prose, code in passages(block.prose)
    ]
    return [*bare, replace(block, prose="")] if any(each.code for each in bare) else [block]


def _without_prose(block: CodeBlock) -> list[CodeBlock]:
    """The Python in a block that runs on into prose, as one with no closing fence does."""
    if block.language not in PYTHON or not block.code or parse_python(block.code):
        return [block]
    parts = [CodeBlock(prose, block.language, code) for prose, code in passages(block.code)]
    defining = [each.code for each in parts if STARTS_PYTHON.search(each.code)]
    # Code with a syntax error stays whole, so that the error is reported.
    if not defining or not all(map(parse_python, defining)):
        return [block]
    if any(each.code[:1].isspace() and each.prose and _returns(each.code) for each in parts):
        return [block]
    return [replace(parts[0], prose=f"{block.prose}\n{parts[0].prose}".strip()), *parts[1:]]


def _returns(code: str) -> bool:
    return bool(re.search(r"(?m)^[ \t]++(?:return|yield|raise)\b", code))
