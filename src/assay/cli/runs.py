"""`assay runs`: list, show, resume and delete what the store holds."""

import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from assay.cli import options
from assay.cli.terminal import show, show_json, tell
from assay.core.describe import (
    cost,
    count,
    describe_call,
    describe_output,
    describe_usage,
    one_line,
)
from assay.store.step_tags import INTERNAL_TAGS

if TYPE_CHECKING:
    from assay.store.database import Database
    from assay.store.labels import KeptLabel
    from assay.store.runs import RunRecord
    from assay.store.steps import Step
    from assay.workspaces.changes import Changes


@click.group()
def runs() -> None:
    """List, show, resume and delete runs. The start of an id is enough to name one."""


@runs.command("list")
@click.argument("job", required=False)
@click.option("--limit", type=click.IntRange(1, 10**9), default=20, metavar="N", help="How many.")
@options.as_json
def list_(job: str | None, limit: int, as_json: bool) -> None:
    """List the newest runs, or those inside the batch, comparison or tuning JOB."""
    from assay.store.runs import find_run, list_runs

    with _store() as database:
        records = list_runs(database, limit, job and find_run(database, job).id)
    if as_json:
        show_json([_summary(record) for record in records])
    elif not records:
        tell(f"There are no runs in {f'run {job}' if job else database.name}.")
    else:
        row = partial("{:{w}}  {:16}  {:11}  {:>5}  {:>9}  {:>12}  {}".format, w=len(records[0].id))
        show(row("run", "started", "status", "calls", "tokens", "cost", "what"))
        for record in records:
            usage = record.usage
            spent = usage.calls, f"{usage.input_tokens + usage.output_tokens:,}", cost(usage)
            what = one_line(_what(record), 40) + "".join(f" [{each}]" for each in _tags(record))
            show(row(record.id, _when(record), record.verdict, *spent, what))


@runs.command("show")
@click.argument("run")
@options.as_json
@options.verbose
def show_(run: str, as_json: bool, verbose: bool) -> None:
    """Show a run's steps, cost and result, and the feedback on it."""
    from assay.store.in_flight import as_it_stands
    from assay.store.labels import all_labels
    from assay.store.listing import row_counts
    from assay.store.run_state import find_state
    from assay.store.runs import find_run, run_steps

    with _store() as database:
        record = find_run(database, run)
        epoch = find_state(database, record.id).live_epoch
        standing = [as_it_stands(each, epoch) for each in run_steps(database, record.id)]
        steps = [step for step, _ in standing]
        rows = row_counts(database, record.id)
        labels = list(all_labels(database, record.id))
    if as_json:
        whole = {"result": record.result, "steps": list(map(_data, steps))}
        whole |= {"feedback": list(map(_label_data, labels)), **({"rows": rows} if rows else {})}
        show_json(_summary(record) | whole)
        return
    show(f"Run {record.id}, {record.verdict}, started {_when(record)}\n{one_line(_what(record))}")
    show(f"Used:   {describe_usage(record.usage)}")
    if record.in_flight:
        show(f"Now:    {count(record.in_flight, 'request')} in flight")
    if rows:
        show("Rows:   " + ", ".join(f"{size:,} {status}" for status, size in rows.items()))
    if record.limits:
        show("Budget: " + ", ".join(f"{total:,} {unit}" for unit, total in record.limits.items()))
    if record.error:
        show(f"Error:  {one_line(record.error)}")
    show("")
    for step, is_running in standing:
        show(_describe(step, verbose, is_running))
    if record.result is not None:
        result = record.outcome["answer"] if record.outcome else record.result
        show("\nResult:")
        (show if isinstance(result, str) else show_json)(result)
    if labels:
        show("\nFeedback:")
    for label in labels:
        question = one_line(label.data.asked.text, 70) if label.data.asked else label.run_id
        lesson = f" (lesson {label.data.lesson})" if label.data.lesson else ""
        show(f"{question}: {label.in_words}{lesson}")


