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
_INCIDENTAL = {"output": 2, "console": 2, "text": 2, "plaintext": 2, "sh": 1, "bash": 1, "shell": 1}
_SIDELINE = re.compile(r"(?i)\b(original|old|buggy|wrong|previous|optional|alternative|if you)")
_MAIN_LINE = re.compile(r"(?i)\b(corrected|fixed|final|updated|revised)\b")
_FUTURE = re.compile(r"(?m)^from __future__ import .*\n")
_STARTS_PYTHON = re.compile(
    r"(?m)^(?:(?:async )?def \w+\(|class \w+[(:]|import \w|from \S+ import |@\w)"
)


@dataclass(frozen=True)
class Block:
    """A fenced block of code. `lead` is the last line of prose before it."""

    language: str
    code: str
    lead: str = ""


def fenced_blocks(reply: str) -> list[Block]:
    """The reply's non-empty fenced blocks, in order."""
    if "```" not in reply and "~~~" not in reply:
        return []
    if line := _ON_ONE_LINE.fullmatch(reply.strip()):
        return [Block(line[1] or "", line[2].strip())]
    reply = _CLOSES_AFTER_CODE.sub("\n```", _OPENS_AFTER_PROSE.sub(r"\n\1", reply))
    blocks, lead = [], ""
    for token in _MARKDOWN.parse(reply):
        if token.type == "inline":
            lead = token.content.rpartition("\n")[2]
        elif token.type == "fence" and token.content.strip():
            language = (token.info.lower().split() or [""])[0]
            blocks.append(Block(language, token.content.strip("\n"), lead))
            lead = ""
    return blocks


def extract_code(reply: str) -> str:
    """The code in a reply, or the whole reply if nothing is fenced.

    Python that is spread over several blocks is joined, without usage examples, tests, asides and
    versions that a later block replaces. Otherwise the longest block is the code.
    """
    blocks = fenced_blocks(reply)
    if not blocks or _defined_names(reply):  # bare code may hold a fence in a string
        return reply.strip()
    python = [block for block in blocks if block.language in _PYTHON]
    if python and not parse_python(python[0].code):
        # A fence in a docstring ends the block early.
        whole = reply.partition("```")[2].partition("\n")[2].rpartition("```")[0].strip("\n")
        if _defined_names(whole):
            return whole
    main = [b for b in python if _MAIN_LINE.search(b.lead) or not _SIDELINE.search(b.lead)]
    if joined := _joined(python, main) or _joined(python, python):
        return joined
    return max(reversed(blocks), key=lambda b: (-_INCIDENTAL.get(b.language, 0), len(b.code))).code


def extract_python(reply: str) -> str:
    """As `extract_code`, and also drops the prose around Python that has no fence."""
    code = extract_code(reply)
    start = _STARTS_PYTHON.search(code)
    if not start or parse_python(code):
        return code
    rest = code[start.start() :]
    ends = [
        len(rest),
        *(gap.start() for gap in re.finditer(r"\n\n+(?=[A-Z][a-z]*,? [a-z`])", rest)),
    ]
    return next((rest[:end] for end in ends[:5] if _defined_names(rest[:end])), code)


def parse_python(source: str) -> list[ast.stmt]:
    """The top-level statements, or none if the text is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _joined(blocks: list[Block], main: list[Block]) -> str:
    """The last definition of each name in `main`, after whatever blocks prepare for them."""
    kept: list[str] = []
    defined: set[str] = set()
    chosen = set(main)
    for block in reversed(blocks):
        names = _defined_names(block.code)
        if names - defined and block in chosen:
            defined |= names
        elif names or not kept or not _prepares(block.code, defined):
            continue
        kept.append(block.code)
    code = "\n\n\n".join(reversed(kept))
    if len(kept) > 1:
        code = "".join(dict.fromkeys(_FUTURE.findall(code))) + _FUTURE.sub("", code)
    return code


def _defined_names(code: str) -> set[str]:
    """The functions and classes that a block gives, leaving out tests and bare signatures."""
    statements = parse_python(code)
    if any(isinstance(s, ast.ImportFrom) and s.module == "solution" for s in statements):
        return set()
    names = set()
    for each in statements:
        if isinstance(each, ast.ClassDef):
            if not any(ast.unparse(base).endswith("TestCase") for base in each.bases):
                names.add(each.name)
        elif isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef):
            last = each.body[-1]
            if not (isinstance(last, ast.Expr) and isinstance(last.value, ast.Constant)):
                names.add(each.name)
    return {name for name in names if not re.match(r"test_|Test[A-Z]", name)}


def _prepares(code: str, defined: set[str]) -> bool:
    """Whether a block sets something up, and is no example of using what comes later."""
    setting_up = ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign | ast.For
    uses = (defined | {"print", "input", "solution"}) & set(re.findall(r"\w+", code))
    return not uses and any(isinstance(each, setting_up) for each in parse_python(code))
