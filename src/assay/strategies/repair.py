"""The `repair` strategy."""

from pydantic import PositiveInt

from assay.core.prompt import Prompt
from assay.core.task import Attempt, Outcome, Task
from assay.parts.attempt_log import AttemptLog
from assay.parts.loop import AFRESH, improve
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


async def repair(task: Task, *, max_attempts: PositiveInt = 5) -> Outcome:
    async def assess(latest: Attempt) -> str | None:
        return "passed" if latest.verdict else None

    async def revision(shown: list[Attempt]) -> str:
        failures = (
            attempts.render(
                FAILURE, number=number, answer=each.text, feedback=each.verdict.feedback
            )
            for number, each in enumerate(shown, 1)
            if each.verdict is not None
        )
        return attempts.render(REVISE, failures="\n\n".join(failures))

    with AttemptLog(task) as attempts:
        attempts.stop_reason = await improve(
            attempts, max_attempts, assess=assess, revision=revision
        )
    return attempts.outcome()


SPEC = StrategySpec(
    repair,
    does="answer, check, and revise in the light of the failures, until an answer passes.",
    adds="the verifier's feedback, and a fresh sample when it is stuck.",
    costs="one call for each attempt, 1 to 5.",
    calls=lambda task, max_attempts: (1, max_attempts),
    needs="verifier",
    prompts=(FAILURE, REVISE, AFRESH),
)
