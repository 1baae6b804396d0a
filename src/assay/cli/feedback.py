"""`assay feedback`."""

from typing import TYPE_CHECKING

import click

from assay.cli import options
from assay.cli.terminal import tell

if TYPE_CHECKING:
    from assay.recipes.config import Config


@click.command()
@click.argument("run")
@click.option("--correct", is_flag=True, help="The run's answer was right.")
@click.option("--wrong", is_flag=True, help="It was wrong.")
@click.option(
    "--answer", metavar="TEXT", help="The right answer, which makes a lesson of a wrong one."
)
@click.option("--question", metavar="TEXT", help="Words of the question, if the run had several.")
@options.namespace
def feedback(
    run: str,
    correct: bool,
    wrong: bool,
    answer: str | None,
    question: str | None,
    namespace: str | None,
) -> None:
    """Teach memory whether a run's answer was right. It calls no model."""
    from assay.recipes.config import load_config

    if (correct and wrong) or not (correct or wrong or answer is not None):
        raise click.UsageError("Give --correct or --wrong, or the right answer with --answer.")
    teach(load_config(), run, correct if correct or wrong else None, answer, question, namespace)


def teach(
    config: "Config",
    run: str,
    correct: bool | None,
    answer: str | None,
    question: str | None = None,
    namespace: str | None = None,
) -> None:
    from assay.learning.feedback import give_feedback
    from assay.learning.remembering import memory_of
    from assay.runtime.bridge import run_sync

    memory = None if namespace is None else memory_of(config, namespace)
    learned = run_sync(lambda: give_feedback(config, run, correct, answer, question, memory))
    label = "correct" if learned.correct else "wrong"
    said = f"Recorded as {label}, in the memory {learned.namespace}"
    if learned.namespace is None:
        tell(f"Recorded as {label}.")
    elif learned.lesson:
        tell(f"{said}, with the lesson {learned.lesson} and the example {learned.example}.")
    elif learned.example:
        tell(f"{said}, with the example {learned.example}.")
    else:
        tell(f"{said}. The right answer would make it a lesson.")
    if learned.drift:
        tell(f"{'warning: ' * learned.drift.detected}{learned.drift}")
