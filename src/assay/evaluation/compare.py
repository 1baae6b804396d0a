"""`compare`: does a strategy beat one good call on these questions, at equal cost?"""

from collections.abc import Callable, Iterable
from typing import Unpack

from assay.core.task import Strategy
from assay.data.prompts import Prompts, named_prompts
from assay.data.sources import Data, Source
from assay.evaluation.arms import Arm
from assay.evaluation.comparison import Comparison
from assay.evaluation.figures import FailIf
from assay.evaluation.graders import GraderChoice
from assay.evaluation.history import BaselineChoice
from assay.evaluation.plan import ComparisonPlan
from assay.evaluation.runner import MemoryUse
from assay.jobs.estimate import Estimate
from assay.jobs.runner import run_job
from assay.learning.memory import Memory
from assay.policy.policy import PolicyChoice, policy_of
from assay.runtime.bridge import sync_twin
from assay.solving.options import JobKeywords, spelled_out, split


@spelled_out
async def compare(
    data: Data,
    strategies: Iterable[str | Strategy | Arm] = (),
    *,
    policy: PolicyChoice | None = None,
    grader: GraderChoice = "auto",
    prompt: Prompts | None = None,
    repeats: int = 1,
    margin: float = 0.05,
    baselines: bool = True,
    all_pairs: bool = False,
    same_draft: bool = False,
    memory: MemoryUse | Memory = "auto",
    by: str | None = None,
    baseline: BaselineChoice | None = None,
    baseline_arm: str | None = None,
    fail_if: FailIf | None = None,
    tag: str | None = None,
    on_estimate: Callable[[Estimate], object] | None = None,
    **keywords: Unpack[JobKeywords],
) -> Comparison:
    """Put the same questions to each strategy, and set the others against the first.

        print(await compare("questions.csv", ["single", "vote", my_strategy]))

    A `policy` is one more arm. The others get its type and prompts, and by default its models.
    `data` is a file, a folder, a data set's name, a data frame, or a list of `Question`s or dicts,
    read as by `read_questions`. Several templates as `prompt`, in a list or a dict by name, are
    rivals. `grader` is `auto`,
    `exact`, `numeric`, `math`, `choice`, `fields`, `tests`, `judge`, a `Judge`, or a function of
    `(answer, question)` that gives a score from 0 to 1. An answer that may be the gold one in other
    words goes to the `judge` if you name one, and is otherwise counted apart.

    `by` gives the results for each value of that column too. `baseline` is an earlier comparison to
    set the arms against: a `Comparison`, a file of its JSON, its run's id, or the `tag` that it was
    given. `baseline_arm` chooses among its arms. With `fail_if`, the result has a `gate`.

    `baselines` adds one call, plain sampling at each arm's cost, and a roster's models alone. With
    `same_draft`, each arm starts from the one call's answer, and is charged for it. Arms
    within `margin` of each other are equivalent. `on_estimate` gets the expected cost before any
    call, and can raise to stop. The budget is for all of it. The rest is as in `solve`.
    """
    options, launch = split("compare", keywords)
    plan = ComparisonPlan(
        source=Source.of(data, keywords),
        prompts=named_prompts(prompt),
        options=options,
        strategies=strategies,
        policy=None if policy is None else policy_of(policy),
        grader=grader,
        referee=options.judge,
        repeats=repeats,
        margin=margin,
        baselines=baselines,
        all_pairs=all_pairs,
        same_draft=same_draft,
        memory=memory,
        by=by,
        baseline=baseline,
        baseline_arm=baseline_arm,
        fail_if=fail_if,
        tag=tag,
    )
    return await run_job(plan, launch, on_estimate)


compare_sync = sync_twin(compare)
