"""`assay strategies`."""

import textwrap
from typing import Any

import click

from assay.cli import options
from assay.cli.terminal import show, show_json

WIDTH = 96


@click.command()
@click.option("--prompts", is_flag=True, help="Print the prompts instead, as TOML for assay.toml.")
@options.as_json
def strategies(prompts: bool, as_json: bool) -> None:
    """List the strategies: what each adds to one call, its cost and its options."""
    from assay.strategies.registry import STRATEGIES, known_prompts

    if prompts:
        texts = {name: each.text for name, each in sorted(known_prompts().items())}
        entries = (f"\"{name}\" = '''\n{text}'''" for name, text in texts.items())
        show_json(texts) if as_json else show("\n\n".join(["[prompts]", *entries]))
        return
    listed: list[dict[str, Any]] = [
        {
            "name": name,
            **{key: getattr(spec, key) for key in ("does", "adds", "costs")},
            "options": {key: _plain(each.default) for key, each in spec._options.items()},
        }
        for name, spec in STRATEGIES.working().items()
    ]
    show_json(listed) if as_json else show("\n\n".join(map(_describe, listed)))


def _describe(entry: dict[str, Any]) -> str:
    settings = ", ".join(_setting(*option) for option in entry["options"].items())
    rows = [
        (entry["name"], entry["does"]),
        ("  adds", entry["adds"]),
        ("  costs", entry["costs"]),
        ("  options", settings),
    ]
    return "\n".join(
        textwrap.fill(
            text.replace("`", "") or "(no description)",
            WIDTH,
            initial_indent=f"{head:13}",
            subsequent_indent=" " * 13,
        )
        for head, text in rows
        if text or head == entry["name"]
    )


def _plain(default: object) -> object:
    """A plug-in's option can have any default, or none."""
    listed = isinstance(default, tuple) and all(isinstance(each, str) for each in default)
    return default if listed or isinstance(default, str | int | float) else None


def _setting(name: str, default: object) -> str:
    if default is None:
        return name
    shown = "|".join(default) if isinstance(default, tuple) else str(default)
    return f"{name}={shown.lower() if isinstance(default, bool) else shown}"
