"""From a collection of samples to a policy, its promise and the evidence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from assay.policy.document import MeanCost
from assay.policy.policy import Policy
from assay.tuning import verdict
from assay.tuning.candidates import Stages
from assay.tuning.collect import Collection
from assay.tuning.evidence import Evidence, calibrated
from assay.tuning.result import Tuning
from assay.tuning.search import search

# Past this share of samples lost to a provider's faults, a policy would be tuned to the outage.
MOST_LOST = 0.1


def conclude(
    blank: Tuning,
    rivals: Sequence[Collection],
    ids: Sequence[object],
    policy_for: Callable[[int, Stages, dict[str, Any]], Policy],
) -> Tuning:
    """`rivals` has the samples of each prompt."""
    collection = rivals[0]
    pool, asked, of = collection.pool, blank.goal, "fields" if collection.by_field else "answers"
    goal = asked.for_shares() if collection.by_field else asked
    cautions = dict.fromkeys(it for each in rivals for it in _cautions(each, blank))
    found = replace(blank, questions=len(pool), warnings=[*blank.warnings, *cautions])
    if len(pool) < goal.least_questions:
        return replace(found, summary=verdict.too_few(goal, len(pool), stopped=True))

    if (lost := max(each.lost for each in rivals)) > MOST_LOST:
        return replace(found, summary=verdict.too_many_lost(lost))

    finding = search(pool, goal, *(each.pool for each in rivals[1:]))
    evidences = [Evidence(each.pool, finding.chosen_on, each.priced) for each in rivals]
    found = replace(
        found,
        chosen_on=finding.chosen_on,
        searched=finding.searched,
        baselines=[
            replace(it, name=", ".join(filter(None, [it.name, each.wording])))
            for each, evidence in zip(rivals, evidences, strict=True)
            for it in evidence.baselines()
        ],
    )
    if (test := finding.test) is None:
        return replace(found, summary=verdict.too_dear(found.baselines))
    collection, evidence = rivals[test.rival], evidences[test.rival]
    pool, measured = collection.pool, evidence.of(test.stages, "the policy")
    found = replace(
        found,
        prompt=collection.wording or None,
        stages=list(_described(test.stages)),
        measured=measured,
        curve=evidence.curve(test.stages),
        calibration=evidence.calibration(test.stages),
    )
    if not finding.certified:
        return replace(found, summary=verdict.failed(goal, test, pool, ids))

    accuracy = goal.min_accuracy
    if not goal.allowed:
        accuracy = round(1 - goal.bound(test.failed, test.tried), 3)
    promise = {
        "says": verdict.promised(asked, accuracy, measured, collection.by_field),
        "max_error": goal.max_error,
        "min_accuracy": accuracy,
        "confidence_level": asked.confidence_level,
        "of": of,
        "run": found.run_id,
        "cost": {
            name: value and float(f"{value:.3g}")
            for name, value in {
                **vars(measured),
                "question_bytes": collection.question_bytes,
            }.items()
            if name in MeanCost.model_fields
        },
    }
    limits = (measured.tokens, goal.mean_tokens), (measured.usd or 0, goal.mean_usd)
    if any(limit and spent > limit for spent, limit in limits):
        found.warnings.append("Its cost was within the limit when it was chosen, but not after.")
    policy = policy_for(test.rival, calibrated(pool, test.stages), promise)
    return replace(found, certified=True, summary=str(policy.promise), policy=policy)


def _described(stages: Stages) -> Iterator[str]:
    for stage in stages:
        otherwise = "abstain" if stage is stages[-1] else "go on"
        if stage.answer_at == 0:
            yield f"{stage}; answer"
        elif stage.answer_at == 1 and not stage.strategy:
            yield f"{stage}; answer if all agree, or else {otherwise}"
        else:
            yield f"{stage}; answer at an agreement of {stage.answer_at:g}, or else {otherwise}"


def _cautions(collection: Collection, blank: Tuning) -> Iterator[str]:
    pool = collection.pool
    if blank.stopped:
        yield f"It stopped early, with {len(pool):,} of {blank.questions:,} questions done."
    for where, faults in sorted(collection.faults.items()):
        yield f"Failures in {where} ({len(faults):,}) count against it. One of them: {min(faults)}"
    if 0 < collection.lost <= MOST_LOST:
        yield "Some samples were lost to the provider's faults. Run it again to draw them."
    if doubted := collection.undecided:
        yield (
            f"Answers that could not be read or decided ({len(doubted):,}) count as wrong, so the "
            f"error may be lower than it seems: {'; '.join(sorted(set(doubted))[:3])}. If they are "
            "right, list them among the accepted answers, or use labels."
        )
    if len(pool.models) > 1 and not collection.priced:
        yield "Some prices are unknown, so every model's tokens count alike. See [prices]."