@runs.command()
@click.argument("run")
@click.option(
    "--in-doubt",
    type=click.Choice(["skip", "rerun"]),
    help="What to do with an unsafe tool call that may have run already.",
)
@click.option("--strategy", metavar="S", help="Change it, or its options. Paid steps are reused.")
@options.max_tokens
@options.budget
@options.as_json
@options.verbose
def resume(
    run: str,
    in_doubt: Any,
    strategy: str | None,
    max_tokens: int | None,
    as_json: bool,
    verbose: bool,
    **budget: float | None,
) -> int:
    """Go on with a run of `assay solve`. It keeps its budget, unless you give a new total."""
    from assay.cli.answering import answer
    from assay.core.usage import limits_of
    from assay.recipes.config import load_config
    from assay.recipes.recipe import Recipe, only_set
    from assay.runtime.launch import SERVED_KEY
    from assay.store.runs import find_run

    with _store() as database:
        record = find_run(database, run)
    if record.recipe is None and (name := record.meta["name"]) in ("batch", "compare", "tune"):
        in_python = f', or in Python pass resume_run_id="{record.job or record.id}"'
        raise click.UsageError(
            f"Run {record.id} belongs to `assay {name}`. To go on, run that command again"
            f"{in_python if name != 'batch' else ''}."
        )
    if record.meta.get(SERVED_KEY):
        raise click.UsageError(
            f"Run {record.id} was asked in the viewer, and goes on with the server's options and "
            f"budget. With `assay serve` running, open http://localhost:8321/runs/{record.id} "
            "(or that page at the server's address), and press Resume."
        )
    if SERVED_KEY in record.meta:
        raise click.UsageError(
            f"Run {record.id} was a request to `assay serve` or `assay mcp`, which cannot be "
            "resumed. Send the request again."
        )
    if record.recipe is None:
        raise click.UsageError(
            f"Run {record.id} was started from Python. Resume it there, with "
            f'resume_run_id="{record.id}".'
        )
    recipe = Recipe.model_validate(record.recipe)
    config = load_config(recipe.folder).model_copy(update={"store": load_config().store})
    recipe.require_servers(config, f"Run {record.id}")
    recipe.prices |= config.prices
    recipe.options |= only_set({"strategy": strategy or None, "max_tokens": max_tokens})
    limits = record.limits | limits_of(**budget)
    return answer(
        recipe,
        limits,
        config,
        resume=record.id,
        in_doubt=in_doubt or "stop",
        as_json=as_json,
        verbose=verbose,
    )


@runs.command()
@click.argument("run")
def diff(run: str) -> None:
    """Print what a run's tools changed, as a patch for `git apply`."""
    from assay.workspaces.diff import diff_of

    patch = diff_of(_changes_of(run)[1])
    if sys.stdout.isatty():
        show(patch.removesuffix("\n"))
    else:  # a patch must be exact
        sys.stdout.buffer.write(patch.encode())


@runs.command()
@click.argument("run")
@click.option(
    "--workspace",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    metavar="DIR",
    help="Where to. Default: the run's own.",
)
def apply(run: str, workspace: Path | None) -> None:
    """Make a run's changes in its workspace, unless those files have changed since."""
    from assay.workspaces.changes import listed

    root, changes = _changes_of(run)
    if not (root := workspace or root).is_dir():
        raise click.UsageError(f"There is no folder {root}. Name one with --workspace.")
    if why := changes.apply(root):
        raise click.UsageError(f"Nothing was applied, because {why}. See `assay runs diff {run}`.")
    tell(f"Changed in {root}: {listed(changes.files or changes.paths)}")


