"""`dialectic`: set an antithesis against the best answer, and synthesise, while the score rises.

Adds: a rival answer, and the judge's opinion; both count for more from another model.
Costs: 3 calls, and 3 more for each round: typically 6 to 9, at most 18.

The thesis comes before the tension is named, so that the very first call gives an answer.
"""

import re

from pydantic import PositiveInt

from assay.core.model import distinct
from assay.core.prompt import Prompt, headed
from assay.core.task import Attempt, Outcome, Task
from assay.strategies.attempts import best_of, faults_of
from assay.strategies.options import Count, ModelName, in_turn, judge_for
from assay.strategies.synthesis import synthesis_prompt
from assay.strategies.trail import Trail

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

    async def oppose(branch: Trail, index: int) -> Attempt | None:
        turn = (rounds - 1) * perspectives + index
        stance = STANCES[turn % len(STANCES)]
        assert best is not None
        prompt = branch.render(ANTITHESIS, tension=tension, thesis=best.text, stance=stance)
        model = in_turn(task, 1 + turn % max(len(task.models) - 1, 1))
        return await branch.answer(prompt, model, "antithesis", round=rounds)

    with Trail(task) as trail:
        if not (best := await trail.answer(task.question, lead, "thesis", round=0)):
            return trail.outcome()
        named = await trail.note(trail.render(TENSION), lead, "tension", round=0)
        tension = headed("The tension", named.text) if named else ""
        best = await trail.graded(best, judge)
        if named and _NONE.match(named.text):
            trail.stop_reason = "no_tension"

        while not trail.stop_reason:
            rounds += 1
            rivals = [each for each in await trail.each(oppose, range(perspectives)) if each]
            material = [
                tension,
                headed("A first answer", best.text),
                *(headed("An opposing answer", each.text) for each in rivals),
            ]
            if faults := faults_of(best):
                material.append(headed("Faults of the first answer", faults))
            prompt = synthesis_prompt(trail, material)
            if not (latest := await trail.answer(prompt, lead, "synthesis", round=rounds)):
                trail.stop_reason = "synthesis_failed"
                break
            latest = await trail.graded(latest, judge)
            if (best := best_of([best, latest])) is not latest:
                trail.stop_reason = "judge_failed" if latest.score is None else "no_improvement"
            elif rounds == max_rounds:
                trail.stop_reason = "max_rounds"
    score = best_of(trail.answers).score if trail.answers else None
    return trail.outcome(score=score, rounds=rounds, heterogeneous=distinct(task.models) > 1)
