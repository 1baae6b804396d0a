"""What a strategy needs, costs and prompts, and a strategy as it was chosen for a task."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Literal

from assay.core.errors import UsageError
from assay.core.prompt import Prompt
from assay.core.task import Outcome, Task
from assay.kernel.flow import resolved

_LACKS = {
    "verifier": "a check: --tests, --check, --schema, a tests column, or verifier=",
    "tools": "tools: --tool or --mcp, or tools=",
}


@dataclass(frozen=True)
class StrategySpec:
    """A strategy with its description, for the entry-point group `assay.strategies`.

        SPEC = StrategySpec(twice, does="answer, then answer again", calls=lambda task: (2, 2))

    `run` is an async function of a `Task`, and its keyword-only parameters are its options.
    `assay strategies` prints `does`, `adds` and `costs`. `calls` takes what `run` does, and gives
    the fewest and the most model calls, for estimates; unless it is `independent`, later calls
    are taken to quote earlier replies. A task that lacks what it `needs` is refused before any
    call. Users can replace its `prompts` by name. `memory` is what it gets unless the user says
    otherwise: none, only the records of past strategies, or all.
    """

    run: Callable[..., Awaitable[Outcome | str]]
    _: KW_ONLY
    does: str = ""
    adds: str = ""
    costs: str = ""
    calls: Callable[..., tuple[int, int]] | None = None
    independent: bool = False
    needs: Literal["verifier", "tools"] | None = None
    prompts: tuple[Prompt, ...] = ()
    memory: Literal["off", "records", "on"] = "off"
    _grounds_itself: bool = False
    _only_samples: bool = False  # and so has no answer, without having failed

    @cached_property
    def _options(self) -> dict[str, inspect.Parameter]:
        parameters = inspect.signature(self.run).parameters.values()
        return {each.name: each for each in parameters if each.kind == each.KEYWORD_ONLY}


@dataclass(frozen=True)
class ChosenStrategy:
    """A strategy with its options.

    `text` is how a command names it, and is None if it can only be passed in Python.
    """

    spec: StrategySpec
    name: str
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    text: str | None = field(default=None, compare=False)
    built_in: bool = False

    @property
    def __name__(self) -> str:
        return self.name

    @property
    def self_contained(self) -> bool:
        """Whether the task and its options decide all that it asks. A function may read a file."""
        return self.built_in

    @property
    def escalates(self) -> bool:
        """Whether its models are stages, so that none of them can stand in for the others."""
        return False

    def lack(self, task: Task) -> str | None:
        """Why it cannot take the task."""
        needs = self.spec.needs
        return f"{self.name} needs {_LACKS[needs]}." if needs and not getattr(task, needs) else None

    def calls(self, task: Task) -> tuple[int, int]:
        """The fewest and the most that it makes. For a function that does not say, a guess."""
        if self.spec.calls is None:
            return 1, 10
        defaults = {name: each.default for name, each in self.spec._options.items()}
        return self.spec.calls(task, **{**defaults, **self.options})

    async def __call__(self, task: Task, **more: Any) -> Any:
        if why := self.lack(task):
            raise UsageError(why)
        return await resolved(self.spec.run(task, **{**self.options, **more}))
