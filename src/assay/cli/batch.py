"""`assay batch`."""

import os
from itertools import count as counting
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from assay.cli import options
from assay.cli.asking import how_to_answer, plan
from assay.cli.jobs import (
    EXIT_STOPPED,
    OVER_BUDGET,
    JobProgress,
    OnlyAnEstimate,
    job_options,
    resumed_by_rerunning,
    source_of,
    staffing,
    temporal_option,
)
from assay.cli.terminal import show, show_json, tell
from assay.core.describe import count, describe_usage, one_line
from assay.core.errors import GO_ON

if TYPE_CHECKING:
    from assay.batch.run import BatchResult


@click.command()
@click.argument("data")
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="The answers, as .jsonl or .csv.",
)
@how_to_answer
@job_options
@temporal_option
@options.as_json
@options.verbose
def batch(data: str, out: Path, as_json: bool, verbose: bool, **flags: Any) -> int:
    """Answer every question in DATA, and write a row for each. The budget is for all of them.

    DATA is a JSON Lines, JSON, CSV, TSV or xlsx file with a question column, or a name from
    `assay data list`. The same command again goes on where it stopped. Exit status: 0 all answered,
    1 some rows failed, 2 wrong usage, 3 stopped by the budget or the provider.
    """
    from assay.batch.run import Batch, Survey
    from assay.cli.progress import ProgressDisplay
    from assay.jobs.job import Job, job_id, run_job
    from assay.jobs.method import Method
    from assay.kernel.run import Run
    from assay.recipes.config import load_config
    from assay.runtime.bridge import run_sync
    from assay.runtime.launch import run_options
    from assay.store.runs import RunHeader

    config = load_config()
    asked = {name: flags.pop(name) for name in JOB_FLAGS}
    recipe, limits = plan("-", flags, config)
    settings = recipe.settings(config)
    source = source_of(data, asked, recipe.sandbox, graded=False)
    work = Batch(source, Method(recipe.arguments(config), settings), out.expanduser().resolve())
    place = str(Path(data).resolve()) if os.path.exists(data) else data
    run_id, resume = job_id(config.store, ["batch", place, str(work.out)], asked["fresh"])
    _check_output(work.out, place, may_replace=resume or asked["fresh"] or asked["estimate"])
    survey = Survey()

    async def check(run: Run) -> None:
        nonlocal survey
        survey = await work.survey(run)
        for problem in survey.problems:
            tell(f"warning: {one_line(problem)}")
        if survey.bad:
            tell(f"warning: {count(survey.bad, 'row')} cannot be asked, and will hold an error.")
        if asked["estimate"]:
            show_json(vars(survey.estimate)) if as_json else show(f"About {survey.estimate}")
            raise OnlyAnEstimate
        tell(f"Estimate for {count(survey.rows, 'row')}, from the start: {survey.estimate}")
        if survey.estimate.exceeds(limits):
            tell(OVER_BUDGET)
        tell(f"{'Going on with run' if resume else 'Run'} {run_id}")

    async def script(job: Job) -> "BatchResult":
        done = counting(1)
        with JobProgress() as bar:
            bar("Answering", 0, survey.rows, job.run.usage)
            return await work.run(
                job, lambda: bar("Answering", next(done), survey.rows, job.run.usage)
            )

    header = RunHeader(id=run_id, meta={"name": "batch", "description": data[:200]}, limits=limits)
    steps = ProgressDisplay(verbose=True, spinner=False) if verbose else None
    chosen = run_options(recipe.workspace, asked["in_doubt"], steps)
    chosen |= staffing(asked, data, recipe, config, {})
    try:
        with resumed_by_rerunning():
            tally = run_sync(
                lambda: run_job(header, settings, script, resume=resume, check=check, **chosen)
            )
    except OnlyAnEstimate:
        return 0
    return _report(tally, survey.rows, out, run_id, as_json)


JOB_FLAGS = ("limit", "columns", "sheet", "encoding", "estimate", "fresh", "in_doubt", "temporal")


def _check_output(out: Path, data: str, may_replace: bool) -> None:
    from assay.batch.output import SUFFIXES

    if out.suffix.lower() not in SUFFIXES:
        raise click.UsageError(f"--out should end in .jsonl or .csv, and {out.name} does not.")
    if out.exists() and os.path.exists(data) and out.samefile(data):
        raise click.UsageError("--out is the data file itself. Choose another name.")
    if out.exists() and out.stat().st_size and not may_replace:
        raise click.UsageError(
            f"{out} exists, and this store has no batch that wrote it from that data. "
            "Choose another name, or replace it with --fresh."
        )


def _report(tally: "BatchResult", rows: int, out: Path, run_id: str, as_json: bool) -> int:
    written = tally.statuses.total()
    counts = ", ".join(f"{number:,} {status}" for status, number in tally.statuses.most_common())
    if tally.kept_the_old:
        tell(f"{out} is left as it was, since only {written:,} of {count(rows, 'row')} are done.")
    else:
        tell(f"Wrote {written:,} of {count(rows, 'row')} to {out}: {counts or 'none answered'}")
    if tally.first_error:
        tell(f"The first error: {one_line(tally.first_error, 300)}")
    tell(f"Spent since the run began: {describe_usage(tally.usage)}")
    if tally.stopped:
        tell(f"error: {one_line(tally.stopped)} {GO_ON}")
    if as_json:
        figures = {"rows": rows, "written": written, "statuses": dict(tally.statuses)}
        show_json(
            {"run_id": run_id, **figures, "usage": dict(tally.usage), "stopped": tally.stopped}
        )
    fine = tally.statuses["verified"] + tally.statuses["answered"]
    return EXIT_STOPPED if tally.stopped else int(fine < written)
