"""What an operator offers. A caller picks a strategy or a policy, and nothing else that can act."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from assay import verifiers
from assay.core.errors import UsageError
from assay.core.model import Message
from assay.core.task import Kind, Outcome
from assay.core.usage import Limits
from assay.kernel.events import Listener
from assay.policy.policy import Policy
from assay.runtime.launch import launching, new_run_id, run_options
from assay.runtime.models import Models, roster_of
from assay.runtime.settings import Settings
from assay.solving.pins import beside_policy
from assay.solving.solve import Problem
from assay.store.database import open_database
from assay.store.runs import RunHeader
from assay.strategies.registry import CATALOGUE, find_strategy

CALLS = 100  # a request's budget, if the operator sets none
MAX_NAME_CHARS = 1000


class NotOffered(UsageError):
    """No strategy or policy has that name."""


@dataclass(frozen=True, kw_only=True)
class SolveRequest:
    """A caller's question. `name` is a strategy or a policy. `turns` came before it."""

    name: str
    question: str
    turns: tuple[Message, ...] = ()
    kind: Kind | None = None
    instructions: str = ""
    schema: dict[str, Any] | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None


class SolveService:
    """`arguments` are `solve`'s. Each order is a run of its own, with `limits` as its budget."""

    def __init__(
        self,
        arguments: Mapping[str, Any],
        policies: Mapping[str, Policy],
        limits: Limits,
        settings: Settings,
        workspace: Path,
    ) -> None:
        for name in policies.keys() & CATALOGUE.keys():
            raise UsageError(f"{name} is a strategy. Give the policy another name: NAME=FILE.")
        self.settings, self._arguments, self._policies = settings, arguments, policies
        self._limits, self._workspace = limits or {"calls": CALLS}, workspace
        self._models = Models(settings, roster_of(arguments["models"])[0])

    @property
    def names(self) -> list[str]:
        """`repair` can take its check from a caller's schema."""
        usable = (each for each in CATALOGUE if each != "agentic" or self._arguments["tools"])
        return [*usable, *self._policies]

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Refuses what is set up wrongly. Then the models and the store stay open for all runs."""
        with open_database(self.settings.store) as database:
            with database.transaction():
                pass
            async with aclosing(self._models):
                for name in ("single", *self._policies):
                    problem = await self.problem(SolveRequest(name=name, question="?"))
                    header = RunHeader(id="", meta=problem.meta, limits=self._limits)
                    async with launching(header, self.settings, **self._options(None)) as launch:
                        task = await problem.task(launch.run)
                    for model in (task.judge, *(each.model for each in task.experts)):
                        self._models.resolve(model or task.models[0])
                self._models.closed_to_others = True
                yield

    async def problem(self, order: SolveRequest) -> Problem:
        """Refuses all that can be refused before a run starts."""
        return await asyncio.to_thread(self._problem, order)

    async def answer(
        self, problem: Problem, run_id: str = "", listener: Listener | None = None
    ) -> Outcome:
        header = RunHeader(id=run_id or new_run_id(), meta=problem.meta, limits=self._limits)
        return await problem.run(header, self.settings, self._options(listener), resume=False)

    def _options(self, listener: Listener | None) -> dict[str, Any]:
        return run_options(self._workspace, "stop", listener) | {"models": self._models}

    def _problem(self, order: SolveRequest) -> Problem:
        shared, policy = self._arguments, self._policies.get(order.name)
        caps = [each for each in (shared["max_tokens"], order.max_tokens) if each]
        own: dict[str, Any] = {
            "kind": order.kind or shared["kind"],
            "instructions": order.instructions,
            "max_tokens": min(caps, default=None),
            "seed": shared["seed"] if order.seed is None else order.seed,
        }
        if order.schema is not None:
            shape, check = verifiers.schema(order.schema), shared["verifier"]
            own["verifier"] = verifiers.all_of(shape, check) if check else shape
        arguments = {**shared, **own}
        if policy:
            if order.turns or order.temperature is not None or order.top_p is not None:
                raise UsageError(
                    f"Earlier turns, a temperature or top_p would void the promise of {order.name}."
                )
            if order.instructions and order.instructions != policy._document.setup.instructions:
                raise UsageError(f"A system message would void the promise of {order.name}.")
            arguments = beside_policy(policy, arguments | {"strategy": "auto"}, self.settings)
        else:
            arguments["strategy"] = _strategy(order.name, self.names)
            # A caller's schema is no ground for a lesson that other callers will be shown.
            learns = shared["memory"] == "on" or (
                shared["memory"] == "auto" and arguments["strategy"].__name__ == "panel"
            )
            if learns and order.schema is not None and not shared["verifier"]:
                arguments["memory"] = "frozen"
        problem = Problem.of(order.question, **arguments)
        draft = replace(problem.draft, temperature=order.temperature, top_p=order.top_p)
        return replace(problem, draft=draft, turns=order.turns)


def _strategy(name: str, offered: list[str]) -> Callable[..., Any]:
    if len(name) > MAX_NAME_CHARS or name.partition(":")[0].strip() not in CATALOGUE:
        raise NotOffered(
            f"There is no strategy or policy {name[:80]!r}. Choose from {', '.join(offered)}."
        )
    return find_strategy(name)
