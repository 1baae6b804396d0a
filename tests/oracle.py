"""Scripted models that can play every part of every strategy."""

import json
import re
import zlib

from assay import ToolCall, tool
from assay.testing import ScriptedModel

SAMPLE = {"string": "a point", "array": ["a point"], "number": 0.5}


@tool(effect="read")
def lookup() -> int:
    return 7


def answer_in(request):
    """The answer that a judge is asked to score, or None if this is no such request."""
    found = re.search(r"<answer>\n(.*)\n</answer>\n\nYou are grading", request.prompt, re.DOTALL)
    return found and found[1]


def grade(score, critique="Vague."):
    return json.dumps({"critique": critique, "score": score})


def play(request):
    """The reply depends only on the request, so it is the same after a resume."""
    digest = zlib.crc32(f"{request.prompt}{request.seed}".encode())
    if request.tools and request.messages[-1].role != "tool":
        return ToolCall("lookup")
    if answer_in(request):
        return grade(3 + digest % 6)
    return f"Reply {digest}.\nAnswer: {digest % 3}"


def numbering(name="m", scores=(), **replies):
    """Replies `m1`, `m2` and so on, or by a word in the prompt. Judges with `scores`, in order."""
    left, count = list(scores), iter(range(1, 1000))

    def reply(request):
        if answer_in(request):
            score = left.pop(0)
            return score if isinstance(score, str | Exception) else grade(score)
        found = (text for word, text in replies.items() if word in request.prompt)
        return next(found, None) or f"{name}{next(count)}"

    return ScriptedModel(reply, name=name)


def cast(answers, name="m", typed=True, **insight):
    """The student gives these answers and then the last for ever; the reviewers fill in fields."""
    left = list(answers)
    merged = {"conflicts": [], "complementary": [], "feedback": "Carry the one.", "quality": 0.4}
    merged |= {"correctness": "incorrect", "action": "refine"} | insight

    def reply(request):
        if request.schema is None:
            return left.pop(0) if len(left) > 1 else left[0]
        if not typed:
            return "Plainly put, it is off by one."
        fields = request.schema["properties"]
        if "correctness" in fields:
            return json.dumps(merged)
        return json.dumps({key: SAMPLE[each["type"]] for key, each in fields.items()})

    return ScriptedModel(reply, name=name)


def solver(worked, calculated, name="m", **insight):
    """Gives each list's replies in turn. A bare number is worked out, or calculated, to be that."""
    student = cast([it if isinstance(it, str) else f"Answer: {it}" for it in worked], **insight)
    code = [it if isinstance(it, str) else f"print({it})" for it in calculated]

    def reply(request):
        if request.schema is None and "Print only the final answer" in request.prompt:
            return code.pop(0) if len(code) > 1 else code[0]
        return student._script(request)

    return ScriptedModel(reply, name=name)