def _changes_of(run: str) -> tuple[Path, "Changes"]:
    from assay.recipes.config import load_config
    from assay.runtime.connections import guard_keys
    from assay.solving.editing import stored_changes
    from assay.store.runs import find_run

    guard_keys(load_config())  # a changed file may hold one, which the store does not
    with _store() as database:
        record = find_run(database, run)
        if found := stored_changes(database, record.id):
            return found
    raise click.UsageError(
        f"Run {record.id} has no changes on record. If it was killed, resume it first. If it is a "
        "batch or a comparison, name one of the runs inside it."
    )


@runs.command()
@click.argument("run", nargs=-1, required=True)
def delete(run: tuple[str, ...]) -> None:
    """Delete runs, with their prompts, replies and labels."""
    from assay.recipes.config import load_config
    from assay.store.deleting import delete_run
    from assay.store.labels import all_labels
    from assay.store.runs import find_run
    from assay.workspaces.scratch import remove_folder
    from assay.workspaces.snapshot import snapshot_folder

    with _store() as database:
        for run_id in dict.fromkeys([find_run(database, prefix).id for prefix in run]):
            labels = sum(1 for _ in all_labels(database, run_id))
            delete_run(database, run_id)
            remove_folder(snapshot_folder(load_config().store, run_id))
            with_labels = f", and its {count(labels, 'label')}" if labels else ""
            tell(f"Deleted run {run_id}{with_labels}.")


@contextmanager
def _store() -> Iterator["Database"]:
    from assay.recipes.config import load_config
    from assay.store.database import open_database

    with open_database(load_config().store) as database:
        yield database


def _what(record: "RunRecord") -> str:
    return ": ".join(filter(None, (record.title, record.meta.get("description"))))


def _tags(record: "RunRecord") -> list[str]:
    from assay.store.tags import tags_of

    return tags_of(record.meta)


def _when(record: "RunRecord") -> str:
    return f"{datetime.fromtimestamp(record.created_at):%Y-%m-%d %H:%M}"


def _summary(record: "RunRecord") -> dict[str, Any]:
    return {
        "run_id": record.id,
        "name": record.meta["name"],
        "description": record.meta.get("description", ""),
        "tag": next(iter(_tags(record)), None),
        "status": record.verdict,
        "started": datetime.fromtimestamp(record.created_at).astimezone().isoformat(),
        "budget": record.limits,
        "usage": asdict(record.usage),
        "in_flight": record.in_flight,
        "error": record.error,
    }


def _label_data(label: "KeptLabel") -> dict[str, Any]:
    return {
        "run_id": label.run_id,
        "question": label.data.asked.text if label.data.asked else None,
        "given": label.data.given,
        "correct": label.correct,
        "answer": label.data.right,
        "source": label.source,
        "lesson": label.data.lesson,
        "labelled": datetime.fromtimestamp(label.labelled_at).astimezone().isoformat(),
    }


def _data(step: "Step") -> dict[str, Any]:
    fields = {name: getattr(step, name) for name in ("kind", "path", "status", "input", "output")}
    tags = {name: value for name, value in step.tags.items() if name not in INTERNAL_TAGS}
    return {**fields, **tags, "usage": asdict(step.charge.usage)}


def _describe(step: "Step", verbose: bool, is_running: bool) -> str:
    outcome, text = ("running", "") if is_running else describe_output(step.kind, step.output)
    words = [step.path, step.kind, step.tags.get("label"), step.tags.get("model"), outcome]
    if step.kind == "tool":
        words.insert(-1, describe_call(step.input))
    if files := step.tags.get("files"):
        words.insert(-1, f"with {files}")
    line = f"{step.seq + 1:>4}  " + one_line(" ".join(filter(None, words)))
    if not verbose:
        return f"{line}: {one_line(text, 70)}" if text.strip() else line
    messages = step.input["messages"] if step.kind == "model" and step.input else []
    quoted = [(message["content"], ">") for message in messages] + [(text, "|")]
    blocks = (textwrap.indent(body, f"      {mark} ", lambda _: True) for body, mark in quoted)
    return "\n".join(filter(None, [line, *blocks]))
