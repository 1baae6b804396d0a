"""A scope is a place in a run's tree. Each branch has its own, held in a context variable.

A scope sees the labels from before its fork, and its own. A join merges children in index order,
so timing never decides what a prompt contains.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from assay.core.attached import AttachedFile
from assay.core.errors import UsageError
from assay.core.generation import Generation
from assay.core.model import Message, Request
from assay.core.usage import Usage
from assay.kernel.run import Run
from assay.store.step_tags import with_group
from assay.store.steps import Step

_UNSET = Generation()


@dataclass(slots=True)
class Meter:
    """The usage of the steps under one scope, replayed ones included.

    If `steps` or `requests` is a list, it gathers those too.
    """

    usage: Usage = field(default_factory=Usage)
    steps: list[Step] | None = None
    requests: list[Request] | None = None


@dataclass(slots=True, eq=False)
class Scope:
    """A place in a run's tree of branches.

    What `child` passes down is listed first; the rest starts empty in every scope.
    """

    run: Run
    path: str = ""
    args: Any = None
    workspace: Path = Path()
    place: str | None = None  # tells the workspace from others, if it is not the run's own
    seed: int | None = None
    turns: tuple[Message, ...] = ()  # a conversation that every agent here is shown first
    files: tuple[AttachedFile, ...] = ()  # those that every agent here is given
    preamble: str = ""  # a start that many prompts share, which therefore goes before the files
    generation: Generation = _UNSET  # what every agent here inherits
    phase: str | None = None
    groups: str = ""  # the forks and child workflows around it, as its steps' tags have them
    in_child_workflow: bool = False
    meters: tuple[Meter, ...] = ()
    live: bool = False  # whether a step before this point was done anew, not replayed
    parent: "Scope | None" = None
    forked_at: int = 0  # how many outputs the parent had published

    # Failed steps that nothing has been built on yet.
    failures: list[Step] = field(default_factory=list, init=False)
    # The scopes of tasks that have finished and were awaited, with their order of creation.
    awaited: list[tuple[int, "Scope"]] = field(default_factory=list, init=False)
    _outputs: dict[Hashable, list[tuple[int, Any]]] = field(default_factory=dict, init=False)
    _published: int = field(default=0, init=False)

    def child(self, branch: int | str | None = None, **changes: Any) -> "Scope":
        """A scope below this one: in the lane of `branch`, or else in this lane."""
        self.join_tasks()
        path = self.path if branch is None else f"{self.path}/{branch}"
        return replace(self, path=path, parent=self, forked_at=self._published, **changes)

    def inside(self, step: str) -> "Scope":
        """The scope for what a check or a tool does. A replay skips that, so it has its own lane.

        Its result is reused whatever the generation settings are, so it inherits none.
        """
        return self.child(f"s{step}", generation=_UNSET)

    def new_group(self, name: str = "") -> str:
        """The `groups` of the scopes in a fork that begins here, or in a named child workflow."""
        self.run.groups_started += 1
        return with_group(self.groups, self.run.groups_started, self.path, self.phase, name)

    def join(self, child: "Scope") -> None:
        child.join_tasks()
        self.live |= child.live
        self.failures += child.failures
        for label, outputs in child._outputs.items():
            for _, output in outputs:
                self.publish(label, output)

    def join_tasks(self) -> None:
        if self.awaited:
            awaited, self.awaited = self.awaited, []
            for _, child in sorted(awaited, key=lambda pair: pair[0]):
                self.join(child)

    @contextmanager
    def nested(self, **changes: Any) -> Iterator["Scope"]:
        """Run a block in a child that shares this lane, and join it afterwards."""
        child = self.child(**changes)
        try:
            with entered(child):
                yield child
        finally:
            self.join(child)

    def publish(self, label: Hashable, output: Any) -> None:
        """An agent's text goes under its label, and anything else under its class."""
        self._outputs.setdefault(label, []).append((self._published, output))
        self._published += 1

    def forget_labels(self) -> None:
        """Keep the agents' texts in this scope from the one that it joins."""
        self.join_tasks()
        self._outputs = {k: v for k, v in self._outputs.items() if not isinstance(k, str)}

    def outputs(self, label: Hashable, before: int | None = None) -> list[Any]:
        """The visible outputs with this label, oldest first."""
        inherited = self.parent.outputs(label, self.forked_at) if self.parent else []
        own = self._outputs.get(label, [])
        return inherited + [output for index, output in own if before is None or index < before]

    def take_failures(self) -> list[Step]:
        """Remove and return the failures that precede this point."""
        taken, self.failures = self.failures, []
        return taken + self.parent.take_failures() if self.parent else taken


CURRENT: ContextVar[Scope | None] = ContextVar("assay_scope", default=None)


@contextmanager
def entered(scope: Scope | None) -> Iterator[None]:
    token = CURRENT.set(scope)
    try:
        yield
    finally:
        CURRENT.reset(token)


def active_scope() -> Scope | None:
    scope = CURRENT.get()
    return scope if scope and not scope.run.ended else None


def current_scope(caller: str) -> Scope:
    if scope := active_scope():
        scope.join_tasks()
        return scope
    raise UsageError(
        f"{caller}() works only inside a running workflow. "
        "Put the call in an async function and run Workflow(that_function).run_sync()."
    )
