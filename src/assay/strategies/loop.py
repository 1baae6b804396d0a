"""The loop that `repair` and `self-refine` share: propose, assess, revise.

Feedback can anchor a small model to its mistake. So when an answer or a failure repeats, the next
attempt starts afresh, from the question alone.
"""

import re
from collections import deque
from collections.abc import Awaitable, Callable

from assay.core.errors import CutOff, EmptyReply, Refused, TurnLimit
from assay.core.prompt import Prompt
from assay.core.task import Attempt
from assay.strategies.trail import Trail

AFRESH = Prompt("loop.afresh", "{question}\n\n{hint}")
# Some servers decode greedily at any temperature, so each fresh start also has its own wording.
HINTS = (
    "Take care over the edge cases.",
    "Use the simplest approach that works.",
    "Meet every requirement exactly as it is stated.",
    "Take a different route from the most obvious one.",
)
TEMPERATURE = 0.8


async def improve(
    trail: Trail,
    max_attempts: int,
    *,
    assess: Callable[[Attempt], Awaitable[str | None]],
    revision: Callable[[list[Attempt]], str],
) -> str:
    """Returns why it stopped.

    `assess` may amend the latest answer, and gives a reason to stop or None. `revision` makes a
    prompt from the answers since the last fresh start.
    """
    turns = deque(trail.task.models)
    shown: list[Attempt] = []
    restarts = 0
    for number in range(max_attempts):
        model = turns.popleft()
        turns.append(model)
        if number == 0:
            action, prompt, temperature = "answer", trail.task.question, None
        elif shown:
            action, prompt, temperature = "revise", revision(shown), None
        else:
            action, prompt, temperature = "restart", afresh(trail, restarts), TEMPERATURE
            restarts += 1

        if latest := await trail.answer(prompt, model, action, temperature):
            if reason := await assess(latest):
                return reason
            *earlier, latest = trail.answers
            shown = [] if is_stuck(latest, earlier) else [*shown, latest]
            continue
        shown = []
        its_own_doing = isinstance(trail.failure, CutOff | EmptyReply | Refused | TurnLimit)
        if action != "revise" and not its_own_doing:
            turns.pop()  # it cannot take even the bare question, and has had its retries
            if not turns:
                return "provider_error"
    return "max_attempts"


def afresh(trail: Trail, number: int) -> str:
    return trail.render(AFRESH, hint=HINTS[number % len(HINTS)])


def is_stuck(latest: Attempt, earlier: list[Attempt]) -> bool:
    """Whether an attempt repeats an earlier answer, or fails in the same words."""
    failure = _failure(latest)
    return any(
        each.text.split() == latest.text.split() or (failure and _failure(each) == failure)
        for each in earlier
    )


def _failure(each: Attempt) -> str:
    """The feedback without what differs from one run to the next: addresses, times, positions."""
    feedback = "" if each.verdict is None or each.verdict else each.verdict.feedback
    return re.sub(r"at 0x[0-9a-f]+|\b\d+\.\d+ ?m?s\b|(?<=\.py:)\d+|(?<=, line )\d+", "", feedback)
