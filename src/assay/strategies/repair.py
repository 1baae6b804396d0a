"""`repair`: answer, check, and revise in the light of the failures, until an answer passes.

It adds the verifier's feedback, and costs one call for each attempt. Feedback can also anchor a
small model to its mistake. So when an answer or a failure repeats, the next attempt starts afresh,
from the question alone.
"""

import logging
import re
from collections import deque

from pydantic import PositiveInt

from assay.core.errors import (
    BudgetExhausted,
    CutOff,
    EmptyReply,
    ProviderError,
    Refused,
    RequestError,
    TurnLimit,
    UsageError,
)
from assay.core.task import Attempt, Outcome, Task
from assay.strategies.attempts import attempt, conclude

FAILURE = """Attempt {number}:
```
{answer}
```
It failed the check.
{feedback}"""

REVISE = """{question}

{failures}

Give a corrected answer that passes the check."""

# Some servers decode greedily at any temperature, so each fresh start also has its own wording.
AFRESH = (
    "Take care over the edge cases.",
    "Use the simplest approach that works.",
    "Meet every requirement exactly as it is stated.",
    "Take a different route from the most obvious one.",
)
AFRESH_TEMPERATURE = 0.8


async def repair(task: Task, *, max_attempts: PositiveInt = 5) -> Outcome:
    if task.verifier is None:
        raise UsageError("repair needs a check: --tests, --check or --schema, or verifier=.")
    history: list[Attempt] = []
    shown: list[Attempt] = []  # the failures since the last fresh start
    turns = deque(task.models)
    restarts = 0

    for number in range(max_attempts):
        model = turns.popleft()
        turns.append(model)
        if not history:
            action, prompt, temperature = "answer", task.question, None
        elif shown:
            action, prompt, temperature = "revise", _revision(task.question, shown), None
        else:
            action, prompt = "restart", f"{task.question}\n\n{AFRESH[restarts % len(AFRESH)]}"
            temperature = AFRESH_TEMPERATURE
            restarts += 1

        answered = any(each.error is None for each in history)
        try:
            latest = await attempt(task, model, prompt, action, temperature)
        except RequestError as error:
            if action != "revise" and not isinstance(
                error, CutOff | EmptyReply | Refused | TurnLimit
            ):
                turns.pop()  # it cannot take even the bare question, and has had its retries
            if not answered and (number == max_attempts - 1 or not turns):
                raise
            latest = Attempt(model=model.name, text=error.text, action=action, error=str(error))
        except (BudgetExhausted, ProviderError) as error:
            if not answered:
                raise
            logging.getLogger("assay").warning("%s", error)
            reason = "budget" if isinstance(error, BudgetExhausted) else "provider_error"
            return conclude(task, history, reason)

        shown = [] if latest.error or is_stuck(latest, history) else [*shown, latest]
        history.append(latest)
        if latest.verdict or not turns:
            break
    return conclude(task, history, None if turns else "provider_error")


def is_stuck(latest: Attempt, earlier: list[Attempt]) -> bool:
    """Whether an attempt repeats an earlier answer, or fails in the same words."""
    failure = _failure(latest)
    return any(
        each.text.split() == latest.text.split() or (failure and _failure(each) == failure)
        for each in earlier
        if each.error is None
    )


def _failure(each: Attempt) -> str:
    """The feedback without what differs from one run to the next: addresses, times, positions."""
    feedback = "" if each.verdict is None else each.verdict.feedback
    return re.sub(r"at 0x[0-9a-f]+|\b\d+\.\d+ ?m?s\b|(?<=\.py:)\d+|(?<=, line )\d+", "", feedback)


def _revision(question: str, shown: list[Attempt]) -> str:
    failures = (
        FAILURE.format(number=number, answer=each.text, feedback=each.verdict.feedback).rstrip()
        for number, each in enumerate(shown, 1)
        if each.verdict is not None
    )
    return REVISE.format(question=question, failures="\n\n".join(failures))
