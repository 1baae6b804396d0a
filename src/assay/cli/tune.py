"""`assay tune`."""

from pathlib import Path
from typing import Any

import click

from assay.cli.asking import for_every_arm
from assay.cli.jobs import graded_options, job_options
from assay.cli.terminal import tell
from assay.core.errors import GO_ON

_GOAL = ("max_error", "min_accuracy", "mean_tokens", "mean_usd", "confidence_level")


def share(text: str) -> float:
    return round(float(text[:-1]) / 100, 12) if text.endswith("%") else float(text)


@click.command()
@click.argument("data")
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), metavar="POLICY", help="A TOML file."
)
@click.option(
    "--max-error",
    type=share,
    metavar="A",
    help="Answer the most questions, with at most this share wrong. The default goal, at 0.05.",
)
@click.option(
    "--min-accuracy", type=share, metavar="A", help="Get this share right, at the lowest cost."
)
@click.option(
    "--mean-tokens",
    type=float,
    metavar="N",
    help="A limit on a question's mean tokens. Alone, the goal is the best accuracy within it.",
)
@click.option("--mean-usd", type=float, metavar="X", help="The same, in US dollars.")
@click.option(
    "--confidence-level",
    type=share,
    default="0.9",
    metavar="P",
    help="The chance that the promise holds. Default: 0.9.",
)
@click.option("--samples", type=int, metavar="N", help="Of each model, a question. Default: 8.")
@click.option(
    "--strategy",
    "strategies",
    multiple=True,
    metavar="S",
    help="Also try this arm of `assay compare`, alone and after a cheap stage.",
)
@click.option(
    "--route",
    type=click.Choice(["calculation", "program"]),
    help="Also try checking a worked answer by this second route. A program is run, confined.",
)
@for_every_arm
@click.option(
    "--grader",
    default="auto",
    metavar="G",
    help="auto, exact, numeric, math, choice, fields[:A,B], tests or FILE.py:FUNCTION.",
)
@click.option(
    "--memory", type=click.Choice(["off", "frozen"]), help="Frozen: answer with a snapshot of it."
)
@job_options
@click.option("--resume", metavar="RUN", help="Reuse that tuning's samples, for a renamed file.")
@graded_options
def tune(data: str, out: Path, **flags: Any) -> int:
    """Find the cheapest way to answer questions like those in DATA, with a promised error rate.

    DATA has the columns question and answer, as for `assay compare`. Samples are drawn once: the
    command goes on where it stopped, and another goal costs nothing more. Exit status: 0 a policy
    is certified and written, 1 nothing can be promised, 2 wrong usage, 3 the provider failed.
    """
    from assay.cli.job_command import JobCommand, require_writable
    from assay.policy.policy import require_replaceable
    from assay.recipes.config import load_config
    from assay.tuning.goal import Goal
    from assay.tuning.plan import TuningPlan

    require_writable(out := out.expanduser())
    require_replaceable(out)
    if out.name == "assay.toml" or (flags["report"] and flags["report"].resolve() == out.resolve()):
        raise click.UsageError(f"{out} has another use. Choose another name for the policy.")
    job = JobCommand(data, flags | {"out": out}, load_config(), graded=True)
    # Samples are found by what was asked of which model, so the models can change.
    job.find_run("tune", job.recipe.hosts)
    work = TuningPlan(
        source=job.source,
        options=job.options.changed(memory=flags["memory"]),
        prompts=job.prompts,
        goal=Goal(**{name: flags[name] for name in _GOAL}),
        **{name: flags[name] for name in ("samples", "strategies", "route", "grader")},
    )
    if (found := job.run(work)) is None:
        return 0
    job.tell_spent(found.usage)
    if found.stopped:
        tell(f"warning: {found.stopped} {GO_ON}")
    if found.policy:
        found.policy.save(out)
        use = "batch DATA --out FILE" if job.prompts else "solve QUESTION"
        tell(f"Wrote {out}. To use it: assay {use} --policy {out}")
    else:
        tell(f"{out} is left as it was." if out.exists() else f"{out} was not written.")
    job.present(found)
    return int(not found.certified)
