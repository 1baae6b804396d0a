"""What strategies share: make and check one attempt, and conclude from a list of them."""

import json

from assay.core.errors import InvalidOutput
from assay.core.fences import extract_code
from assay.core.model import Model
from assay.core.short_answer import short_answer
from assay.core.task import Attempt, Kind, Outcome, Status, Task
from assay.kernel.agent import MAX_TURNS, agent

FORMATS: dict[Kind, str] = {
    "general": "",
    "math": 'Work step by step. End with a line "Answer: <the final answer>".',
    "logic": 'Reason step by step. End with a line "Answer: <your conclusion>".',
    "knowledge": 'End with a line "Answer: <the answer in a few words>".',
    "code": "Reply with the complete code in one code block.",
}


def with_format(task: Task, prompt: str) -> str:
    """The prompt, then the shape that the answer should have. Small models heed the end most."""
    check = task.verifier
    shaped = task.solution_format or (check and check.output_schema is not None)
    fallback = "" if shaped else FORMATS[task.kind]
    parts = [prompt, (check and check.hint) or fallback, task.solution_format]
    return "\n\n".join(filter(None, parts))


async def attempt(
    task: Task,
    model: Model,
    prompt: str,
    action: str = "answer",
    temperature: float | None = None,
    max_turns: int = MAX_TURNS,
) -> Attempt:
    """Get one answer, with the task's tools, and check it if there is a verifier."""
    check = task.verifier
    schema = check.output_schema if check else None
    try:
        value = await agent(
            with_format(task, prompt),
            model=model,
            label=action,
            schema=schema,
            tools=task.tools,
            max_turns=max_turns,
            instructions=task.instructions,
            max_attempts=1,
            temperature=temperature,
            max_tokens=task.max_tokens,
        )
        reply = value if schema is None else json.dumps(value, ensure_ascii=False)
    except InvalidOutput as invalid:
        reply = invalid.text  # the verifier says what is wrong with it
    if check is None:
        text = extract_code(reply) if task.kind == "code" else reply.strip()
        return Attempt(model=model.name, text=text, action=action)
    text = check.extract(reply)
    return Attempt(model=model.name, text=text, action=action, verdict=await check.verify(text))


def conclude(task: Task, history: list[Attempt], stop_reason: str | None = None) -> Outcome:
    """The outcome of the best attempt. An earlier one stands until a later one scores higher."""
    best = max(
        (each for each in history if each.error is None),
        key=lambda each: (bool(each.verdict), _score(each)),
    )
    status: Status = (
        "answered" if best.verdict is None else "verified" if best.verdict else "failed"
    )
    reasons = {"answered": "answered", "verified": "passed", "failed": "max_attempts"}
    return Outcome(
        answer=best.text,
        short_answer=short_answer(best.text, task.kind),
        status=status,
        stop_reason=stop_reason or reasons[status],
        history=history,
    )


def _score(each: Attempt) -> float:
    return 0.0 if each.verdict is None else each.verdict.score or 0.0
