"""`assay solve`."""

import io
import os
import sys
from typing import Any

import click

from assay.cli import options
from assay.cli.asking import how_to_answer, plan
from assay.cli.terminal import tell


@click.command()
@click.argument("question", required=False)
@click.option("--question", "named", metavar="TEXT", help="The question, as an option.")
@how_to_answer
@options.as_json
@options.verbose
def solve(
    question: str | None, named: str | None, as_json: bool, verbose: bool, **flags: Any
) -> int:
    """Answer QUESTION with a strategy or a policy.

    The default, auto, repairs against your check, uses your tools, or votes on a short answer.
    With - as QUESTION, read it from standard input. The answer goes to stdout, and progress and
    cost to stderr. Exit status: 0 verified or answered, 1 failed or abstained, 2 wrong usage,
    3 no answer.
    """
    from assay.cli.answering import answer
    from assay.recipes.config import load_config

    if (question is None) == (named is None) and (
        named or not (flags["prompt"] or flags["policy"] or flags["files"])
    ):
        raise click.UsageError("Give one QUESTION, as the argument or with --question.")
    config, text = load_config(), question or named or ""
    if text != "-" and _has_input_waiting():
        tell("warning: standard input is not sent. To send it, give - as the question.")
    recipe, limits = plan(read_standard_input() if text == "-" else text, flags, config)
    return answer(recipe, limits, config, as_json=as_json, verbose=verbose)


def _has_input_waiting() -> bool:
    """Without reading it, since it may be meant for the loop that runs this command."""
    try:
        import fcntl
        import termios

        return not os.isatty(0) and any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    except (OSError, ImportError):  # it is closed or /dev/null, or this is Windows
        return False


def read_standard_input() -> str:
    from assay.core.arguments import MAX_TEXT_CHARS

    try:
        return io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig").read(MAX_TEXT_CHARS + 1)
    except UnicodeDecodeError:
        raise click.UsageError("Standard input is not UTF-8 text.") from None
