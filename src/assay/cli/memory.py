"""`assay memory`."""

import asyncio
import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from assay.cli import options
from assay.cli.jobs import gold_options, reading_options
from assay.cli.terminal import show, show_json, tell
from assay.core.describe import count, one_line
from assay.core.errors import UsageError

if TYPE_CHECKING:
    from assay.learning.memory import Memory

_FILE = click.Path(path_type=Path)
# A mistyped file's name must not be remembered as a note.
_PATH = re.compile(r"(?i)[!-~]*[./]\w{2,5}|\S*/|.*\.(?:md|txt|rst|jsonl?|csv|pdf|docx?)")


@click.group()
def memory() -> None:
    """Notes, examples, lessons and what verified runs have taught. The start of an id is enough."""


@memory.command()
@options.namespace
@options.as_json
def status(namespace: str | None, as_json: bool) -> None:
    """Show what the memory holds, and which stages of search work."""
    found = asyncio.run(_open(namespace).status())
    show_json(found) if as_json else show(describe_status(found))


@memory.command()
@click.argument("sources", nargs=-1, metavar="[TEXT|FILE|FOLDER|-]...")
@click.option("--text", "texts", multiple=True, help="A note, even if it looks like a file's name.")
@click.option("--title", help="The title for these notes. Default: a file's name.")
@click.option(
    "--extract", is_flag=True, help="Have the model extract triples: a call for each note."
)
@options.namespace
def add(
    sources: tuple[str, ...],
    texts: tuple[str, ...],
    title: str | None,
    extract: bool,
    namespace: str | None,
) -> None:
    """Add notes, text files, PDFs, or JSON and JSON Lines of {"title": ..., "text": ...}."""
    from assay.cli.solve import read_standard_input
    from assay.memory.documents import NewNotes
    from assay.recipes.config import load_config

    given: list[Any] = [{"title": title, "text": each} for each in texts]
    for source in sources:
        if source != "-" and os.path.exists(source):
            given.append(Path(source))
        elif _PATH.fullmatch(source):
            raise click.UsageError(f"There is no file {source}. To add it as a note, use --text.")
        else:
            given.append(
                {"title": title, "text": read_standard_input() if source == "-" else source}
            )
    if not given:
        raise click.UsageError("Give a note's text, a file or a folder.")
    documents, opened, config = NewNotes.of(given, title), _open(namespace), load_config()
    extractor = extract and (config.generator or config.model or True)
    done = asyncio.run(opened._add(documents, extractor, _with_a_bar))
    show("\n".join(documents.notes))
    tell(_summary(done, len(documents.notes), "note", opened.namespace))


@memory.command()
@click.argument("data")
@click.option(
    "--prompt", metavar="TEXT|@FILE", help="The template that the rows will be asked with."
)
@reading_options
@gold_options
@options.namespace
def teach(data: str, prompt: str | None, namespace: str | None, **flags: Any) -> None:
    """Store each labelled row of DATA as a verified example. It calls no model.

    DATA is read as `assay compare` reads it. With --memory on or frozen, the examples that are
    nearest to a question join its prompt.
    """
    from assay.cli.job_command import columns_of
    from assay.core.files import text_or_file
    from assay.learning.teaching import examples_in, source_for
    from assay.recipes.config import load_config

    given: Any = prompt or load_config().options.get("prompt")
    reading = flags | {"columns": columns_of(flags["columns"])}
    source = source_for(data, given and text_or_file(given, "the prompt"), reading)
    opened, examples = _open(namespace), examples_in(source)
    first = examples[0]
    tell(f"The first example: {one_line(first.question, 200)} -> {one_line(first.answer, 100)}")
    done = asyncio.run(opened._teach(examples, _with_a_bar))
    tell(_summary(done, len(examples), "example", opened.namespace))


def _with_a_bar(steps: range) -> Iterable[int]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(
        steps, "Adding", console=console, disable=not console.is_terminal or len(steps) < 2
    )


def _summary(done: Mapping[str, int], given: int, noun: str, namespace: str) -> str:
    known = f"; {given - done['added']:,} already there" * (done["added"] < given)
    removed = f" Removed {count(done['removed'], f'outdated {noun}')}." * bool(done["removed"])
    return f"Added {count(done['added'], noun)} to the memory {namespace}{known}.{removed}"


@memory.command()
@click.argument("query", nargs=-1, required=True)
@click.option("-k", "--limit", "k", type=int, default=5, metavar="N", help="How many hits.")
@options.namespace
@options.as_json
def search(query: tuple[str, ...], k: int, namespace: str | None, as_json: bool) -> None:
    """Find entries, best first, with the stage that found each."""
    hits = asyncio.run(_open(namespace).search(" ".join(query), k))
    if as_json:
        show_json(list(map(asdict, hits)))
    elif not hits:
        tell("Nothing matches.")
    for hit in [] if as_json else hits:
        show(f"{hit.id}  {hit.score:.2f}  {hit.stage:6}  {_gist(hit.title, hit.text)}")


