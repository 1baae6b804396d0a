"""The panel's student. It writes plain text, so that any model can play the part."""

import re
from dataclasses import dataclass

from assay.answers.short import ShortAnswer
from assay.core.prompt import Prompt, is_chinese
from assay.core.task import Attempt, Kind
from assay.parts.attempt_log import AttemptLog

STUDENT = Prompt(
    "panel.student",
    """{question}

Reply in three parts: "Analysis:" (what is being asked), "Reasoning:" and "Answer:".""",
)
STUDENT_IN_CHINESE = Prompt(
    "panel.student-zh",
    """{question}

分三部分回答：“分析：”（问题问的是什么）、“推理：”和“答案：”。""",
    since=2,
)

_PART = re.compile(
    r"(?im)^[\s#*]*(analysis|reasoning|(?:final )?answer|分析|推理|答案)[\s*]*[:：]\**"
)
_NAMES = {"分析": "analysis", "推理": "reasoning", "答案": "answer", "final answer": "answer"}


@dataclass(frozen=True)
class StudentAnswer:
    """A student's reply, in parts. A missing part is empty, but a missing `answer` is `text`."""

    analysis: str
    reasoning: str
    answer: str
    confidence: float | None
    text: str

    @classmethod
    def of(cls, made: Attempt, kind: Kind) -> "StudentAnswer":
        _, *cut = _PART.split(made.text)
        named = zip(map(str.lower, cut[::2]), cut[1::2], strict=True)
        parts = {_NAMES.get(name, name): text.strip() for name, text in named}
        answer = parts.get("answer") or ShortAnswer("", kind).read(made.text).short or made.text
        found = parts.get("analysis", ""), parts.get("reasoning", "")
        return cls(*found, answer, made.confidence, made.text)


def opening(attempts: AttemptLog) -> str:
    """An answer that a program will read must not be dressed in parts."""
    task = attempts.task
    is_typed = task.labels or task.schema or task.key
    is_checked = task.verifier and task.kind == "general"
    is_read = is_typed or is_checked or task.kind == "code" or task.solution_format
    is_usual = STUDENT.name in task.prompts or task._revision == 1 or not is_chinese(task.question)
    return (
        task.question if is_read else attempts.render(STUDENT if is_usual else STUDENT_IN_CHINESE)
    )
