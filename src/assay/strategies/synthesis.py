"""The last step of reflection, dialectic and tree search: one answer out of several views."""

from assay.core.prompt import Prompt
from assay.strategies.trail import Trail

DECIDE = Prompt(
    "synthesis.decide",
    """{material}

Using the notes above, answer this question: {question}

Commit to one decision, and state it first. Then say when each side would be the better choice, \
and give measurable triggers, with numbers, for changing course. Keep every concrete figure that \
matters. Be concise, and do not mention the notes.""",
)
# A sum or a program has no sides, so asking for triggers would only invite invention.
SETTLE = Prompt(
    "synthesis.settle",
    """{material}

The notes above may hold mistakes. Keep only what survives your own check, and give one complete \
answer to this question: {question}""",
)


def synthesis_prompt(trail: Trail, material: list[str]) -> str:
    prompt = DECIDE if trail.task.kind == "general" else SETTLE
    return trail.render(prompt, material="\n\n".join(material))
