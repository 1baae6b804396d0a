"""What `batch` and `compare` were asked, stored so that a worker can set up the same."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from assay.cluster.session import WorkerEnvironment
from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.core.files_read import digest_of_file
from assay.core.functions import FUNCTION
from assay.data.sources import Source
from assay.evaluation.studies import UNGUIDED
from assay.kernel.run import Decision
from assay.parts.spec import ChosenStrategy
from assay.policy.cascade import POLICY
from assay.policy.policy import Policy
from assay.recipes.config import Config
from assay.recipes.recipe import Recipe
from assay.runtime.launch import run_options
from assay.solving.pins import beside_policy
from assay.strategies.registry import find_strategy


class WorkerRecipe(BaseModel):
    """A job's recipe, with what a worker must have the same. This is a stored format.

    `beside` is a comparison's policy. `files` holds the digests of those that were named, and
    `bodies` those of the endpoints' `extra_body`.
    """

    version: Literal[1] = 1
    recipe: Recipe
    data: str
    in_doubt: Decision
    beside: Path | None
    settings: dict[str, Any]
    files: dict[Path, str]
    bodies: dict[str, str] = {}

    @classmethod
    def of(
        cls, recipe: Recipe, config: Config, strategies: Iterable[str | None], **fields: Any
    ) -> Self:
        functions = [*strategies, str(recipe.options.get("key"))]
        scripts = [found[1] for each in functions if (found := FUNCTION.fullmatch(each or ""))]
        named = [*recipe.tests, *recipe.schemas, recipe.policy, fields["beside"], *scripts]
        paths = [Path(each).expanduser() for each in named if each and not Path(each).is_dir()]
        return cls(
            recipe=recipe,
            settings=config.of_provider() | {"embedder": config.embedder},
            files={each: digest_of_file(each) for each in paths},
            bodies=_bodies(config),
            **fields,
        )

    def environment(self, config: Config) -> WorkerEnvironment:
        """Files are in the command's folder if this machine has it, and else in the current one."""
        there = self.recipe.folder
        here = there if there.is_dir() else Path.cwd()

        def moved(path: Path) -> Path:
            return here / (path.relative_to(there) if path.is_relative_to(there) else path)

        for path, digest in self.files.items():
            if (found := digest_of_file(moved(path))) != digest:
                problem = "differs from the command's" if found else "cannot be read"
                raise UsageError(f"The file {moved(path)} {problem}. Copy it there.")
        for name, _ in sorted(self.bodies.items() ^ _bodies(config).items()):
            raise UsageError(f"The extra_body of the endpoint {name} differs from the command's.")
        recipe = self.recipe.model_copy(deep=True)
        recipe.require_servers(config, "The command")
        recipe.folder, recipe.workspace = here, moved(recipe.workspace)
        recipe.policy = recipe.policy and moved(recipe.policy)
        recipe.tests, recipe.schemas = [*map(moved, recipe.tests)], [*map(moved, recipe.schemas)]
        if key := FUNCTION.fullmatch(str(recipe.options.get("key"))):
            recipe.options["key"] = f"{moved(Path(key[1]).expanduser())}:{key[2]}"
        recipe.options.pop("strategy", None)  # each order names its own
        recipe.options.pop("files", None)  # they come through the store
        settings = recipe.settings(config).model_copy(update=self.settings)
        options = recipe.solve_options(settings)
        if self.beside:
            options = beside_policy(Policy.load(moved(self.beside)), options, settings)

        def strategy(name: str) -> ChosenStrategy:
            if found := FUNCTION.fullmatch(name):
                return find_strategy(f"{moved(Path(found[1]).expanduser())}:{found[2]}")
            known = {POLICY: options.strategy, UNGUIDED.text: UNGUIDED}
            return known.get(name) or find_strategy(name)

        @cache
        def tools() -> dict[str, Any]:
            return {each.question: each.tools for each in Source(self.data).questions().values()}

        return WorkerEnvironment(
            options=options,
            settings=settings,
            run_options=run_options(recipe.workspace, self.in_doubt, None),
            find_strategy=strategy,
            tools_for=lambda question: tools()[question],
        )


def _bodies(config: Config) -> dict[str, str]:
    return {name: digest_of(body) for name, body in config.extra_bodies.items()}
