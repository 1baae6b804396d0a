"""The `vote` strategy."""

from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from assay.confidence import stopping
from assay.confidence.stopping import Rule, Tally, next_draw, winner
from assay.core.task import Outcome, Task
from assay.kernel.context import log
from assay.parts.attempt_log import AttemptLog
from assay.parts.options import Count, Temperature
from assay.parts.poll import Poll
from assay.parts.spec import StrategySpec
from assay.verifiers.judge import ENTAILS

RuleName = Literal["closing", "lead", "beta", "fixed"]
SAMPLES = 24
LEAD = 3


async def vote(
    task: Task,
    *,
    n: Count = SAMPLES,
    stop: RuleName = "closing",
    lead: Count = LEAD,
    threshold: Annotated[float, Field(gt=0.5, lt=1)] = 0.95,
    temperature: Temperature = 0.8,
) -> Outcome:
    rule = stop_rule(stop, lead, threshold)
    with AttemptLog(task) as attempts:
        poll = Poll(attempts)
        while count := next_draw(rule, tally := Tally.of(poll.clusters.sizes, poll.drawn, n)):
            await poll.draw(count, temperature)
            tallies = (f"{each.answer[:30]}: {len(each.members)}" for each in poll.clusters.found)
            log(f"Votes after {poll.drawn} samples: {'; '.join(tallies) or 'none'}")
        agreed = tally.first > max(tally.second, 1)
        attempts.stop_reason = (
            "max_samples" if poll.drawn == n else "agreed" if agreed else "scattered"
        )
    if not poll.voters:
        return attempts.outcome()
    clusters = poll.clusters.found
    lengths = [[poll.voters[i].output_tokens or 0 for i in each.members] for each in clusters]
    chosen = clusters[winner(lengths)]
    return poll.rated(attempts.outcome(poll.voters[chosen.members[0]]), chosen)


def stop_rule(name: RuleName, lead: int = LEAD, threshold: float = 0.95) -> Rule:
    rules: dict[RuleName, Rule] = {
        "closing": partial(stopping.closing, margin=lead),
        "lead": partial(stopping.lead, margin=lead),
        "beta": partial(stopping.beta, threshold=threshold),
        "fixed": stopping.fixed,
    }
    return rules[name]


SPEC = StrategySpec(
    vote,
    does="sample answers until one is far enough ahead, and return it with a confidence.",
    adds="independent samples, most of all from different models.",
    costs="3 calls when they agree, and up to 24 when they do not.",
    calls=lambda task, n, stop, lead, **_: (n if stop == "fixed" else min(lead, n), n),
    independent=True,
    prompts=(ENTAILS,),
)