@memory.command("show")
@click.argument("entry", required=False)
@click.option("--limit", type=click.IntRange(1), default=100, metavar="N", help="How many to list.")
@options.namespace
@options.as_json
def show_(entry: str | None, limit: int, namespace: str | None, as_json: bool) -> None:
    """Show an entry in full, or with no id list them, lessons first."""
    opened = _open(namespace)
    if entry is None:
        kinds = "lesson", "note", "example"
        listed = [e for kind in kinds for e in asyncio.run(opened.entries(kind, limit))]
        if as_json:
            show_json([each.model_dump() for each in listed[:limit]])
        for each in [] if as_json else listed[:limit]:
            kind = "retired" if each.kind == "lesson" and each.retired else each.kind
            show(f"{each.id}  {kind:7}  {_gist(each.title, each.text)}")
        if not listed or len(listed) >= limit:
            tell(
                "To see more, raise --limit."
                if listed
                else f"The memory {opened.namespace} is empty."
            )
        return
    found = asyncio.run(opened.get(entry))
    if as_json:
        show_json(found.model_dump())
        return
    show(f"{found.kind} {found.id}  {found.title}".rstrip())
    if found.kind == "lesson":
        record = f"used in {count(found.usage_count, 'verified answer')}, {found.successes} right"
        show(
            f"{found.question_type}; {count(len(found.examples), 'example')}; {record}"
            + "; retired" * found.retired
        )
    for place in found.places if found.kind == "note" else ():
        show(f"from {place.file}" + f", page {place.page}" * bool(place.page))
    show(f"\n{found.text}")


@memory.command()
@click.argument("entries", nargs=-1)
@click.option("--file", "files", type=_FILE, multiple=True, help="All the notes from this file.")
@options.namespace
def forget(entries: tuple[str, ...], files: tuple[Path, ...], namespace: str | None) -> None:
    """Remove entries."""
    if not entries and not files:
        raise click.UsageError("Give the ids of entries, or a --file.")
    asyncio.run(_open(namespace).forget(*entries, *files))
    tell(f"Forgot {', '.join([*entries, *map(str, files)])}.")


@memory.command()
@click.argument("file", type=_FILE)
@options.namespace
def export(file: Path, namespace: str | None) -> None:
    """Write the namespace to a JSON Lines file."""
    tell(f"Wrote {file}. Entries: {asyncio.run(_open(namespace).export_to(file)):,}.")


@memory.command("import")
@click.argument("file", type=_FILE)
@options.namespace
def import_(file: Path, namespace: str | None) -> None:
    """Merge an exported file into the namespace."""
    tell(f"Imported {file}. Entries: {asyncio.run(_open(namespace).import_from(file)):,}.")


@memory.command()
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@options.namespace
def clear(yes: bool, namespace: str | None) -> int:
    """Remove everything in the namespace. It asks first."""
    opened = _open(namespace)
    if not yes:
        tell(clearing_question(opened))
        yes = is_yes(sys.stdin.readline())
    if yes:
        asyncio.run(opened.clear())
    tell("Cleared." if yes else "Nothing was removed. To clear without being asked, add --yes.")
    return 0 if yes else 1


def clearing_question(opened: "Memory") -> str:
    if opened.frozen and not opened._is_snapshot:
        raise UsageError(f"The memory {opened.namespace} is frozen, so it cannot be cleared.")
    held = _held(asyncio.run(opened.status()))
    return f"Remove {held} and all that the memory {opened.namespace} has learned? [y/N] "


def is_yes(reply: str) -> bool:
    return reply.strip().lower() in ("y", "yes")


def describe_status(found: dict[str, Any]) -> str:
    size = found["notes"] + found["lessons"] + found["examples"]
    vectors = f"{found['embedder']}; {found['embedded']:,} of {size:,} entries have its vectors"
    missing = "no embedder, so vector search is off. "
    missing += "It needs the embed extra, and no ASSAY_EMBEDDER=none"
    others = [each for each in found["namespaces"] if each != found["namespace"]]
    rows = [
        ("store", found["store"]),
        ("namespace", found["namespace"] + " (frozen)" * found["frozen"]),
        ("others", ", ".join(others)),
        ("entries", _held(found)),
        ("search", ", ".join(found["stages"])),
        ("vectors", vectors if found["embedder"] else missing),
    ]
    for kind, known in found["types"].items():
        facts = [count(known["runs"], "verified answer"), f"error rate {known['error_rate']:.2f}"]
        if known["recommended_experts"]:
            facts.append(f"best experts {', '.join(known['recommended_experts'])}")
        rows.append((kind, "; ".join(facts)))
    return "\n".join(f"{name:10} {text}" for name, text in rows if text)


def _held(status: dict[str, Any]) -> str:
    kinds = ["note", "lesson", *["example"] * bool(status["examples"])]
    return ", ".join(count(status[f"{each}s"], each) for each in kinds)


def _gist(title: str, text: str) -> str:
    return one_line(f"{title}: {text}" if title else text, 100)


def _open(namespace: str | None) -> "Memory":
    from assay.learning.remembering import memory_of
    from assay.recipes.config import load_config

    return memory_of(load_config(), namespace)
