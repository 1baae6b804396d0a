"""What `assay batch`, `compare` and `tune` share: how to read the data, and the progress bar."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click

from assay.cli import options
from assay.cli.terminal import tell
from assay.core.describe import cost, describe_usage, one_line
from assay.core.errors import AssayError, UsageError, missing_extra
from assay.core.log import logger

if TYPE_CHECKING:
    from rich.progress import Progress

    from assay.core.usage import Usage
    from assay.data.sources import Source
    from assay.verifiers import Sandbox

EXIT_STOPPED = 3
LOG_EVERY_SECONDS = 30
SAME_WARNING_TIMES = 2
OVER_BUDGET = "warning: the budget is below that estimate, so this may stop before the end."

job_options = options.together(
    click.option("--limit", type=int, metavar="N", help="Only the first N rows."),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="OURS=THEIRS",
        help="Read a column under another name, as in question=Prompt.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--encoding", metavar="NAME", help="Of a text file that is not UTF-8."),
    click.option("--estimate", is_flag=True, help="Print the expected cost, and stop."),
    click.option("--fresh", is_flag=True, help="Start again, instead of going on."),
    click.option(
        "--in-doubt",
        type=click.Choice(["stop", "skip", "rerun"]),
        default="stop",
        help="What to do with an unsafe tool call that may have run already.",
    ),
)
temporal_option = click.option(
    "--temporal", metavar="ADDRESS", help="Have each `assay worker` on this Temporal server answer."
)
graded_options = options.together(
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark, for answers such as 1,234.",
    ),
    click.option(
        "--report", type=click.Path(path_type=Path), metavar="FILE.html", help="Write a report."
    ),
    options.as_json,
)


class OnlyAnEstimate(Exception):
    """Ends a job before its first call."""


@contextmanager
def resumed_by_rerunning() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        tell("Interrupted. To go on, run the same command again.")
        raise
    except AssayError as error:
        error.run_id = None  # `assay runs resume` is not the way on
        raise


def require_temporal(what: str) -> None:
    if not find_spec("temporalio"):
        raise UsageError(missing_extra(what, "temporal"))


def staffing(asked: dict[str, Any], *setup: Any) -> dict[str, Any]:
    """What --temporal adds to `run_job`'s arguments. `setup` is `crew_for`'s."""
    if asked["temporal"] is None:
        return {}
    require_temporal("--temporal")
    from assay.recipes.workers import crew_for

    return {"crew": crew_for(asked, *setup)}


def source_of(
    data: str, flags: dict[str, Any], sandbox: "Sandbox | None", graded: bool
) -> "Source":
    """Takes its options out of `flags`."""
    from assay.data.cells import Layout
    from assay.data.sources import Source

    columns = {}
    for each in flags.pop("columns"):
        ours, equals, theirs = each.partition("=")
        if not equals:
            raise click.UsageError(f"--column reads OURS=THEIRS, as in question={each}.")
        columns[ours.strip().lower()] = theirs.strip()
    layout = Layout(columns, flags.pop("decimal", None), graded, sandbox)
    return Source(data, layout, flags.pop("limit"), flags.pop("encoding"), flags.pop("sheet"))


class JobProgress:
    """A bar on a terminal, and otherwise a line now and then. It mutes repeated warnings."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._stage = ""
        self._since = self._logged = time.monotonic()
        self._on_record = 0
        self._usage: Usage | None = None
        self._warnings: Counter[object] = Counter()

    def __enter__(self) -> Self:
        logger.addFilter(self._is_news)
        return self

    def __exit__(self, *_: object) -> None:
        logger.removeFilter(self._is_news)
        if self._bar:
            self._bar.stop()

    def __call__(self, stage: str, done: int, total: int, usage: "Usage") -> None:
        now = time.monotonic()
        if stage != self._stage or not done:
            self._stage, self._usage = stage, usage
        if usage == self._usage:  # so far all came from the store, which says nothing of the pace
            self._since, self._on_record = now, done
        made = done - self._on_record
        left = f", {_duration((now - self._since) / made * (total - done))} left" if made else ""
        if bar := self._started():
            tokens = usage.input_tokens + usage.output_tokens
            text = f"{done:,}/{total:,}, {tokens:,} tokens{f', {cost(usage)}' * bool(tokens)}{left}"
            title = one_line(stage, 30)
            bar.update(bar.task_ids[0], description=title, completed=done, total=total, text=text)
        elif now - self._logged >= LOG_EVERY_SECONDS or done == total:
            self._logged = now
            left = left if done < total else ""
            tell(f"{stage}: {done:,} of {total:,}; {describe_usage(usage)}{left}")

    def _started(self) -> "Progress | None":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        if not self._bar and (console := Console(stderr=True)).is_terminal:
            title, text = (
                TextColumn(each, markup=False)
                for each in ("{task.description}", "{task.fields[text]}")
            )
            self._bar = Progress(title, BarColumn(), text, console=console, transient=True)
            self._bar.add_task("", text="")
            self._bar.start()
        return self._bar

    def _is_news(self, record: logging.LogRecord) -> bool:
        kind = record.getMessage()[:40]
        if len(self._warnings) < 1000 or kind in self._warnings:
            self._warnings[kind] += 1
        return self._warnings[kind] <= SAME_WARNING_TIMES


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
