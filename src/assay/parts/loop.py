"""The loop that `repair`, `self-refine` and `panel` share: propose, assess, revise.

Feedback can anchor a small model to its mistake. So when an answer or a failure repeats, the next
attempt starts afresh, without the answers so far.
"""

import re
from collections import deque
from collections.abc import Awaitable, Callable

from assay.core.errors import CutOff, EmptyReply, Refused, TurnLimit
from assay.core.model import Model
from assay.core.prompt import Prompt
from assay.core.task import Attempt
from assay.parts.attempt_log import AttemptLog

AFRESH = Prompt("loop.afresh", "{question}\n\n{hint}")
# Some servers decode greedily at any temperature, so each fresh start also has its own wording.
HINTS = (
    "Take care over the edge cases.",
    "Use the simplest approach that works.",
    "Meet every requirement exactly as it is stated.",
    "Take a different route from the most obvious one.",
)
TEMPERATURE = 0.8


Step = Callable[[list[Attempt]], Awaitable[str | None]]


async def improve(
    attempts: AttemptLog,
    max_attempts: int,
    *,
    assess: Callable[[Attempt], Awaitable[str | None]],
    revision: Step,
    restart: Step | None = None,
    opening: str | None = None,
    propose: Callable[[str, Model, str, float | None], Awaitable[Attempt | None]] | None = None,
    moves_on: Callable[[], bool] = lambda: True,
) -> str:
    """Returns why it stopped.

    `assess` may amend the latest answer, and gives a reason to stop or None. `revision` makes a
    prompt from the answers since the last fresh start, or gives None to accept the answer as it is.
    `restart` does so for a fresh start. `moves_on` says whether the next model takes over.
    """
    turns = deque(attempts.task.models)
    earlier: list[Attempt] = []
    shown: list[Attempt] = []
    restarts, dropped = 0, False
    for number in range(max_attempts):
        prompt: str | None
        if number == 0:
            action, prompt, temperature = "answer", opening or attempts.task.question, None
        elif shown:
            action, prompt, temperature = "revise", await revision(shown), None
        else:
            prompt = await restart(shown) if restart else afresh(attempts, restarts)
            action, temperature, restarts = "restart", TEMPERATURE, restarts + 1
        if prompt is None:
            return "accepted"
        if number and not dropped and moves_on():
            turns.rotate(-1)

        place, dropped = len(attempts.answers), False
        if latest := await (propose or attempts.answer)(prompt, turns[0], action, temperature):
            if reason := await assess(latest):
                return reason
            latest = attempts.answers[place]
            shown = [] if is_stuck(latest, earlier) else [*shown, latest]
            earlier.append(latest)
            continue
        shown = []
        its_own_doing = isinstance(attempts.failure, CutOff | EmptyReply | Refused | TurnLimit)
        if dropped := action != "revise" and not its_own_doing:
            turns.popleft()  # it cannot take even the bare question, and has had its retries
            if not turns:
                return "provider_error"
    return "max_attempts"


def afresh(attempts: AttemptLog, number: int, **fields: str) -> str:
    return attempts.render(AFRESH, hint=HINTS[number % len(HINTS)], **fields)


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
