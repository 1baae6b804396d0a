"""The `repair` strategy."""

import re
from itertools import count

from pydantic import PositiveInt

from assay.core.prompt import Prompt
from assay.core.task import Attempt, Outcome, Task
from assay.parts.attempt_log import AttemptLog
from assay.parts.loop import AFRESH, afresh, improve
from assay.parts.revisions import is_earlier_revision
from assay.parts.spec import StrategySpec

FAILURE = Prompt(
    "repair.failure",
    """Attempt {number}:
```
{answer}
```
It failed the check.
{feedback}""",
)
REVISE = Prompt(
    "repair.revise",
    """{question}

{failures}

Give a corrected answer that passes the check.""",
)
LEARNED = Prompt(
    "repair.learned",
    """{question}

Earlier answers, which are not shown, failed the check in these ways:
{feedback}""",
    since=2,
)
KEPT_FAILURES = 4


async def repair(task: Task, *, max_attempts: PositiveInt = 5) -> Outcome:
    restarts = count()

    async def assess(latest: Attempt) -> str | None:
        return "passed" if latest.verdict else None

    def question(shown: list[Attempt]) -> str:
        """With what the check said of the answers that a fresh start has dropped."""
        dropped = attempts.answers[: len(attempts.answers) - len(shown)]
        if not dropped or is_earlier_revision(task, "repair"):
            return task.question
        repeated = set(map(_finding, shown))
        findings = [it for it in dict.fromkeys(map(_finding, dropped)) if it and it not in repeated]
        feedback = "\n\n".join(findings[-KEPT_FAILURES:])
        return attempts.render(LEARNED, feedback=feedback) if feedback else task.question

    async def revision(shown: list[Attempt]) -> str:
        failures = (
            attempts.render(FAILURE, number=number, answer=it.text, feedback=it.verdict.feedback)
            for number, it in enumerate(shown, 1)
            if it.verdict is not None
        )
        return attempts.render(REVISE, question=question(shown), failures="\n\n".join(failures))

    async def restart(_: list[Attempt]) -> str:
        return afresh(attempts, next(restarts), question=question([]))

    with AttemptLog(task) as attempts:
        attempts.stop_reason = await improve(
            attempts, max_attempts, assess=assess, revision=revision, restart=restart
        )
    return attempts.outcome()


def _finding(failed: Attempt) -> str:
    """What the check said, without the lines of the answer that a traceback repeats."""
    own = set(map(_bare, failed.text.splitlines()))
    lines = failed.verdict.feedback.splitlines() if failed.verdict is not None else []
    return "\n".join(each for each in lines if _bare(each) not in {*own, ""}).strip()


def _bare(line: str) -> str:
    """Without pytest's margin, quotation marks, or the marks that point into a line."""
    return re.sub(r"\A[E>] ", "", line).strip(" \t'\"`^~")


SPEC = StrategySpec(
    repair,
    does="answer, check, and revise in the light of the failures, until an answer passes.",
    adds="the verifier's feedback, which it keeps when it is stuck and starts afresh.",
    costs="one call for each attempt, 1 to 5.",
    calls=lambda task, max_attempts: (1, max_attempts),
    needs="verifier",
    prompts=(FAILURE, REVISE, LEARNED, AFRESH),
)
