"""The `auto` strategy."""

import random
from dataclasses import replace
from functools import partial

from assay.core.model import distinct
from assay.core.task import Outcome, Task
from assay.kernel.scope import current_scope
from assay.kernel.step import chance_for, journaled
from assay.memory.bandit import Record, thompson
from assay.memory.knowledge import Knowledge
from assay.parts.attempts import has_own_check
from assay.parts.revisions import is_earlier_revision
from assay.parts.spec import StrategySpec
from assay.strategies import agentic, best_of, reflection, repair, single, vote
from assay.strategies.panel.panel import WITHOUT_OPINIONS

MAX_CALLS = 12
SHORT_KINDS = ("math", "logic", "knowledge")
# A strategy's record counts from this many verified results on the type.
LEAST_RESULTS = 5
COST_WEIGHT = 0.03
_DRAWS = 200

# Each with the calls that it usually makes.
_CHOICES = {
    "repair": (repair.SPEC, 2),
    "best-of": (best_of.SPEC, 2),
    "agentic": (agentic.SPEC, 3),
    "vote": (replace(vote.SPEC, run=partial(vote.vote, n=MAX_CALLS)), 5),
    "panel": (WITHOUT_OPINIONS, 3),
    "reflection": (reflection.SPEC, 10),
    "single": (single.SPEC, 1),
}


async def auto(task: Task) -> Outcome:
    scope, (names, reason) = current_scope("auto"), fitting(task)
    asked = [task.question, task.kind, names]

    async def choose() -> dict[str, str]:
        records = Knowledge(task.kind, task.recalled.tallies).records("strategy")
        chance = chance_for(scope, asked) if task.recalled.learns else None
        if (name := by_record({each: records[each] for each in names}, chance)) == names[0]:
            return {"strategy": name, "reason": reason}
        both = (f"{n} {records[n].wins:.0f} of {records[n].tries:.0f}" for n in (name, names[0]))
        why = f"the bandit drew it, from verified {task.kind} answers: {', '.join(both)} right"
        return {"strategy": name, "reason": why}

    chosen = await journaled(scope, "choice", asked, choose)
    if task.entailment == "auto":  # the judge's calls would pass the limit
        task = replace(task, entailment="none")
    outcome = await _CHOICES[chosen["strategy"]][0].run(task)
    assert isinstance(outcome, Outcome)
    return replace(outcome, details={**outcome.details, "auto": chosen})


def fitting(task: Task) -> tuple[list[str], str]:
    """The strategies that suit the task, and why the first does best."""
    roster = ["reflection"] if distinct(task.models) > 1 else []
    if task.key and not task.tools and not has_own_check(task):
        return ["vote", "single"], "a key says which answers are the same"
    if task.verifier:
        return ["repair", "best-of"], "there is a check"
    if task.tools:
        return ["agentic"], "there are tools"
    if task.labels:
        return ["vote", "single"], "the answer is a label"
    if task.kind == "math" and _is_embedded(task) and not is_earlier_revision(task, "auto"):
        why = "an embedded model gains more from checked sums than from a vote"
        return ["panel", "single", "vote", *roster], why
    if task.kind in SHORT_KINDS:
        return ["vote", "single", *roster], f"a {task.kind} question has a short answer"
    if task.kind == "general" and roster:
        return ["reflection", "single", "vote"], "the question is open, and there is a roster"
    others = ["vote"] if task.kind == "general" else roster
    return ["single", *others], "there is no check, tool or short answer to gain from"


def _is_embedded(task: Task) -> bool:
    """Small models, on which other strategies lead than on large ones. See docs/measurements.md."""
    return all(each.name.startswith("local:") for each in task.models)


def by_record(records: dict[str, Record], chance: random.Random | None) -> str:
    """The first stands until it, or another, has a record.

    With a `chance`, memory will learn the result, so the bandit explores: it also tries the second,
    unless that is to give up one plain call. With none, it takes its most frequent draw.
    """
    first, *others = records
    known = [name for name, each in records.items() if each.tries >= LEAST_RESULTS]
    untried = others[:1] if chance and first in known and first != "single" else []
    arms = {
        name: replace(records[name], tokens=records[name].tries * _CHOICES[name][1])
        for name in dict.fromkeys([first, *known, *untried])
    }
    if len(arms) == 1 or (first not in known and not chance):
        return first
    times, chance = (1, chance) if chance else (_DRAWS, random.Random(0))
    draws = [thompson(arms, {}, 1, COST_WEIGHT, chance)[0] for _ in range(times)]
    return max(arms, key=draws.count)


SPEC = StrategySpec(
    auto,
    does="choose a strategy by what the task has, and by verified results on its type.",
    adds="what its choice does.",
    costs="what its choice does, and at most 12 calls, tool turns apart.",
    calls=lambda task: (1, MAX_CALLS),
    prompts=tuple(it for each in _CHOICES.values() for it in each[0].prompts),
    memory="records",
)
