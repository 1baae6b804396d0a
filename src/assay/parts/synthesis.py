"""The last step of reflection, dialectic and tree search: one answer out of several views."""

from functools import partial

from assay.core.prompt import Prompt, is_chinese, is_foreign
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import shape_of

DECIDE = Prompt(
    "synthesis.decide",
    """{material}

Now write your own final answer to this question: {question}

Give three parts, and keep every figure that matters:
Decision: the one thing to do, and why.
When each side wins: the conditions that favour each.
Triggers: measurable signs, with numbers, that it is time to change course.""",
)
# A small model copies headings as they are given, whatever language it is told to write in.
DECIDE_IN_CHINESE = Prompt(
    "synthesis.decide-zh",
    """{material}

现在写出你自己对这个问题的最终回答：{question}

分三部分写，并保留所有重要的数字：
决定：应该做的一件事，以及理由。
各方案的适用条件：什么情况下哪个方案更好。
调整信号：可以用数字衡量的、说明该改变做法的迹象。""",
    since=2,
)
HEADINGS = Prompt(
    "synthesis.headings", "Write the headings in the language of the question.", since=2
)
# A sum, a program or a record has no sides, so asking for triggers would invite invention.
SETTLE = Prompt(
    "synthesis.settle",
    """{material}

The notes above may hold mistakes. Keep only what survives your own check, and write one complete \
answer to this question: {question}""",
)
SYNTHESIS_PROMPTS = (DECIDE, DECIDE_IN_CHINESE, HEADINGS, SETTLE)


def synthesis_prompt(attempts: AttemptLog, material: list[str]) -> str:
    task, render = attempts.task, partial(attempts.render, material="\n\n".join(material))
    if shape_of(task) is not None:
        return render(SETTLE)
    if DECIDE.name in task.prompts or task._revision == 1 or not is_foreign(task.question):
        return render(DECIDE)
    if is_chinese(task.question):
        return render(DECIDE_IN_CHINESE)
    return f"{render(DECIDE)}\n\n{render(HEADINGS)}"
