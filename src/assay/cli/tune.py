"""`assay tune`."""

import shlex
from pathlib import Path
from typing import Any

import click

from assay.cli.asking import for_every_arm
from assay.cli.jobs import graded_options, job_options, match_options, share
from assay.cli.terminal import tell
from assay.core.errors import GO_ON
from assay.core.keys import masked
from assay.core.template import column_name

_GOAL = ("max_error", "min_accuracy", "mean_tokens", "mean_usd", "confidence_level")
_PLAN = ("samples", "strategies", "route", "grader", "learn", "match", "take")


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
@match_options
@click.option(
    "--learn", is_flag=True, help="Also try a classifier, trained on the rows, as a first stage."
)
@click.option("--take", type=int, metavar="N", help="Take that policy of the printed frontier.")
@click.option(
    "--samples",
    type=int,
    metavar="N",
    help="At most, of each model, a question. Default: 8, or 1 to 3 with --learn or --match.",
)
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

    DATA has the columns question and answer, as for `assay compare`. With --match it needs no
    answers. The command goes on where it stopped, and pays for no sample twice. Exit status: 0 a
    policy is written, 1 nothing can be promised, 2 wrong usage, 3 the provider failed.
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
        goal=Goal(**{name: flags[name] for name in (*_GOAL, "match", "min_agreement")}),
        command=_command_for(out, flags),
        **{name: flags[name] for name in _PLAN},
    )
    if (found := job.run(work)) is None:
        return 0
    job.tell_spent(found.usage)
    if found.stopped:
        tell(f"warning: {found.stopped} {GO_ON}")
    if found.policy:
        found.policy.save(out)
        tell(f"Wrote {out}.")
    else:
        tell(f"{out} is left as it was." if out.exists() else f"{out} was not written.")
    job.present(found)
    return int(not found.certified)


def _command_for(policy: Path, flags: dict[str, Any]) -> str:
    """With the flags that a policy does not bring along. A server's address can hold a secret."""
    words = ["assay", "batch", "DATA", "--policy", str(policy), "--out", "answers.csv"]
    columns = [it for it in flags["columns"] if column_name(it.partition("=")[0]) != "answer"]
    again = {"--column": columns, "--tests": flags["tests"], "--check": flags["checks"]}
    again |= {"--tools": flags["tools"], "--mcp": ["SERVER"] * len(flags["mcp"])}
    words += [str(word) for flag, given in again.items() for it in given for word in (flag, it)]
    return masked(shlex.join(words))
