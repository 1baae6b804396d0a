"""The `best-of` strategy."""

from typing import Any, Literal

from assay.core.model import Model
from assay.core.task import Attempt, Outcome, Task
from assay.parts.attempt_log import AttemptLog
from assay.parts.options import Count, Temperature, in_turn, judge_for
from assay.parts.spec import StrategySpec
from assay.verifiers.judge import COMPARE, SCORE, Judge


async def best_of(
    task: Task,
    *,
    n: Count = 5,
    judging: Literal["scores", "pairs"] = "scores",
    temperature: Temperature = 0.8,
    structured_output: bool = True,
) -> Outcome:
    judge = None if task.verifier or task.scorer else judge_for(task, structured=structured_output)
    best = None

    async def sample(branch: AttemptLog, number: int) -> Attempt | None:
        return await branch.answer(task.question, in_turn(task, number), "sample", temperature)

    with AttemptLog(task) as attempts:
        if task.verifier:  # one at a time, so that nothing is spent after a pass
            for number in range(n):
                if (latest := await sample(attempts, number)) and latest.verdict:
                    return attempts.outcome()
            return attempts.outcome()
        await attempts.each(sample, range(n))
        different = list({each.text: each for each in reversed(attempts.answers)}.values())[::-1]
        if judge and len(different) > 1 and judging == "scores":
            await attempts.each(lambda branch, each: branch.graded(each, judge), different)
        elif judge:
            for challenger in different:
                best = await _better(attempts, judge, best, challenger) if best else challenger
        if attempts.unjudged and best in (None, *attempts.answers[:1]):
            attempts.stop_reason = "judge_failed"
    return attempts.outcome(best)


async def _better(
    attempts: AttemptLog, judge: Judge, holder: Attempt, challenger: Attempt
) -> Attempt:
    """The challenger has to win in both orders."""
    assert isinstance(judge.model, Model)
    comparing = judge.compare(attempts.task.question, holder.text, challenger.text)
    preference = await attempts.trying(comparing, judge.model, "judge")
    return challenger if preference and preference.winner == "second" else holder


def _calls(task: Task, n: int, judging: str, **_: Any) -> tuple[int, int]:
    if task.verifier or task.scorer or n == 1:
        return 1 if task.verifier else n, n
    return 2 * n, (2 if judging == "scores" else 3) * n


SPEC = StrategySpec(
    best_of,
    does="sample independent answers, and let the verifier, the scorer or the judge pick one.",
    adds="independent samples, and whatever the picker knows.",
    costs="1 to 5 calls with a verifier, 5 with a scorer, and about 10 with the judge.",
    calls=_calls,
    independent=True,
    prompts=(SCORE, COMPARE),
)
