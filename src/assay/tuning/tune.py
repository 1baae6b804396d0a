"""`tune`: from labelled questions, the cheapest policy that keeps a promise."""

from collections.abc import Callable, Iterable
from typing import Unpack

from assay.core.model import Model
from assay.core.task import Strategy
from assay.data.prompts import Prompts, named_prompts
from assay.data.sources import Data, Source
from assay.evaluation.arms import Arm
from assay.evaluation.graders import GraderChoice
from assay.jobs.estimate import Estimate
from assay.jobs.runner import run_job
from assay.learning.memory import Memory
from assay.learning.remembering import Mode
from assay.parts.routes import Route
from assay.runtime.bridge import sync_twin
from assay.runtime.models import name_to_match
from assay.solving.options import JobKeywords, spelled_out, split
from assay.tuning.goal import CONFIDENCE_LEVEL, Goal
from assay.tuning.plan import TuningPlan
from assay.tuning.result import Tuning


@spelled_out
async def tune(
    data: Data,
    *,
    max_error: float | None = None,
    min_accuracy: float | None = None,
    mean_tokens: float | None = None,
    mean_usd: float | None = None,
    confidence_level: float = CONFIDENCE_LEVEL,
    samples: int | None = None,
    strategies: Iterable[str | Strategy | Arm] = (),
    route: Route | None = None,
    learn: bool = False,
    match: str | Model | None = None,
    min_agreement: float | None = None,
    take: int | None = None,
    grader: GraderChoice = "auto",
    prompt: Prompts | None = None,
    memory: Memory | Mode | bool | None = None,
    on_estimate: Callable[[Estimate], object] | None = None,
    **keywords: Unpack[JobKeywords],
) -> Tuning:
    """Find how to answer such questions: which models, when to stop, escalate or abstain.

        found = await tune("labelled.csv", models=[cheap, dear], max_error=0.05)
        if found.certified:
            found.policy.save("policy.toml")

    The goal is the most answers with at most `max_error` of them wrong (0.05 if none is given), or
    the lowest cost with `min_accuracy`. `mean_tokens` and `mean_usd` limit a question's mean cost;
    alone, they ask for the best accuracy at that cost.

    With a model to `match`, it needs no labels: the goal is the lowest cost at which
    `min_agreement` of the answers (0.95 if none is given) are what that model would say. With
    `learn`, it also tries a classifier, trained on the rows, as a first stage that calls no model.

    It draws up to `samples` answers from each model, and also tries the `strategies`. With a
    `route`, it also tries votes whose second sample is a calculation, alone and before a dearer
    stage. With several templates as `prompt`, it tries each, and the policy pins the one that it
    chose. With `resume_run_id`, only new samples are paid for, and `take` picks another policy of
    the result's `frontier` by its number. The rest is as in `compare`.
    """
    options, launch = split("tune", keywords, memory=memory)
    plan = TuningPlan(
        source=Source.of(data, keywords),
        prompts=named_prompts(prompt),
        options=options,
        goal=Goal(
            max_error=max_error,
            min_accuracy=min_accuracy,
            mean_tokens=mean_tokens,
            mean_usd=mean_usd,
            confidence_level=confidence_level,
            match=name_to_match(match),
            min_agreement=min_agreement,
        ),
        samples=samples,
        strategies=strategies,
        route=route,
        grader=grader,
        learn=learn,
        match=match,
        take=take,
    )
    return await run_job(plan, launch, on_estimate)


tune_sync = sync_twin(tune)
