"""Arrange a run's steps as a tree of phases, branches and agents. No I/O happens here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from assay.store.steps import Step

MAX_DEPTH = 20  # branches below this are shown at this depth


@dataclass(eq=False)
class Node:
    """A step, or else a group. A step's children are what it did on the way to its result."""

    kind: Literal["step", "branch", "agent", "phase"]
    title: str = ""
    step: Step | None = None
    children: list["Node"] = field(default_factory=list)

    def steps(self) -> Iterator[Step]:
        if self.step:
            yield self.step
        for child in self.children:
            yield from child.steps()


def tree_of(steps: Sequence[Step]) -> list[Node]:
    return _lane([each for each in steps if each.kind != "phase"], 0, None)


def _lane(steps: Sequence[Step], depth: int, phase: str | None) -> list[Node]:
    """Forks reuse their branches' numbers, so a step of the lane's own ends the fork before it."""
    placed: list[Step | tuple[str, list[Step]]] = []
    fork: dict[str, list[Step]] = {}
    inside: dict[str, list[Step]] = {
        f"s{each.key}": [] for each in steps if not _below(each, depth)
    }
    for step in steps:
        if not (name := _below(step, depth)):
            placed.append(step)
            fork = {}
        elif name in inside:
            inside[name].append(step)
        else:
            if name not in fork or _phase(fork[name][-1]) != _phase(step):
                fork[name] = []
                placed.append((name, fork[name]))
            fork[name].append(step)

    def node(item: Step | tuple[str, list[Step]]) -> Node:
        if isinstance(item, Step):
            below = inside.pop(f"s{item.key}", [])
            return Node("step", step=item, children=_lane(below, depth + 1, _phase(item)))
        name, own = item
        children = _lane(own, depth + 1, _phase(own[0]))
        title = f"branch {int(name) + 1}" if name.isdigit() else "task"
        return children[0] if len(children) == 1 else Node("branch", title, children=children)

    nodes: list[Node] = []
    for title, group in groupby(map(node, placed), lambda each: _phase(next(each.steps()))):
        members = _with_agents(list(group))
        nodes += [Node("phase", title, children=members)] if title and title != phase else members
    return nodes


def _with_agents(nodes: list[Node]) -> list[Node]:
    """An agent's turns run from a reply that asks for tools to the next one that does not."""
    grouped: list[Node] = []
    agent = None
    for each in nodes:
        turn = each.step if each.step and each.step.kind == "model" else None
        asks = bool(turn and "tool_calls" in (turn.output or {}))
        if turn and asks and not agent:
            grouped.append(agent := Node("agent", turn.tags.get("label", "")))
        (agent.children if agent else grouped).append(each)
        if turn and not asks and turn.status != "aborted":
            agent = None
    return grouped


def _below(step: Step, depth: int) -> str | None:
    parts = step.path.split("/")[1 : MAX_DEPTH + 1]
    return parts[depth] if depth < len(parts) else None


def _phase(step: Step) -> str | None:
    return step.tags.get("phase")
