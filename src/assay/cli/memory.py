"""`assay memory`."""

import asyncio
import os
import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from assay.cli import options
from assay.cli.terminal import show, show_json, tell
from assay.core.describe import count, one_line
from assay.core.errors import UsageError

if TYPE_CHECKING:
    from assay.learning.memory import Memory

_FILE = click.Path(path_type=Path)
_NOTES_AT_ONCE = 500
# A mistyped file's name must not be remembered as a note.
_PATH = re.compile(r"(?i)[!-~]*[./]\w{2,5}|\S*/|.*\.(?:md|txt|rst|jsonl?|csv|pdf|docx?)")


@click.group()
def memory() -> None:
    """Notes, lessons and what verified runs have taught. The start of an id is enough."""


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
    from rich.console import Console
    from rich.progress import track

    from assay.cli.solve import read_standard_input
    from assay.memory.documents import read_notes
    from assay.memory.notes import notes_from
    from assay.recipes.config import load_config

    given: list[Any] = [{"title": title, "text": each} for each in texts]
    for source in sources:
        if source != "-" and os.path.exists(source):
            given += read_notes(Path(source), title)
        elif _PATH.fullmatch(source):
            raise click.UsageError(f"There is no file {source}. To add it as a note, use --text.")
        else:
            given.append(
                {"title": title, "text": read_standard_input() if source == "-" else source}
            )
    if not given:
        raise click.UsageError("Give a note's text, a file or a folder.")
    notes = [{"title": each.title, "text": each.text} for each in notes_from(given)]
    opened, config = _open(namespace), load_config()
    extractor = extract and (config.generator or config.model or True)
    console, before = Console(stderr=True), asyncio.run(opened.status())["notes"]
    quiet = not console.is_terminal or len(notes) <= _NOTES_AT_ONCE
    for start in track(
        range(0, len(notes), _NOTES_AT_ONCE), "Adding", console=console, disable=quiet
    ):
        ids = asyncio.run(opened.add(notes[start : start + _NOTES_AT_ONCE], extract=extractor))
        show("\n".join(ids))
    added = asyncio.run(opened.status())["notes"] - before
    known = f"; {len(notes) - added:,} already there" if added < len(notes) else ""
    tell(f"Added {count(added, 'note')} to the memory {opened.namespace}{known}.")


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
        listed = [
            e for kind in ("lesson", "note") for e in asyncio.run(opened.entries(kind, limit))
        ]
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
    show(f"\n{found.text}")


@memory.command()
@click.argument("entries", nargs=-1, required=True)
@options.namespace
def forget(entries: tuple[str, ...], namespace: str | None) -> None:
    """Remove entries."""
    asyncio.run(_open(namespace).forget(*entries))
    tell(f"Forgot {', '.join(entries)}.")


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
    found = asyncio.run(opened.status())
    held = f"{count(found['notes'], 'note')}, {count(found['lessons'], 'lesson')}"
    return f"Remove {held} and all that the memory {opened.namespace} has learned? [y/N] "


def is_yes(reply: str) -> bool:
    return reply.strip().lower() in ("y", "yes")


def describe_status(found: dict[str, Any]) -> str:
    size = found["notes"] + found["lessons"]
    vectors = f"{found['embedder']}; {found['embedded']:,} of {size:,} entries have its vectors"
    missing = "no embedder, so vector search is off. "
    missing += "It needs the embed extra, and no ASSAY_EMBEDDER=none"
    others = [each for each in found["namespaces"] if each != found["namespace"]]
    rows = [
        ("store", found["store"]),
        ("namespace", found["namespace"] + " (frozen)" * found["frozen"]),
        ("others", ", ".join(others)),
        ("entries", f"{count(found['notes'], 'note')}, {count(found['lessons'], 'lesson')}"),
        ("search", ", ".join(found["stages"])),
        ("vectors", vectors if found["embedder"] else missing),
    ]
    for kind, known in found["types"].items():
        facts = [count(known["runs"], "verified answer"), f"error rate {known['error_rate']:.2f}"]
        if known["recommended_experts"]:
            facts.append(f"best experts {', '.join(known['recommended_experts'])}")
        rows.append((kind, "; ".join(facts)))
    return "\n".join(f"{name:10} {text}" for name, text in rows if text)


def _gist(title: str, text: str) -> str:
    return one_line(f"{title}: {text}" if title else text, 100)


def _open(namespace: str | None) -> "Memory":
    from assay.learning.remembering import memory_of
    from assay.recipes.config import load_config

    return memory_of(load_config(), namespace)
