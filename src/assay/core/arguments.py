"""Checks on the values that users pass, so that each kind of mistake reads the same everywhere."""

import math
import os
from pathlib import Path

from pydantic import ValidationError

from assay.core.errors import UsageError

MAX_TEXT_CHARS = 10_000_000


def require_integer(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise UsageError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def require_choice(choices: tuple[str, ...], name: str, value: object) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def require_number(name: str, value: object, *, zero: bool = True, most: float = math.inf) -> None:
    """Refuse anything but a finite number from 0 (itself only if `zero`) to `most`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or not (math.isfinite(value) and 0 <= value <= most)
        or (value == 0 and not zero)
    ):
        low = "0 or more" if zero else "above 0"
        high = f" and at most {most:g}" if most < math.inf else ""
        raise UsageError(f"{name} must be a number, {low}{high}, not {value!r}.")


def require_text(name: str, value: object, *, empty: bool = False) -> None:
    if not isinstance(value, str):
        raise UsageError(f"{name} must be text, not {type(value).__name__}.")
    if len(value) > MAX_TEXT_CHARS:
        raise UsageError(f"{name} is longer than the limit of {MAX_TEXT_CHARS:,} characters.")
    if not empty and not value.strip():
        raise UsageError(f"{name} is empty.")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise UsageError(f"{name} is not valid Unicode at character {error.start}.") from None


def require_folder(name: str, value: object, relative_to: Path) -> Path:
    """The folder's real, absolute path."""
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"{name} must be a path, not {type(value).__name__}.")
    folder = relative_to / os.path.expanduser(value)
    if not os.path.isdir(folder):
        raise UsageError(f"{name} must be a folder, and there is none at {folder}.")
    return folder.resolve()


def problems(error: ValidationError) -> list[str]:
    """Pydantic's complaints, each as `where: what`."""
    return [
        ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
        for problem in error.errors()
    ]


def require_switch(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise UsageError(f"{name} is True or False, not {value!r}.")
