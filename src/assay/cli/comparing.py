"""Run a comparison from the command's options, and print it."""

from collections.abc import Sequence
from typing import Any

from assay.cli.grading import Graded
from assay.cli.jobs import EXIT_STOPPED, staffing
from assay.cli.terminal import tell
from assay.core.describe import describe_usage
from assay.core.errors import GO_ON
from assay.core.functions import FUNCTION, function_in
from assay.evaluation.advice import mostly_failed
from assay.evaluation.arms import Arm, arms_of
from assay.evaluation.compare import Plan
from assay.policy.policy import Policy
from assay.recipes.recipe import custom_hosts
from assay.runtime.models import roster_of

_OWN = ("repeats", "margin", "baselines", "all_pairs")


def run_comparison(data: str, strategies: Sequence[str | Arm], flags: dict[str, Any]) -> int:
    """Returns the exit code."""
    policy = Policy.load(path) if (path := flags.pop("policy", None)) else None
    flags["models"] = flags["models"] or (policy.models if policy else ())
    job = Graded.of(data, flags)
    config, recipe, asked = job.config, job.recipe, job.asked
    arms = arms_of(map(_arm, strategies), recipe.models or None) if strategies else []
    chosen = Plan(
        source=job.source,
        strategies=arms,
        policy=policy,
        arguments=recipe.arguments(config),
        grader=job.grader,
        memory=asked["memory"] or {"on": "frozen"}.get(config.memory, config.memory),  # type: ignore[arg-type]
        **{name: asked[name] for name in _OWN},
    )
    # With another limit, budget, grader or policy, it is still the same comparison.
    hosts = custom_hosts([str(m) for each in arms for m in roster_of(each.models) if m], config)
    how = recipe.model_dump(mode="json", exclude={"prices", "folder", "workspace", "sandbox"})
    functions = {str(each.name): each.strategy for each in arms if callable(each.strategy)}
    everywhere = recipe.model_copy(update={"hosts": recipe.hosts | hosts})
    crew = staffing(asked, data, everywhere, config, functions, path)
    if (result := job.run(chosen, [[each.name for each in arms], how, hosts], **crew)) is None:
        return 0
    if result.grading_usage.calls:
        tell(f"Of that, on grading: {describe_usage(result.grading_usage)}")
    if result.stopped:
        tell(f"error: {result.stopped} {GO_ON}")
    job.present(result)
    failed = any(mostly_failed(each) or not each.n for each in result.arms)
    return EXIT_STOPPED if result.stopped else int(failed)


def _arm(spec: str | Arm) -> str | Arm:
    if not isinstance(spec, str) or not (found := FUNCTION.fullmatch(spec)):
        return spec
    return Arm(function_in(found[1], found[2]), name=spec, models=found[3] and found[3].split("|"))
