"""Tools by name, for `--tool`, `--mcp` and `assay.toml`. Nothing is on unless it is named."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from assay.core.errors import UsageError
from assay.core.tool import Toolset
from assay.recipes.config import Config
from assay.tools import confined, mcp_server
from assay.tools.files import READING, WRITING
from assay.verifiers import Sandbox


def project_options(
    workspace: Path, folder: Path, python: str | None, protect: list[str]
) -> dict[str, Any]:
    """For a check. `python` is a program's name, or a path from the command's `folder`."""
    if python and ("/" in python or (folder / python).is_dir()):
        python = str(folder / Path(python).expanduser())
    return {"folder": workspace, "python": python, "protect": protect}


def choose_tools(
    names: list[str], servers: list[str], config: Config, sandbox: Sandbox
) -> list[Callable[..., Any] | Toolset]:
    known: dict[str, tuple[Callable[..., Any], ...]] = {"read": READING, "write": WRITING}
    known |= {each.__name__: (each,) for each in (*READING, *WRITING, *confined(sandbox))}
    chosen: list[Callable[..., Any] | Toolset] = []
    for name in (part.strip() for listed in names for part in listed.split(",")):
        if name in known:
            chosen += known[name]
        elif server := config.mcp.get(name):
            options = server.model_dump(exclude={"command", "url"})
            chosen.append(mcp_server(server.url or server.command or "", **options))
        else:
            choices = ", ".join([*known, *config.mcp])
            raise UsageError(f"There is no tool {name!r}. Choose from {choices}.")
    for where in servers:
        chosen.append(mcp_server(where))
        if where.startswith("http") and (urlsplit(where).query or urlsplit(where).password):
            raise UsageError(
                "--mcp is stored with the run, and this URL may hold a key. "
                "Put it under [mcp.NAME] in assay.toml, and pass --tool NAME."
            )
    return chosen
