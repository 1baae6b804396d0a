"""The choice that a tuning leaves: the policies that no other beats in both results and cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from assay.policy.document import Stage
from assay.tuning.candidates import Stages
from assay.tuning.evidence import SIGNAL_NAMES, Evidence, Measured
from assay.tuning.goal import Goal
from assay.tuning.search import Finding, Test

_MOST_CERTIFIED, _MOST_OTHERS = 4, 2


@dataclass(frozen=True, kw_only=True)
class FrontierPoint:
    """A policy on the frontier. Only one that is certified has a `number`, by which to take it."""

    number: int | None
    status: Literal["taken", "certified", "failed its test", "not tested"]
    stages: list[str]
    wording: str
    measured: Measured


def frontier_of(
    finding: Finding, evidences: Sequence[Evidence], goal: Goal
) -> list[tuple[Test, Measured]]:
    """The certified from the cheapest, and then those that would beat them if they were."""
    measured = {
        id(each): evidences[each.rival].of(each.stages, "the policy") for each in finding.tests
    }

    def result(test: Test) -> float:
        found = measured[id(test)]
        return found.coverage if goal.max_error else found.accuracy

    def unbeaten(tests: list[Test], rivals: list[Test]) -> list[Test]:
        kept: list[Test] = []
        for each in sorted(tests, key=lambda it: (it.cost, -result(it), it is not finding.test)):
            others = (it for it in (*rivals, *kept) if it.cost <= each.cost)
            if each is finding.test or all(result(it) < result(each) for it in others):
                kept.append(each)
        return kept

    certified = unbeaten([each for each in finding.tests if each.passed], [])
    within = [it for it in finding.tests if it.failed <= (goal.allowed or 0) * it.tried]
    hopeful = unbeaten([each for each in within if not each.passed and each.tried], certified)
    shown = _spread(certified, _MOST_CERTIFIED, finding.test) + _spread(hopeful, _MOST_OTHERS, None)
    return [(each, measured[id(each)]) for each in shown]


def points_of(
    frontier: Sequence[tuple[Test, Measured]], taken: Test, wordings: Sequence[str]
) -> list[FrontierPoint]:
    return [
        FrontierPoint(
            number=number if test.passed else None,
            status=("taken" if test is taken else "certified")
            if test.passed
            else ("not tested" if test.passed is None else "failed its test"),
            stages=list(described(test.stages)),
            wording=wordings[test.rival],
            measured=measured,
        )
        for number, (test, measured) in enumerate(frontier, 1)
    ]


def described(stages: Stages) -> Iterator[str]:
    for number, stage in enumerate(stages, 1):
        yield f"{stage}; {_rule_of(stage, 'abstain' if number == len(stages) else 'go on')}"


def _rule_of(stage: Stage, otherwise: str) -> str:
    is_weighed = stage.signal == "probability" and stage.samples != 1
    answer = "weigh the votes by probability, and answer" if is_weighed else "answer"
    if stage.answer_at == 0:
        return answer
    if stage.signal == "agreement" and stage.answer_at == 1 and not stage.strategy:
        return f"answer if all agree, or else {otherwise}"
    signal = "agreement" if is_weighed else SIGNAL_NAMES[stage.signal]
    article = "an" if signal == "agreement" else "a"
    return f"{answer} at {article} {signal} of {stage.answer_at:.15g}, or else {otherwise}"


def _spread(tests: list[Test], most: int, kept: Test | None) -> list[Test]:
    """About `most` of them, from both ends and evenly between."""
    places = {round(at * (len(tests) - 1) / (most - 1)) for at in range(most)}
    return [each for at, each in enumerate(tests) if at in places or each is kept]
