"""`assay shell`."""

from typing import Any

import click

from assay.cli.asking import how_to_answer


@click.command()
@how_to_answer
def shell(**flags: Any) -> None:
    """Ask questions one after another. The strategy is the panel, unless you choose another."""
    from assay.cli.repl import Shell

    Shell(flags).run()
