"""The `key` option: a user's function that says which answers are the same."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from assay.core.errors import UsageError
from assay.core.functions import FUNCTION, function_in


@dataclass(frozen=True)
class Key:
    """A function of an answer, or the FILE.py:FUNCTION that names one in `folder`."""

    given: Callable[[Any], Any] | str
    folder: Path = Path()

    def __call__(self, answer: Any) -> Any:
        return self.function(answer)

    @property
    def file(self) -> Path | None:
        if not isinstance(self.given, str):
            return None
        return self.folder / Path(self.given.rpartition(":")[0]).expanduser()

    @property
    def name(self) -> str:
        """The function's, in its file."""
        return str(self.given).rpartition(":")[2]

    @cached_property
    def function(self) -> Callable[[Any], Any]:
        """Its file is run at the first use."""
        given = self.given
        function = given if callable(given) else function_in(str(self.file), self.name)
        try:
            inspect.signature(function).bind("")
        except TypeError:
            raise UsageError("A key is a function of one argument, the answer.") from None
        except ValueError:  # a built-in, such as int, need not have a signature
            pass
        return function


def key_of(given: Any) -> Key | None:
    if given is None or isinstance(given, Key):
        return given
    named = FUNCTION.fullmatch(given) if isinstance(given, str) else None
    if not callable(given) and (not named or named[3]):
        raise UsageError(f"key is a function, or its FILE.py:FUNCTION, not {given!r:.60}.")
    return Key(given)
