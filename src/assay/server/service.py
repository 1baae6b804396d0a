"""What an operator offers. A caller picks a strategy or a policy, and nothing else that can act."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from assay.core.attached import AttachedFile, attached_bytes
from assay.core.errors import UsageError
from assay.core.labels import labels_of
from assay.core.model import Message
from assay.core.task import Outcome
from assay.kernel.events import Listener
from assay.kernel.run import Decision
from assay.parts.spec import ChosenStrategy
from assay.policy.policy import Policy
from assay.runtime.launch import SERVED_KEY, Launch, new_run_id
from assay.runtime.models import Models
from assay.solving.options import SolveOptions
from assay.solving.pins import beside_policy
from assay.solving.problem import Problem
from assay.store.database import open_database
from assay.store.runs import find_run, has_run, run_outputs
from assay.strategies.registry import STRATEGIES, named_strategy
from assay.tools.reach import runs_code

CALLS = 100  # a request's budget, if the operator sets none
MAX_NAME_CHARS = 1000


class NotOffered(UsageError):
    """No strategy or policy has that name."""


@dataclass(frozen=True, kw_only=True)
class SolveRequest:
    """A caller's question. `name` is a strategy or a policy. `turns` came before it."""

    name: str
    question: str
    files: tuple[AttachedFile, ...] = ()
    turns: tuple[Message, ...] = ()
    schema: dict[str, Any] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # None leaves one to the operator


class SolveService:
    """Answers requests with the operator's options. Each is a run of its own, with the budget."""

    def __init__(
        self, options: SolveOptions, policies: Mapping[str, Policy], launch: Launch
    ) -> None:
        for name in policies.keys() & STRATEGIES.keys():
            raise UsageError(f"{name} is a strategy. Give the policy another name: NAME=FILE.")
        options = replace(options, files=tuple(each.in_memory() for each in options.files))
        self.settings, self._options, self._policies = launch.settings, options, policies
        self._models = Models(launch.settings, options.lead)
        self._launch = replace(
            launch, limits=launch.limits or {"calls": CALLS}, models=self._models
        )
        self.limits = self._launch.limits
        # One that needs a check can take it from a caller's schema.
        usable = (
            n for n, it in STRATEGIES.working().items() if it.needs != "tools" or options.tools
        )
        self.names = [*usable, *policies]

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Refuses what is set up wrongly. Then the models and the store stay open for all runs."""
        with open_database(self.settings.store) as database:
            with database.transaction():
                pass
            async with aclosing(self._models):
                for name in ("single", *self._policies):
                    problem = await asyncio.to_thread(
                        self._problem, self._probe(name), rehearsal=True
                    )
                    async with self._launch.prepared(problem.meta) as run:
                        task = await problem.task(run)
                    for model in (task.judge, *(each.model for each in task.experts)):
                        self._models.resolve(model or task.models[0])
                self._models.closed_to_others = True
                yield

    async def problem(self, request: SolveRequest) -> Problem:
        """Refuses all that can be refused before a run starts."""
        return await asyncio.to_thread(self._problem, request)

    async def answer(
        self,
        problem: Problem,
        run_id: str = "",
        listener: Listener | None = None,
        shows_text: bool = False,
        *,
        asked: Mapping[str, Any] | None = None,
        resume: Decision | None = None,
    ) -> Outcome:
        """What was `asked` is kept with the run. `resume` is a resumed run's `in_doubt`."""
        options = {**self._launch.options, "listener": listener, "shows_text": shows_text}
        launch = replace(
            self._launch,
            run_id=run_id or new_run_id(),
            resume=resume is not None,
            options=options | ({"in_doubt": resume} if resume else {}),
            meta={SERVED_KEY: asked or {}},
        )
        return await problem.run(launch)

    def answer_of(self, run_id: str) -> str | None:
        """What an earlier run answered, or wrote before it was cut off or refused."""
        with open_database(self.settings.store) as database:
            if not has_run(database, run_id):
                return None
            if outcome := find_run(database, run_id).outcome:
                return str(outcome["answer"])
            replies = filter(None, run_outputs(database, run_id, "model"))
        unfinished = [it["text"] for it in replies if it.get("finish") in ("length", "refused")]
        return unfinished[-1].strip() if unfinished else None

    def _probe(self, name: str) -> SolveRequest:
        """A request that the strategy or the policy of this name should accept."""
        policy = self._policies.get(name)
        needs_one = policy and policy._document.setup.own_files == "all"
        files = (attached_bytes("probe.txt", b"?"),) if needs_one else ()
        return SolveRequest(name=name, question="?", files=files)

    def _problem(self, request: SolveRequest, rehearsal: bool = False) -> Problem:
        """The question of a `rehearsal` need not fit the prompt's columns."""
        shared, policy = self._options, self._policies.get(request.name)
        own = {name: value for name, value in request.options.items() if value is not None}
        caps = [each for each in (shared.max_tokens, own.get("max_tokens")) if each]
        system = dict.fromkeys(filter(None, [shared.instructions, own.get("instructions")]))
        own |= {"max_tokens": min(caps, default=None), "instructions": "\n\n".join(system)}
        if request.schema is not None:
            own["schema"] = request.schema
            if shared.schema and shared.schema.json_schema != request.schema:
                own["verifier"] = shared.with_schema_as_check().verifier
        if shared.labels and not set(labels_of(own.get("labels")) or ()) <= set(shared.labels):
            raise UsageError("This server has its own labels. Choose among them, or give none.")
        options = shared.changed(**own, files=(*shared.files, *request.files))
        if policy:
            if request.turns:
                raise UsageError(f"Earlier turns would void the promise of {request.name}.")
            options = beside_policy(policy, options, self.settings)
        else:
            options = replace(options, strategy=self._strategy(request.name))
        options = replace(options, prompt=None) if rehearsal else options
        return Problem.of(request.question, options, self.settings, request.turns)

    def _strategy(self, text: str) -> ChosenStrategy:
        """Only by a name in the registry: a caller never names a file."""
        if len(text) > MAX_NAME_CHARS or text.partition(":")[0].strip() not in STRATEGIES:
            offered = ", ".join(self.names)
            raise NotOffered(
                f"There is no strategy or policy {text[:80]!r}. Choose from {offered}."
            )
        chosen = named_strategy(text)
        may_run = any(map(runs_code, self._options.tools))
        if chosen.options.get("route") == "program" and not may_run:
            raise UsageError(
                "route=program runs a model's code, which this server allows only with --tool "
                "run_python. Use route=calculation."
            )
        return chosen
