"""The `self-refine` strategy.

A model that reviews itself often makes a right answer wrong, so a revision must outscore the
standing answer to replace it.
"""

from pydantic import PositiveInt

from assay.core.prompt import Prompt, headed
from assay.core.task import Attempt, Outcome, Task
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import best_of, faults_of
from assay.parts.loop import AFRESH, improve
from assay.parts.options import Score, judge_for
from assay.parts.spec import StrategySpec
from assay.verifiers.judge import SCORE

REVISE = Prompt(
    "self-refine.revise",
    """{answer}

{critique}

Mend what the critique rightly faults, and keep what is sound. Give only your new answer, in full, \
to this question: {question}""",
)


async def self_refine(
    task: Task,
    *,
    max_attempts: PositiveInt = 3,
    score_threshold: Score = 9,
    structured_output: bool = True,
) -> Outcome:
    judge = judge_for(task, structured=structured_output)

    async def assess(latest: Attempt) -> str | None:
        latest = await attempts.graded(latest, judge)
        if latest.verdict is not None and not latest.verdict:
            return None
        if latest.score is None:
            return "judge_failed"
        if latest is not best_of(attempts.answers):
            return "no_improvement"
        return "good_enough" if latest.score >= score_threshold else None

    async def revision(shown: list[Attempt]) -> str:
        answer = headed("A draft", shown[-1].text)
        critique = headed("A critique of it", faults_of(shown[-1]))
        return attempts.render(REVISE, answer=answer, critique=critique)

    with AttemptLog(task) as attempts:
        attempts.stop_reason = await improve(
            attempts, max_attempts, assess=assess, revision=revision
        )
    return attempts.outcome()


SPEC = StrategySpec(
    self_refine,
    does="answer, have the judge criticise it, and revise for as long as its score rises.",
    adds="nothing from outside, unless the judge is another model.",
    costs="two calls for each attempt, 2 to 6.",
    calls=lambda task, max_attempts, **_: (2, 2 * max_attempts),
    prompts=(REVISE, AFRESH, SCORE),
)
