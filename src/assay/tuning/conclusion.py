"""From a study's samples and tests to a policy, its promise and the evidence."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from assay.core.errors import UsageError
from assay.policy.document import MeanCost
from assay.policy.policy import Policy
from assay.tuning import verdict
from assay.tuning.candidates import Stages
from assay.tuning.cells import MATCHED_WEIGHT
from assay.tuning.collect import Collection, Collector
from assay.tuning.evidence import Evidence, Measured, calibrated
from assay.tuning.figures import CostUnit
from assay.tuning.frontier import described, frontier_of, points_of
from assay.tuning.goal import Goal
from assay.tuning.pool import CALLS, USD, WEIGHED, Pool
from assay.tuning.procedure import TuningStudy
from assay.tuning.result import Tuning
from assay.tuning.search import Test

# Past this share of samples lost to a provider's faults, a policy would be tuned to the outage.
MOST_LOST = 0.1

PolicyMaker = Callable[[int, Stages, dict[str, Any]], Policy]


def conclude(
    blank: Tuning, study: TuningStudy, goal: Goal, take: int | None, policy_for: PolicyMaker
) -> Tuning:
    """`goal` is the one that was tested. `take` is the number of a policy on the frontier."""
    rivals, finding = study.collections, study.finding
    if not rivals:
        return replace(blank, questions=0, summary=verdict.still_labelling(goal))
    cautions = dict.fromkeys(it for each in rivals for it in _cautions(each, goal))
    early = f"It stopped early, with {study.questions:,} of {blank.questions:,} questions done."
    warnings = [*blank.warnings, *study.notes, *[early] * bool(blank.stopped), *cautions]
    found = replace(
        blank, questions=study.questions, warnings=warnings, trained_on=study.trained_on
    )
    if (lost := max(each.lost for each in rivals)) > MOST_LOST:
        return replace(found, summary=verdict.too_many_lost(lost))
    if finding is None:
        learns, stopped = bool(study.trained_on), bool(blank.stopped)
        return replace(found, summary=verdict.too_few(goal, study.questions, stopped, learns))

    evidences = [Evidence(each.pool, finding.chosen_on, each.priced) for each in rivals]
    found = replace(
        found,
        chosen_on=finding.chosen_on,
        tested_on=len(rivals[0].pool) - finding.chosen_on,
        searched=finding.searched,
        cost_unit=_cost_unit(rivals[0].pool),
        baselines=[*_baselines(study, evidences)],
        signals=verdict.signals(rivals[0].pool) if study.rivals[0].rated else "",
    )
    if (test := finding.test) is None:
        return replace(found, summary=verdict.too_dear(goal, found.baselines))
    if finding.certified:
        frontier = frontier_of(finding, evidences, goal)
        test = _taken([it for it, _ in frontier if it.passed], take) if take else test
        points = points_of(frontier, test, [each.wording for each in rivals])
        choice = verdict.choice(goal, points, bool(take), found.cost_unit)
        found = replace(found, frontier=points, choice=choice)
    collector, collection = study.rivals[test.rival], rivals[test.rival]
    found = _with_evidence(found, collector, evidences[test.rival], test.stages)
    if not finding.certified:
        ids = [collector.questions[each.key].id for each in collection.rows if each.usable]
        return replace(
            found, summary=verdict.failed(goal, test, collection.pool, ids, study.questions)
        )

    measured = found.measured
    assert measured
    limits = (measured.tokens, goal.mean_tokens), (measured.usd or 0, goal.mean_usd)
    if any(limit and spent > limit for spent, limit in limits):
        found.warnings.append("Its cost was within the limit when it was chosen, but not after.")
    found.warnings.extend(verdict.of_no_help(goal, test.stages, measured, collection.pool))
    promise = _promise(found, goal, test, collection)
    policy = policy_for(test.rival, calibrated(collection.pool, test.stages), promise)
    return replace(found, certified=True, summary=str(policy.promise), policy=policy)


def _cost_unit(pool: Pool) -> CostUnit:
    if pool.unit == USD:
        return "usd"
    return "weighed tokens" if pool.unit == WEIGHED and pool.models else "tokens"


def _taken(certified: list[Test], number: int) -> Test:
    if number > len(certified):
        raise UsageError(
            f"There is no policy {number} to take: the frontier has {len(certified)} that can be "
            "promised. Run it again without take to see them. Its samples are kept."
        )
    return certified[number - 1]


def _baselines(study: TuningStudy, evidences: list[Evidence]) -> Iterator[Measured]:
    for collector, evidence in zip(study.rivals, evidences, strict=True):
        for stage, each in zip(evidence.pool.first_stages, evidence.baselines(), strict=True):
            if not (stage.is_classifier and collector.has_examples):
                yield replace(each, name=", ".join(filter(None, [each.name, collector.wording])))


def _with_evidence(found: Tuning, asked: Collector, evidence: Evidence, stages: Stages) -> Tuning:
    """A policy that matches a model answers every question, and has no chance of being right."""
    return replace(
        found,
        prompt=None if asked.has_examples else asked.wording or None,
        examples=asked.has_examples,
        stages=list(described(stages)),
        measured=evidence.of(stages, "the policy"),
        curve=[] if asked.matched else evidence.curve(stages),
        calibration=[] if asked.matched else evidence.calibration(stages),
    )


def _promise(found: Tuning, goal: Goal, test: Test, collection: Collection) -> dict[str, Any]:
    asked, measured, accuracy = found.goal, found.measured, goal.min_accuracy
    assert measured
    if not goal.allowed:
        accuracy = round(1 - goal.bound(test.failed, test.tried), 3)
    costs = {**vars(measured), "question_bytes": collection.question_bytes}
    return {
        "says": verdict.promised(asked, accuracy, measured, collection.by_field, test.stages),
        "max_error": goal.max_error,
        "min_accuracy": accuracy,
        "match": goal.match,
        "min_agreement": goal.min_agreement,
        "confidence_level": asked.confidence_level,
        "of": "fields" if collection.by_field else "answers",
        "run": found.run_id,
        "cost": {
            name: costs[name] and float(f"{costs[name]:.3g}") for name in MeanCost.model_fields
        },
    }


def _cautions(collection: Collection, goal: Goal) -> Iterator[str]:
    pool, rows, faults = collection.pool, collection.rows, defaultdict(list)
    for where, fault in (each for row in rows for each in row.faults):
        faults[where].append(fault)
    for where, own in sorted(faults.items()):
        effect = "leave questions out" if where == goal.match else "count against it"
        yield f"Failures in {where} ({len(own):,}) {effect}. One of them: {min(own)}"
    if unusable := len(rows) - len(pool):
        yield f"Questions that {goal.match} gave no answer to ({unusable:,}) are left out."
    if 0 < collection.lost <= MOST_LOST:
        yield "Some samples were lost to the provider's faults. Run it again to draw them."
    if doubted := [each for row in rows for each in row.undecided]:
        shown = "; ".join(sorted(set(doubted))[:3])
        yield (
            f"Answers that could not be compared ({len(doubted):,}) count as differing: {shown}. "
            "Labels, a schema or a key make them comparable."
            if goal.match
            else f"Answers that could not be read or decided ({len(doubted):,}) count as wrong, so "
            f"the error may be lower than it seems: {shown}. If they are right, list them among "
            "the accepted answers, or use labels."
        )
    for each in pool.named:
        if each.stage.strategy and each.right.any() and not each.spent[:, CALLS].any():
            yield (
                f"No model call went through Assay in {each.stage.strategy}, so its cost is "
                "unknown, and is left out of the figures."
            )
    if pool.unit == WEIGHED and pool.models:
        yield (
            f"No prices tell the models apart, so a token of {goal.match} counts as "
            f"{MATCHED_WEIGHT} of another's. See [prices]."
        )
    elif len(pool.models) > 1 and not collection.priced:
        yield "Some prices are unknown, so every model's tokens count alike. See [prices]."
