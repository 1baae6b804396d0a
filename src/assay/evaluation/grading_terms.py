"""What a score depends on besides the grader's name, so that a baseline can be checked against it.

Code goes by its source, which unlike its bytecode is the same under every version of Python.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from assay.answers.base import READER_VERSION
from assay.core.digest import digest_of
from assay.core.key import key_of
from assay.core.task import TaskOptions
from assay.data.question import Question
from assay.evaluation.gold import GoldGrader
from assay.evaluation.grader import Grader
from assay.evaluation.graders import _FunctionGrader

TERMS = {
    "function": "the code of the grader's function",
    "key": "the key",
    "free_text": "the fields of free text",
    "reader": "the way that this release of Assay reads answers",
}


def grading_terms(grader: Grader, options: TaskOptions) -> dict[str, str]:
    """A judge has none, since it sees both sides' answers afresh."""
    if isinstance(grader, _FunctionGrader):
        return {"function": _source_digest(grader._grade)}
    if not isinstance(grader, GoldGrader):
        return {}
    key = key_of(options.key)
    return {
        "reader": str(READER_VERSION),
        "key": _source_digest(key.function) if key else "",
        "free_text": ",".join(sorted(options.free_text or ())),
    }


def tests_digest(question: Question) -> str | None:
    """Of a row's hidden tests, without the sandbox that they run in."""
    if (check := question.hidden_check) is None:
        return None
    match getattr(check, "identity", None):
        case ["asserts", source, setup, *_]:
            return digest_of(source, setup)[:16]
    return _source_digest(check)


def _source_digest(function: Callable[..., Any]) -> str:
    """A lambda's source is its whole line, so it goes by name, as does code with no source."""
    name = str(getattr(function, "__name__", type(function).__name__))
    with suppress(OSError, TypeError):
        if name != "<lambda>":
            return digest_of(inspect.getsource(function).split())[:16]
    return name
