"""What `batch` and `compare` were asked, stored so that a worker can set up the same."""

import hashlib
import os
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from assay.cluster.dispatch import dispatching
from assay.cluster.order import POLICY
from assay.cluster.session import WorkerEnvironment
from assay.core.errors import UsageError
from assay.core.functions import FUNCTION, function_in
from assay.data.sources import Source
from assay.evaluation.arms import Arm
from assay.evaluation.studies import STUDIES
from assay.kernel.run import Decision
from assay.policy.policy import Policy
from assay.recipes.config import Config
from assay.recipes.recipe import Recipe
from assay.runtime.launch import run_options
from assay.solving.pins import beside_policy

_ANSWERING = {"disable_thinking", "local_int8", "embedder"}  # the settings that change answers


class WorkerRecipe(BaseModel):
    """`beside` is a comparison's policy. `files` holds the digests of those that were named."""

    version: Literal[1] = 1
    recipe: Recipe
    data: str
    in_doubt: Decision
    beside: Path | None
    settings: dict[str, Any]
    files: dict[Path, str]

    def kit(self, config: Config) -> WorkerEnvironment:
        """Files are in the command's folder if this machine has it, and else in the current one."""
        there = self.recipe.folder
        here = there if there.is_dir() else Path.cwd()

        def moved(path: Path) -> Path:
            return here / (path.relative_to(there) if path.is_relative_to(there) else path)

        for path, digest in self.files.items():
            if (found := _digest(moved(path))) != digest:
                problem = "differs from the command's" if found else "cannot be read"
                raise UsageError(f"The file {moved(path)} {problem}. Copy it there.")
        recipe = self.recipe.model_copy(deep=True)
        recipe.require_servers(config, "The command")
        recipe.folder, recipe.workspace = here, moved(recipe.workspace)
        recipe.policy = recipe.policy and moved(recipe.policy)
        recipe.tests, recipe.schemas = [*map(moved, recipe.tests)], [*map(moved, recipe.schemas)]
        settings = recipe.settings(config).model_copy(update=self.settings)
        arguments = recipe.arguments(settings)
        if self.beside:
            arguments = beside_policy(Policy.load(moved(self.beside)), arguments, settings)
        ours = (arm for each in STUDIES.values() for arm in each.arms if isinstance(arm, Arm))
        known = {POLICY: arguments["strategy"], **{a.name: a.strategy for a in ours}}

        def find_strategy(name: str) -> Any:
            if found := FUNCTION.fullmatch(name):
                return function_in(str(moved(Path(found[1]).expanduser())), found[2])
            return known.get(name, name)

        @cache
        def tools() -> dict[str, Any]:
            return {each.question: each.tools for each in Source(self.data).questions().values()}

        return WorkerEnvironment(
            arguments=arguments,
            settings=settings,
            options=run_options(recipe.workspace, self.in_doubt, None),
            find_strategy=find_strategy,
            tools_for=lambda question: tools()[question],
        )


def crew_for(
    asked: Mapping[str, Any],
    data: str,
    recipe: Recipe,
    config: Config,
    functions: Mapping[str, Any],
    beside: str | None = None,
) -> Any:
    """`run_job`'s `crew`. `functions` are the strategies that are no text, by their arms' names."""
    scripts = [found[1] for name in functions if (found := FUNCTION.fullmatch(name))]
    named = [*recipe.tests, *recipe.schemas, recipe.policy, beside, *scripts]
    paths = [Path(os.path.expanduser(each)) for each in named if each]
    setup = WorkerRecipe(
        recipe=recipe,
        data=data,
        in_doubt=asked["in_doubt"],
        beside=Path(beside).expanduser() if beside else None,
        settings=config.model_dump(include=_ANSWERING),
        files={each: _digest(each) for each in paths},
    )
    return partial(dispatching, asked["temporal"], setup.model_dump(mode="json"), functions)


def _digest(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return ""
