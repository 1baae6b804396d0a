"""`assay feedback`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from assay.cli import options
from assay.cli.terminal import tell
from assay.core.describe import count

if TYPE_CHECKING:
    from assay.recipes.config import Config


@click.command("feedback export")
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
@click.option("--run", metavar="RUN", help="Only the labels of this batch, or other run.")
def export(file: Path, run: str | None) -> None:
    """Write every labelled answer to FILE (.jsonl or .csv), for `tune` and `memory teach`."""
    from assay.learning.label_export import export_labels
    from assay.recipes.config import load_config
    from assay.store.database import open_database
    from assay.store.runs import find_run

    with open_database(load_config().store) as database:
        found = export_labels(database, file.expanduser(), run and find_run(database, run).id)
    flags = f" Read it with {' '.join(found.flags)}." if found.flags else ""
    tell(f"Wrote {count(found.rows, 'labelled question')} to {file}.{flags}")
    for note in found.notes:
        tell(f"Note: {note}")


class _OrExport(click.Command):
    """A command whose first argument is a run's id, or else the word `export`."""

    def make_context(
        self,
        info_name: str | None,
        args: list[str],
        parent: click.Context | None = None,
        **extra: Any,
    ) -> click.Context:
        if args[:1] == ["export"]:
            return export.make_context(export.name, args[1:], parent, **extra)
        return super().make_context(info_name, args, parent, **extra)


@click.command(cls=_OrExport)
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
    """Say whether a run's answer was right, and teach memory that. It calls no model.

    `assay feedback export FILE` writes all the labelled answers as a data set.
    """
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
        tell(f"Recorded as {label}. Memory is {config.memory}, so it was not taught.")
    elif learned.lesson:
        tell(f"{said}, with the lesson {learned.lesson} and the example {learned.example}.")
    elif learned.example:
        tell(f"{said}, with the example {learned.example}.")
    else:
        tell(f"{said}. The right answer would make it a lesson.")
    if learned.withdrawn:
        tell(f"It takes back what your earlier feedback taught the lesson {learned.withdrawn}.")
    if learned.drift:
        tell(f"{'warning: ' * learned.drift.detected}{learned.drift}")
