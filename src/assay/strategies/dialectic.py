"""The `dialectic` strategy.

The thesis comes before the tension is named, so that the very first call gives an answer.
"""

import re

from pydantic import PositiveInt

from assay.core.model import distinct
from assay.core.prompt import Prompt, headed
from assay.core.task import Attempt, Outcome, Task
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import best_of, faults_of
from assay.parts.options import Count, ModelName, in_turn, judge_for
from assay.parts.spec import StrategySpec
from assay.parts.synthesis import SYNTHESIS_PROMPTS, synthesis_prompt
from assay.verifiers.judge import SCORE

TENSION = Prompt(
    "dialectic.tension",
    """Question: {question}

Do two goals pull against each other in this question? If so, name both in one sentence, and do \
not answer the question. If it simply has one right answer, reply with the word NONE.""",
)
ANTITHESIS = Prompt(
    "dialectic.antithesis",
    """Question: {question}

{tension}

Your opponent in a debate said:
{thesis}

Why is your opponent wrong, and what is your own answer to the question? Take the other side, \
{stance}, in at most 200 words.""",
)
STANCES = (
    "at its strongest",
    "as the cheapest and simplest course",
    "as the safest course",
    "as the best course in the long run",
)
_NONE = re.compile(
    r"(?i)\W*(none|no|无|没有)\W*(\n|\Z)|\W*(?-i:NONE)\b|\W*(there is )?no (\w+ )?tension"
    r"|(?s:.*)\b(?-i:NONE)\W*\Z|[^.]*?\b(there is|it has|simply has) (only )?one right answer"
)


async def dialectic(
    task: Task,
    *,
    max_rounds: PositiveInt = 5,
    perspectives: Count = 1,
    discriminator_model: ModelName | None = None,
    structured_output: bool = True,
) -> Outcome:
    judge = judge_for(task, discriminator_model, structured_output)
    lead, rounds = task.models[0], 0

    async def oppose(branch: AttemptLog, index: int) -> Attempt | None:
        turn = (rounds - 1) * perspectives + index
        stance = STANCES[turn % len(STANCES)]
        assert best is not None
        prompt = branch.render(ANTITHESIS, tension=tension, thesis=best.text, stance=stance)
        model = in_turn(task, 1 + turn % max(len(task.models) - 1, 1))
        return await branch.answer(prompt, model, "antithesis", round=rounds)

    with AttemptLog(task) as attempts:
        if not (best := await attempts.answer(task.question, lead, "thesis", round=0)):
            return attempts.outcome()
        named = await attempts.note(attempts.render(TENSION), lead, "tension", round=0)
        tension = headed("The tension", named.text) if named else ""
        best = await attempts.graded(best, judge)
        if named and _NONE.match(named.text):
            attempts.stop_reason = "no_tension"

        while not attempts.stop_reason:
            rounds += 1
            rivals = [each for each in await attempts.each(oppose, range(perspectives)) if each]
            material = [
                tension,
                headed("A first answer", best.text),
                *(headed("An opposing answer", each.text) for each in rivals),
            ]
            if faults := faults_of(best):
                material.append(headed("Faults of the first answer", faults))
            prompt = synthesis_prompt(attempts, material)
            if not (latest := await attempts.answer(prompt, lead, "synthesis", round=rounds)):
                attempts.stop_reason = "synthesis_failed"
                break
            latest = await attempts.graded(latest, judge)
            if (best := best_of([best, latest])) is not latest:
                attempts.stop_reason = "judge_failed" if latest.score is None else "no_improvement"
            elif rounds == max_rounds:
                attempts.stop_reason = "max_rounds"
    score = best_of(attempts.answers).score if attempts.answers else None
    return attempts.outcome(score=score, rounds=rounds, heterogeneous=distinct(task.models) > 1)


SPEC = StrategySpec(
    dialectic,
    does="set an antithesis against the best answer, and synthesise, while the score rises.",
    adds="a rival answer, and the judge's opinion; both count for more from another model.",
    costs="3 calls, and 3 more for each round: typically 6 to 9, at most 18.",
    calls=lambda task, max_rounds, perspectives, **_: (3, 3 + max_rounds * (perspectives + 2)),
    prompts=(TENSION, ANTITHESIS, SCORE, *SYNTHESIS_PROMPTS),
)
