"""The entry point: every error becomes one line and its exit code."""

import logging
import os
import sys

import click

from assay import __version__
from assay.cli.batch import batch
from assay.cli.compare import compare, study
from assay.cli.data import data
from assay.cli.feedback import feedback
from assay.cli.memory import memory
from assay.cli.prune import prune
from assay.cli.runs import runs
from assay.cli.serve import mcp, serve
from assay.cli.shell import shell
from assay.cli.solve import solve
from assay.cli.strategies import strategies
from assay.cli.terminal import tell
from assay.cli.tune import tune
from assay.cli.worker import worker
from assay.core.describe import one_line

EXIT_USAGE = 2
EXIT_NO_ANSWER = 3
EXIT_INTERRUPTED = 130

runs.add_command(prune)


@click.group(
    commands=[
        *(solve, shell, batch, compare, study, tune, serve, mcp, worker),
        *(data, strategies, runs, feedback, memory),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="assay %(version)s")
def assay() -> None:
    """Answers from language models that you can trust, at the lowest cost, with proof."""


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"warning: {one_line(record.getMessage())}")


def main() -> None:
    logging.getLogger("assay").addHandler(_Warnings(logging.WARNING))
    try:
        code = assay.main(prog_name="assay", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        code = EXIT_USAGE
    except click.ClickException as error:
        tell(f"error: {one_line(error.format_message())}")
        code = EXIT_USAGE
    except (click.Abort, KeyboardInterrupt):
        # The journal is closed. A plain exit would wait for a model's download to finish.
        sys.stdout.flush()
        os._exit(EXIT_INTERRUPTED)
    except Exception as error:
        from assay.core import errors

        if not isinstance(error, errors.AssayError):
            raise
        if isinstance(error, errors.ToolInDoubt):
            command = f"assay runs resume {error.run_id}" if error.run_id else "the same command"
            resume = f"{command} --in-doubt skip (or rerun)"
            tell(f"error: {one_line(error.args[0])} Check, then: {resume}")
            sys.exit(EXIT_USAGE)
        no_answer = isinstance(error, errors.ModelError | errors.BudgetExhausted)
        flags: dict[type, str] = {
            errors.CutOff: " --max-tokens N",
            errors.TurnLimit: " --strategy agentic:max_turns=N",
            errors.BudgetExhausted: " with a larger --budget-calls, -tokens or -usd",
        }
        again = f" To go on: assay runs resume {error.run_id}{flags.get(type(error), '')}"
        again = again if no_answer and error.run_id else ""
        problems = str(error).splitlines() if isinstance(error, errors.BadData) else [str(error)]
        tell("\n".join(f"error: {one_line(each)}" for each in problems) + again)
        code = EXIT_NO_ANSWER if no_answer else EXIT_USAGE
    sys.exit(code)
