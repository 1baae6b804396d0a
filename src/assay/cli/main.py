"""The entry point: every error becomes one line and its exit code."""

import logging
import os
import sys

import click

from assay import __version__
from assay.cli.runs import runs
from assay.cli.solve import solve
from assay.cli.terminal import one_line, tell

EXIT_USAGE = 2
EXIT_NO_ANSWER = 3
EXIT_INTERRUPTED = 130


@click.group(commands=[solve, runs], context_settings={"help_option_names": ["-h", "--help"]})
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
        from assay.core.errors import AssayError, BudgetExhausted, CutOff, ModelError, ToolInDoubt

        if not isinstance(error, AssayError):
            raise
        if isinstance(error, ToolInDoubt):
            resume = f"assay runs resume {error.run_id} --in-doubt skip (or rerun)"
            tell(f"error: {one_line(error.args[0])} Check, then: {resume}")
            sys.exit(EXIT_USAGE)
        no_answer = isinstance(error, ModelError | BudgetExhausted)
        again = f" To go on: assay runs resume {error.run_id}" if no_answer and error.run_id else ""
        if again and isinstance(error, BudgetExhausted | CutOff):
            again += " --max-tokens N" if isinstance(error, CutOff) else " --budget-UNIT TOTAL"
        tell(f"error: {one_line(str(error))}{again}")
        code = EXIT_NO_ANSWER if no_answer else EXIT_USAGE
    sys.exit(code)
