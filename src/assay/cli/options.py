"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
max_tokens = click.option(
    "--max-tokens", type=int, metavar="N", help="The longest reply, in tokens."
)
namespace = click.option("--namespace", metavar="NAME", help="The memory to use, if not default.")
verbose = click.option("-v", "--verbose", is_flag=True, help="Show each reply and verdict in full.")


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def add(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def budget(command: F) -> F:
    """Adds the parameters `calls`, `tokens` and `usd`."""
    for unit, kind, metavar, counted in (
        ("usd", float, "X", "US dollars"),
        ("tokens", int, "N", "tokens, input plus output"),
        ("calls", int, "N", "model calls"),
    ):
        text = f"Spend at most {metavar} {counted}."
        command = click.option(f"--budget-{unit}", unit, type=kind, metavar=metavar, help=text)(
            command
        )
    return command
