"""The `vote` strategy."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from assay.confidence import stopping
from assay.confidence.stopping import Rule, Tally
from assay.core.task import Outcome, Task
from assay.kernel.context import log
from assay.kernel.scope import current_scope
from assay.parts.attempt_log import AttemptLog
from assay.parts.options import Count, Temperature, in_turn
from assay.parts.poll import Poll
from assay.parts.routes import (
    ROUTE_PROMPTS,
    RoundingComparer,
    Route,
    by_second_route,
    require_short_answer,
)
from assay.parts.spec import StrategySpec
from assay.verifiers.judge import ENTAILS

RuleName = Literal["closing", "lead", "beta", "fixed"]
SAMPLES = 24
LEAD = 3
_SECOND = 1  # the number of the sample that takes the other route


async def vote(
    task: Task,
    *,
    n: Count = SAMPLES,
    stop: RuleName = "closing",
    lead: Count = LEAD,
    threshold: Annotated[float, Field(gt=0.5, lt=1)] = 0.95,
    temperature: Temperature = 0.8,
    route: Route | None = None,
) -> Outcome:
    rule = stop_rule(stop, lead, threshold)
    if route:
        require_short_answer(task)
        rule = rule if stop == "fixed" else partial(stopping.two_routes, otherwise=rule)

    async def draw(numbers: range) -> None:
        takes_route = route is not None and _SECOND in numbers
        await poll.draw(len(numbers) - takes_route, temperature)
        if route and takes_route:
            try:
                other_route = await by_second_route(attempts, route, in_turn(task, _SECOND))
            finally:
                poll.add_failures(attempts.history, "route")
            await poll.add([other_route] if other_route else [])
        tallies = (f"{each.answer[:30]}: {len(each.members)}" for each in count.clusters.found)
        log(f"Votes after {numbers.stop} samples: {'; '.join(tallies) or 'none'}")

    with AttemptLog(task) as attempts:
        poll = Poll(attempts, RoundingComparer) if route else Poll(attempts)
        count = poll.count
        tally = await count.run(rule, n, draw)
        attempts.stop_reason = _why_it_ended(tally, lost=attempts.lost_requests)
    if (leader := await count.leader(prefer_short=not route)) is None:
        found = attempts.outcome(uncounted=count.uncounted())
        finished = found.status != "failed" and found.stop_reason not in (
            "budget",
            "provider_error",
        )
        return replace(
            found, status="failed", stop_reason="no_answer" if finished else found.stop_reason
        )
    outcome = await count.rated(attempts.outcome(attempts.with_answer(leader)))
    if route and not any(each.action == "route" for each in count.voters):
        # Nothing confirmed it by the second route, so that counts as a vote against.
        share = max(count.clusters.sizes) / (len(count.voters) + 1)
        confidence = min(outcome.confidence or share, share)
        outcome = replace(outcome, confidence=confidence, confidence_source="entropy")
    for path, share in outcome.fields.items():
        if attempts.stop_reason == "scattered" and share * len(count.voters) < 1.5:
            current_scope("vote").run.warn_once(
                f"No two samples agree on {path}. If it is free text, leave it out of the vote "
                "with --free-text (in Python, free_text=)."
            )
    return outcome


def _why_it_ended(tally: Tally, lost: int) -> str:
    """`lost` samples never came, through no fault of the model. They might have changed it."""
    if tally.drawn < tally.limit and tally.first > max(tally.second, 1):
        return "agreed"
    if lost >= max(tally.first - tally.second, 1):
        return "provider_error"
    return "max_samples" if tally.drawn == tally.limit else "scattered"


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
    costs="3 calls when they agree (2 with a second route), and up to 24 when they do not.",
    calls=lambda task, n, stop, lead, route, **_: (
        n if stop == "fixed" else min(2 if route else lead, n),
        n,
    ),
    independent=True,
    prompts=(ENTAILS, *ROUTE_PROMPTS),
)
