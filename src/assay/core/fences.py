"""Take the code out of a reply that wraps it in Markdown fences and prose."""

import ast
import re
import warnings
from dataclasses import dataclass

from markdown_it import MarkdownIt

# Raw HTML would swallow a fence that follows a tag such as <answer>.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable(["inline", "code"])
_OPENS_AFTER_PROSE = re.compile(r"(?m)(?<=[:.：。]) ?(```\w+)[ \t\r]*$")
_CLOSES_AFTER_CODE = re.compile(r"(?<=[^\s`])```\s*\Z")
_ON_ONE_LINE = re.compile(r"```(?:(json|python) )?([^`\n]+)```")
_PYTHON = {"", "python", "python3", "py"}
_PRINTED = {"output", "console", "text", "plaintext"}


@dataclass(frozen=True)
class Block:
    language: str
    code: str


def fenced_blocks(reply: str) -> list[Block]:
    """The reply's non-empty fenced blocks, in order."""
    if "```" not in reply and "~~~" not in reply:
        return []
    if line := _ON_ONE_LINE.fullmatch(reply.strip()):
        return [Block(line[1] or "", line[2].strip())]
    reply = _CLOSES_AFTER_CODE.sub("\n```", _OPENS_AFTER_PROSE.sub(r"\n\1", reply))
    return [
        Block((token.info.lower().split() or [""])[0], token.content.strip("\n"))
        for token in _MARKDOWN.parse(reply)
        if token.type == "fence" and token.content.strip()
    ]


def extract_code(reply: str) -> str:
    """The code in a reply, or the whole reply if nothing is fenced.

    Python that is spread over several blocks is joined, without usage examples, tests and
    versions that a later block replaces. Otherwise the longest block is the code.
    """
    blocks = fenced_blocks(reply)
    if not blocks or _defined_names(reply):  # bare code may hold a fence in a string
        return reply.strip()
    python = [block.code for block in blocks if block.language in _PYTHON]
    kept: list[str] = []
    defined: set[str] = set()
    for code in reversed(python):
        if (names := _defined_names(code)) - defined:
            kept.append(code)
            defined |= names
        elif kept and _only_prepares(code):
            kept.append(code)
    if kept:
        return "\n\n\n".join(reversed(kept))
    return max(reversed(blocks), key=lambda b: (b.language not in _PRINTED, len(b.code))).code


def parse_python(source: str | bytes) -> list[ast.stmt]:
    """The top-level statements, or none if the text is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _defined_names(code: str) -> set[str]:
    statements = parse_python(code)
    if any(isinstance(s, ast.ImportFrom) and s.module == "solution" for s in statements):
        return set()
    return {
        statement.name
        for statement in statements
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        and not re.match(r"test_|Test[A-Z]", statement.name)
    }


def _only_prepares(code: str) -> bool:
    """Whether a block holds nothing but imports and constants."""
    statements = parse_python(code)
    return bool(statements) and all(
        isinstance(statement, ast.Import | ast.ImportFrom)
        or (isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]).isupper())
        for statement in statements
    )
