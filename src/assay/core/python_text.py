"""Tell Python from the prose around it, and say what it defines."""

import ast
import re
import warnings
from collections.abc import Iterator

STARTS_PYTHON = re.compile(
    r"(?m)^(?:(?:async )?def \w+\(|class \w+[(:]|import \w|from \S+ import |@\w)"
)
_SENTENCE = r"""[A-Z][a-z']*[,:!.]?(?: +[\w`"'(*]|\s*$)"""
_MARKUP = r"\*\*|[-*] [A-Za-z`*]|\d+\. |</?[a-z]+>|`\w|[\u3040-\u9fff]"
_PROSE = re.compile(f"{_SENTENCE}|{_MARKUP}")
_TRIPLE_QUOTE = re.compile("\"\"\"|'''")


def parse_python(source: str) -> list[ast.stmt]:
    """The top-level statements, or none if the text is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def defined_names(code: str) -> set[str]:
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


def is_prose(line: str) -> bool:
    """Whether a line begins as a sentence does, and is no assignment."""
    return bool(_PROSE.match(line)) and not ("=" in line and parse_python(line))


def passages(text: str) -> Iterator[tuple[str, str]]:
    """Text with no fences as pairs of prose and the code that follows it. Either may be empty."""
    prose: list[str] = []
    code: list[str] = []
    quote = ""
    for line in text.split("\n"):
        if not quote and is_prose(line):
            if code:
                yield "\n".join(prose), "\n".join(code).rstrip()
                prose, code = [], []
            prose.append(line)
        elif code or line.strip():
            code.append(line)
            for mark in _TRIPLE_QUOTE.findall(line):
                quote = "" if mark == quote else quote or mark
    yield "\n".join(prose), "\n".join(code).rstrip()
