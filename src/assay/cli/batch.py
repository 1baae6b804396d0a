"""`assay batch`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from assay.cli import options
from assay.cli.asking import how_to_answer
from assay.cli.jobs import (
    EXIT_STOPPED,
    job_options,
    match_options,
    temporal_option,
)
from assay.cli.terminal import show_json, tell
from assay.core.describe import count, describe_usage, one_line
from assay.core.errors import GO_ON

if TYPE_CHECKING:
    from assay.batch.plan import BatchResult


@click.command()
@click.argument("data")
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="The answers, as .jsonl, .csv or .parquet.",
)
@click.option(
    "--keep", multiple=True, metavar="COLUMN,...|all", help="Carry these columns into the output."
)
@click.option(
    "--allow-abstain", is_flag=True, help="Exit with 0 even if a policy abstains on some rows."
)
@match_options
@how_to_answer
@job_options
@temporal_option
@options.as_json
@options.verbose
def batch(data: str, out: Path, **flags: Any) -> int:
    """Answer every question in DATA, and write a row for each. The budget is for all of them.

    DATA is a table with a question column, a folder, or a name from `assay data list`. For other
    columns, give a --prompt. The same command again goes on where it stopped. Exit status: 0 all
    answered, 1 some rows failed or abstained, 2 wrong usage, 3 stopped by the budget or provider.
    """
    from assay.batch.matching import goal_to_match
    from assay.batch.plan import BatchPlan
    from assay.cli.job_command import JobCommand
    from assay.recipes.config import load_config

    goal = goal_to_match(flags["match"], flags["min_agreement"], flags["confidence_level"])
    if goal and flags["temporal"]:
        raise click.UsageError(
            "--match decides row by row on one machine, so leave out --temporal."
        )
    job, place = (
        JobCommand(data, flags | {"out": out}, load_config(), graded=False),
        out.expanduser().resolve(),
    )
    job.find_run("batch", str(place))
    _check_output(place, job.place, job.launch.resume or flags["fresh"] or flags["estimate"])
    if not (flags["fresh"] or flags["estimate"]):
        _refuse_to_cut(place, "limit" if flags["limit"] else "sample", flags)
    work = BatchPlan(
        source=job.source,
        options=job.options,
        out=place,
        keep=list(flags["keep"]),
        warn=lambda problem: tell(f"warning: {one_line(problem)}"),
        match=flags["match"],
        goal=goal,
    )
    result = job.run(work, [job.options.strategy.text])
    return 0 if result is None else _report(result, out, flags["as_json"], flags["allow_abstain"])


def _check_output(out: Path, data: str, may_replace: bool) -> None:
    from assay.batch.output import SUFFIXES

    if out.suffix.lower() not in SUFFIXES:
        raise click.UsageError(f"--out should end in .jsonl, .csv or .parquet, unlike {out.name}.")
    if out.exists() and os.path.exists(data) and out.samefile(data):
        raise click.UsageError("--out is the data file itself. Choose another name.")
    if out.exists() and out.stat().st_size and not may_replace:
        raise click.UsageError(
            f"{out} exists, and this store has no batch that wrote it from that data. "
            "Choose another name, or replace it with --fresh."
        )


def _refuse_to_cut(out: Path, flag: str, flags: dict[str, Any]) -> None:
    from assay.batch.output import rows_in_text
    from assay.batch.parquet import rows_in_parquet

    if not (flags[flag] and out.is_file()):
        return
    try:
        rows = (rows_in_parquet if out.suffix.lower() == ".parquet" else rows_in_text)(out)
    except OSError as error:
        raise click.UsageError(f"{out} cannot be read: {error.strerror}.") from None
    if rows > flags[flag]:
        raise click.UsageError(
            f"{out} holds {rows:,} rows, and --{flag} {flags[flag]} would cut it short. "
            "Give another --out, or replace it with --fresh."
        )


def _report(result: "BatchResult", out: Path, as_json: bool, may_abstain: bool) -> int:
    rows, written = result.rows, result.statuses.total()
    counts = ", ".join(f"{number:,} {status}" for status, number in result.statuses.most_common())
    if result.kept_the_old:
        tell(f"{out} is left as it was, since only {written:,} of {count(rows, 'row')} are done.")
    else:
        tell(f"Wrote {written:,} of {count(rows, 'row')} to {out}: {counts or 'none answered'}")
    if result.first_error:
        tell(f"The first error: {one_line(result.first_error, 300)}")
    tell(f"Spent since the run began: {describe_usage(result.usage)}")
    notes, promise = (result.match.notes, result.match.promise) if result.match else ([], None)
    for line in filter(None, [*(f"Note: {each}" for each in notes), promise]):
        tell(line)
    if result.stopped:
        tell(f"error: {one_line(result.stopped)} {GO_ON}")
    if as_json:
        figures = {"rows": rows, "written": written, "statuses": dict(result.statuses)}
        show_json(
            {
                "run_id": result.run_id,
                **figures,
                "usage": dict(result.usage),
                "stopped": result.stopped,
                **({"promise": promise, "notes": notes} if result.match else {}),
            }
        )
    fine = result.statuses["verified"] + result.statuses["answered"]
    fine += result.statuses["abstained"] * may_abstain
    return EXIT_STOPPED if result.stopped else int(fine < written)
