"""The options that `assay batch`, `compare` and `tune` share."""

from importlib.util import find_spec
from pathlib import Path

import click

from assay.cli import options
from assay.core.errors import UsageError, missing_extra

EXIT_STOPPED = 3


def share(text: str) -> float:
    return round(float(text[:-1]) / 100, 12) if text.endswith("%") else float(text)


match_options = options.together(
    click.option(
        "--match", metavar="MODEL", help="Need no labels: promise agreement with this dear model."
    ),
    click.option(
        "--min-agreement", type=share, metavar="A", help="The share that agrees. Default: 0.95."
    ),
    click.option(
        "--confidence-level",
        type=share,
        default="0.9",
        metavar="P",
        help="The chance that the promise holds. Default: 0.9.",
    ),
)
reading_options = options.together(
    click.option("--limit", type=int, metavar="N", help="Only the first N rows."),
    click.option(
        "--sample", type=int, metavar="N", help="Only N rows from all over, the same each time."
    ),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="OURS=THEIRS",
        help="Read a column under another name, as in answer=label or question=ticket.body.",
    ),
    click.option("--header", metavar="A,B,...", help="The columns of a table that has no header."),
    click.option("--skip-rows", type=int, metavar="N", help="The rows above a table."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--encoding", metavar="NAME", help="Of a text file that is not UTF-8."),
)
job_options = options.together(
    reading_options,
    click.option(
        "--estimate", is_flag=True, help="Print the first prompt and the expected cost, and stop."
    ),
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
gold_options = options.together(
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark, for answers such as 1,234.",
    ),
    click.option(
        "--first-choice",
        type=click.IntRange(0, 1),
        metavar="0|1",
        help="Where answers that number a choice start.",
    ),
)
graded_options = options.together(
    gold_options,
    click.option(
        "--report", type=click.Path(path_type=Path), metavar="FILE.html", help="Write a report."
    ),
    options.as_json,
)


def require_temporal(what: str) -> None:
    if not find_spec("temporalio"):
        raise UsageError(missing_extra(what, "temporal"))
