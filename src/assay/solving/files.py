"""Who will be shown a question's files, and where a resume finds them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from assay.core.attached import AttachedFile, FileChoice, attached_bytes
from assay.core.model import Model
from assay.core.task import Task
from assay.kernel.files import sending_to
from assay.kernel.run import Run
from assay.parts.spec import ChosenStrategy
from assay.policy.cascade import PolicyStrategy
from assay.store.database import open_database
from assay.store.files import has_file, stored_bytes
from assay.store.runs import meta_of
from assay.strategies.registry import prompts_of

META_KEY = "assay.files"


async def require_sight(
    run: Run, strategy: ChosenStrategy, task: Task, files: Sequence[AttachedFile], rated: bool
) -> None:
    """Raises `BadFile` if a model that may be asked cannot take the files in.

    An answer that is `rated` by fresh samples may need the judge, whatever its strategy.
    """
    if any(each.facts.kind != "text" for each in files):
        named = [*task.models, *_helpers(strategy, task), *[task.judge or task.models[0]] * rated]
        for model in dict.fromkeys(map(run.options.resolve_model, named)):
            await sending_to(model, files)


def _helpers(strategy: ChosenStrategy, task: Task) -> Iterator[str | Model]:
    """The models that a strategy may ask beside its roster. Its prompts show who takes part."""
    if isinstance(strategy, PolicyStrategy):
        for part in strategy.parts.values():
            yield from _helpers(part, task)
    parties = {name.partition(".")[0] for name in prompts_of(strategy)}
    if "judge" in parties and task.judge:
        yield task.judge
    if "panel.expert" in prompts_of(strategy):
        yield from (each.model for each in task.experts if each.model)
    for name, value in strategy.options.items():
        if strategy.built_in and value and name.endswith(("_model", "_models")):
            listed = value.values() if isinstance(value, Mapping) else value
            yield from [listed] if isinstance(listed, str | Model) else listed


def files_meta(files: Iterable[AttachedFile]) -> dict[str, Any]:
    """For a run's meta: the digest of the file at each path."""
    found = {str(each.path): each.digest for each in files if each.path}
    return {META_KEY: found} if found else {}


def files_to_resume(store: str, run_id: str, paths: Iterable[Path]) -> list[FileChoice]:
    """Each as it is now, or as the run had it if it is gone."""
    with open_database(store) as database:
        digests = (meta_of(database, run_id) or {}).get(META_KEY, {})

        def found(path: Path) -> FileChoice:
            digest = digests.get(str(path))
            if path.exists() or not digest or not has_file(database, digest):
                return path
            kept = attached_bytes(path.name, stored_bytes(database, digest))
            return replace(kept, digest=digest, path=path)

        return list(map(found, paths))
