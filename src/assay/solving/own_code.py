"""What a policy pins of a user's function, in a form that survives a move of its folder."""

import inspect
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from assay.core.files_read import digest_of_file
from assay.parts.spec import ChosenStrategy
from assay.solving.options import described

_HOME = "{its folder}"


def code_of(strategy: ChosenStrategy) -> list[str | None]:
    """With its whole file if a text names that, since a fingerprint leaves out lists and dicts."""
    code, file = json.dumps(described(strategy), ensure_ascii=False), _file_of(strategy)
    if file is None:
        return [code]
    named = file.read_text(errors="replace") if strategy.text else None
    return [code.replace(str(file.parent), _HOME), named]


def portable_files(files: Mapping[str, str], parts: Mapping[str, ChosenStrategy]) -> dict[str, str]:
    """The digests of the files that were read, if any of the `parts` is a user's function."""
    if all(each.self_contained for each in parts.values()):
        return {}
    home = _home(parts)
    return {
        f"{_HOME}/{Path(path).relative_to(home)}"
        if home and home in Path(path).parents
        else path: it
        for path, it in files.items()
    }


def changed_files(files: Mapping[str, str], parts: Mapping[str, ChosenStrategy]) -> Iterator[str]:
    for stored, digest in files.items():
        if digest_of_file(Path(path := stored.replace(_HOME, str(_home(parts))))) != digest:
            yield path


def _home(parts: Mapping[str, ChosenStrategy]) -> Path | None:
    return next((file.parent for each in parts.values() if (file := _file_of(each))), None)


def _file_of(strategy: ChosenStrategy) -> Path | None:
    with suppress(TypeError):
        name = inspect.getsourcefile(inspect.unwrap(strategy.spec.run))
        if name and not strategy.built_in and Path(name).is_file():
            return Path(name)
    return None
