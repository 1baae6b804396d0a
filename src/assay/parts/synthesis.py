"""The last step of reflection, dialectic and tree search: one answer out of several views."""

from assay.core.prompt import Prompt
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
# A sum, a program or a record has no sides, so asking for triggers would invite invention.
SETTLE = Prompt(
    "synthesis.settle",
    """{material}

The notes above may hold mistakes. Keep only what survives your own check, and write one complete \
answer to this question: {question}""",
)


def synthesis_prompt(attempts: AttemptLog, material: list[str]) -> str:
    prompt = DECIDE if shape_of(attempts.task) is None else SETTLE
    return attempts.render(prompt, material="\n\n".join(material))
