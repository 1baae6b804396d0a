"""A strategy or a grader that is named as FILE.py:FUNCTION."""

import re
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from assay.core.errors import UsageError

FUNCTION = re.compile(r"(.+\.py):(\w+)(?:@(.+))?")


def function_in(file: str, name: str) -> Callable[..., Any]:
    """The file runs as a script does, with its folder on the path."""
    path = Path(file).expanduser().resolve()
    if sys.path[:1] != [str(path.parent)]:
        sys.path.insert(0, str(path.parent))
    try:
        function = runpy.run_path(str(path), run_name=path.stem).get(name)
    except Exception as error:  # it is the user's program
        raise UsageError(f"{file} cannot be loaded: {type(error).__name__}: {error}") from None
    if not callable(function):
        raise UsageError(f"{file} defines no function {name}.")
    return function  # type: ignore[no-any-return]
