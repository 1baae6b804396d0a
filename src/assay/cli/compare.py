"""`assay compare`, and `assay study`, which is the same with its arms and data chosen."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from assay.cli import options
from assay.cli.asking import for_every_arm
from assay.cli.jobs import EXIT_STOPPED, graded_options, job_options, temporal_option
from assay.cli.terminal import show, tell
from assay.core.describe import describe_usage
from assay.core.errors import GO_ON

EXIT_GATE_FAILED = 4

_gate_options = options.together(
    click.option(
        "--baseline",
        metavar="FILE.json|RUN|TAG",
        help="An earlier comparison to set the arms against: its --json, its run or its tag.",
    ),
    click.option("--baseline-arm", metavar="NAME", help="Which of that comparison's arms."),
    click.option(
        "--fail-if",
        type=click.Choice(["worse", "not-equivalent"]),
        help="Exit with status 4 if that is the verdict, against --baseline or the first arm.",
    ),
    click.option(
        "--junit", type=click.Path(path_type=Path), metavar="FILE", help="Write JUnit XML, for CI."
    ),
    click.option("--tag", metavar="TEXT", help="A name for this result, in `assay runs list`."),
)
_how_to_compare = options.together(
    for_every_arm,
    click.option(
        "--grader",
        default="auto",
        metavar="G",
        help="auto, exact, numeric, math, choice, fields[:A,B], tests, judge[:MODEL] or "
        "FILE.py:FUNCTION.",
    ),
    click.option("--repeats", type=int, default=1, metavar="N", help="Ask each question N times."),
    click.option(
        "--margin",
        type=float,
        default=0.05,
        metavar="X",
        help="Scores this close are equivalent. Default: 0.05.",
    ),
    click.option(
        "--baselines/--no-baselines",
        default=True,
        help="Add one call, plain sampling at the same cost, and each model alone.",
    ),
    click.option("--all-pairs", is_flag=True, help="Set each strategy against every other."),
    click.option(
        "--memory",
        type=click.Choice(["off", "frozen", "separate"]),
        help="None, read-only, or a new one for each arm. Default: frozen, for the panel alone.",
    ),
    click.option(
        "--same-draft", is_flag=True, help="Start every arm from the answer of the one call."
    ),
    click.option("--by", metavar="COLUMN", help="Also give the results for each of its values."),
    _gate_options,
    job_options,
    temporal_option,
    click.option(
        "--resume", metavar="RUN", help="Reuse that comparison's answers, with other arms."
    ),
    graded_options,
)


@click.command()
@click.argument("data")
@click.option(
    "--strategy",
    "strategies",
    multiple=True,
    metavar="S",
    help="An arm: NAME[:key=value,...][@MODEL], or FILE.py:FUNCTION. The first is the baseline.",
)
@click.option(
    "--policy", metavar="FILE", multiple=True, help="One more arm: a policy from `assay tune`."
)
@_how_to_compare
def compare(data: str, strategies: tuple[str, ...], **flags: Any) -> int:
    """Find out whether a strategy beats one good call on the questions in DATA, at equal cost.

    DATA is a table with the columns question and answer, a folder, or a name from `assay data
    list`. For other columns, give a --prompt; several are rivals.
    The same command again goes on where it stopped.
    """
    return _compare(data, strategies, flags)


@click.command()
@click.argument("name", required=False)
@click.option("--data", metavar="DATA", help="Other questions than the study's own.")
@_how_to_compare
def study(name: str | None, data: str | None, **flags: Any) -> int:
    """Run the ready-made comparison NAME. With no NAME, list them."""
    from assay.evaluation.studies import STUDIES

    if name is None:
        show("\n".join(f"{key:8}{each.asks} ({each.data})" for key, each in STUDIES.items()))
        return 0
    if not (chosen := STUDIES.get(name)):
        raise click.UsageError(f"There is no study {name!r}. Choose from {', '.join(STUDIES)}.")
    if len(set(flags["models"])) < chosen.models > 1:
        raise click.UsageError(f"This study needs a roster: give --model {chosen.models} times.")
    flags["all_pairs"] |= chosen.all_pairs
    return _compare(data or chosen.data, chosen.arms, flags)


def _compare(data: str, strategies: Sequence[Any], flags: dict[str, Any]) -> int:
    """Returns the exit code."""
    from assay.cli.job_command import JobCommand
    from assay.evaluation.advice import mostly_failed
    from assay.evaluation.arms import arms_of
    from assay.evaluation.gate import gate_sentence
    from assay.evaluation.plan import ComparisonPlan
    from assay.policy.policy import Policy
    from assay.recipes.config import load_config
    from assay.recipes.recipe import custom_hosts
    from assay.runtime.models import roster_of
    from assay.strategies.registry import find_strategy

    if len(paths := flags.get("policy") or [None]) > 1:
        raise click.UsageError("A comparison takes one --policy. Compare each in turn.")
    path, config = paths[0], load_config()
    flags["policy"] = path
    policy = Policy.load(path) if path else None
    flags["models"] = flags["models"] or tuple(policy.models if policy else ())
    job = JobCommand(data, flags, config, graded=True)
    job.source.without = [*job.source.without, *_gate_files(data, flags)]
    arms = arms_of(strategies, job.options.models or None)
    # With another limit, budget, grader or policy, it is still the same comparison.
    hosts = custom_hosts([str(m) for each in arms for m in roster_of(each.models)], config)
    job.find_comparison([str(each.name) for each in arms], hosts)
    job.recipe.hosts |= hosts
    work = ComparisonPlan(
        source=job.source,
        options=job.options,
        strategies=arms,
        prompts=job.prompts,
        policy=policy,
        referee=flags["judge"] or config.judge,
        memory=flags["memory"] or {"on": "frozen"}.get(config.memory, config.memory),  # type: ignore[arg-type]
        **{name: flags[name] for name in ("grader", "repeats", "margin", "baselines", "all_pairs")},
        same_draft=flags["same_draft"],
        **{name: flags[name] for name in ("by", "baseline", "baseline_arm", "fail_if", "tag")},
    )
    if (result := job.run(work, [find_strategy(each.strategy).text for each in arms])) is None:
        return 0
    job.tell_spent(result.usage)
    if result.grading_usage.calls:
        tell(f"Of that, on grading: {describe_usage(result.grading_usage)}")
    if result.stopped:
        tell(f"error: {result.stopped} {GO_ON}")
    job.present(result)
    if flags["junit"]:
        result.write_junit(flags["junit"].expanduser())
    if result.gate and flags["as_json"]:
        tell(gate_sentence(result.gate))
    if result.stopped:
        return EXIT_STOPPED
    status = result.gate.status if result.gate else "passed"
    failed = any(mostly_failed(each) or not each.n for each in result.arms)
    return EXIT_GATE_FAILED if status == "failed" else int(failed or status == "inconclusive")


def _gate_files(data: str, flags: dict[str, Any]) -> list[Path]:
    """They are no rows of a folder. The JUnit file must not take the place of another."""
    from assay.cli.job_command import require_writable

    def place(name: str | Path) -> Path:
        return Path(os.path.realpath(os.path.expanduser(name)))

    if junit := flags["junit"]:
        require_writable(junit.expanduser())
        if place(junit) in map(place, filter(None, [data, flags["baseline"], flags["report"]])):
            raise click.UsageError(f"--junit would write over {junit}. Give it a file of its own.")
    return [place(each) for each in (junit, flags["baseline"]) if each]
