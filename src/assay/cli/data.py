"""`assay data`: the data sets that DATA can name."""

from pathlib import Path

import click

from assay.cli import options
from assay.cli.terminal import show, show_json, tell


@click.group()
def data() -> None:
    """List and download the data sets that `assay compare` and `assay batch` know by name."""


@data.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List the data sets, and whether each is here."""
    from assay.data.cache import is_kept
    from assay.data.published import PUBLISHED
    from assay.data.sources import BUILT_IN

    rows = [
        {"name": name, "status": "built in", "about": about, "terms": "Assay, MIT"}
        for name, (about, _) in BUILT_IN.items()
    ]
    for name, each in PUBLISHED.items():
        status = "downloaded" if is_kept(each) else "not here"
        fields = {key: getattr(each, key) for key in ("about", "terms", "url", "sha256")}
        rows.append({"name": name, "status": status, **fields})
    if as_json:
        show_json(rows)
    else:
        show("\n".join("{name:13}{status:12}{about} ({terms})".format(**each) for each in rows))


@data.command()
@click.argument("name")
@click.option(
    "--from",
    "copy",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Take a local copy, instead of downloading.",
)
def get(name: str, copy: Path | None) -> None:
    """Download the data set NAME, check its checksum, and print where it is."""
    from assay.data.cache import fetch
    from assay.data.published import PUBLISHED
    from assay.data.sources import BUILT_IN, set_name

    if (name := set_name(name)) in BUILT_IN:
        tell(f"{name} is built in, so there is nothing to get.")
    elif name in PUBLISHED:
        show(str(fetch(name, PUBLISHED[name], copy)))
    else:
        raise click.UsageError(
            f"There is no data set {name!r}. Choose from {', '.join(PUBLISHED)}."
        )
