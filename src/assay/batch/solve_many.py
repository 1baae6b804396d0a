"""`solve_many`: `assay batch` from Python."""

from collections.abc import Callable
from typing import Unpack

from assay.answers.choose import type_for
from assay.batch.kept import Keep
from assay.batch.matching import goal_to_match
from assay.batch.outcomes import Outcomes, RowsInMemory
from assay.batch.plan import BatchPlan
from assay.core.log import logger
from assay.core.model import Model
from assay.core.task import Strategy
from assay.data.sources import Data, Source
from assay.jobs.estimate import Estimate
from assay.jobs.runner import run_job
from assay.learning.memory import Memory
from assay.learning.remembering import Mode
from assay.policy.policy import PolicyChoice, policy_of
from assay.runtime.bridge import sync_twin
from assay.runtime.connections import guard_keys
from assay.solving.options import JobKeywords, spelled_out, split
from assay.solving.pins import under_policy
from assay.tuning.goal import CONFIDENCE_LEVEL


@spelled_out
async def solve_many(
    rows: Data,
    *,
    prompt: str | None = None,
    strategy: str | Strategy = "auto",
    confidence: bool | int = False,
    memory: Memory | Mode | bool | None = None,
    policy: PolicyChoice | None = None,
    match: str | Model | None = None,
    min_agreement: float | None = None,
    confidence_level: float = CONFIDENCE_LEVEL,
    keep: Keep = "all",
    on_estimate: Callable[[Estimate], object] | None = None,
    **keywords: Unpack[JobKeywords],
) -> Outcomes:
    """Answer every row, and give an `Outcome` for each, in their order.

        found = await solve_many(tickets, prompt="{subject}\\n{body}", labels=["bug", "billing"])
        table = found.to_pandas()

    `rows` is a path, a data frame, or an iterable of dicts or texts, read as by `read_questions`.
    `keep` names the columns that `to_pandas()` carries. The budget is for all the rows.

    With a dear model to `match`, the cheap one in `models` answers the rows that it can, so that
    at least `min_agreement` of all the answers (0.95 if none is given) are what the dear one would
    have said. The result's `promise` says so.

    A row that could not be answered has the status `failed`, and the cause in `details["error"]`.
    If the budget or the provider stops the run, so has each row that was not reached: go on with
    `resume_run_id`. The rest is as in `solve`.
    """
    how = {"prompt": prompt, "strategy": strategy or "auto", "confidence": confidence}
    options, launch = split("solve_many", keywords, memory=memory, **how)
    guard_keys(launch.settings)
    if policy is not None:
        options = under_policy(policy_of(policy), options, launch.settings)
    source = Source.of(rows, keywords, graded=False)
    answered = RowsInMemory(type_for(options, "", None))
    plan = BatchPlan(
        source=source,
        options=options,
        out=answered,
        keep=keep,
        warn=logger.warning,
        match=match,
        goal=goal_to_match(match, min_agreement, confidence_level),
    )
    result = await run_job(plan, launch, on_estimate)
    if result.stopped:
        logger.warning("%s To go on, pass resume_run_id=%r.", result.stopped, result.run_id)
    elif errors := result.statuses["error"]:
        logger.warning("Rows with an error: %d. The first: %s", errors, result.first_error)
    for note in result.match.notes if result.match else ():
        logger.warning("%s", note)
    return Outcomes(answered.rows, rows, result)


solve_many_sync = sync_twin(solve_many)
