"""Arrange one start's steps as a tree of workflows, phases, forks and agents. It does no I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

from assay.store.step_tags import GROUPS, flattened, groups_in
from assay.store.steps import Step

MAX_DEPTH = 24  # groups below this are shown at this depth

NodeKind = Literal["step", "workflow", "phase", "fork", "branch", "task", "inside", "agent"]


@dataclass(eq=False)
class Node:
    """A step, or else a group. A step's children are what it did on the way to its result."""

    kind: NodeKind
    title: str = ""
    step: Step | None = None
    children: list["Node"] = field(default_factory=list)

    def steps(self) -> Iterator[Step]:
        if self.step:
            yield self.step
        for child in self.children:
            yield from child.steps()


class _Level(NamedTuple):
    """One of the groups around a step. A fork from an earlier release has no `name`."""

    kind: NodeKind
    name: str
    title: str = ""
    phase: str = ""  # in which a fork or a workflow began


class _Placed(NamedTuple):
    """A step and the groups around it, outermost first."""

    step: Step
    levels: list[_Level]


def tree_of(steps: Sequence[Step]) -> list[Node]:
    drawn = [_Placed(each, _levels(each)[:MAX_DEPTH]) for each in steps if each.kind != "phase"]
    return _lane(drawn, 0, "")


def has_unmarked_forks(steps: Sequence[Step]) -> bool:
    """Whether an earlier release stored a branch of several steps, which may be of two forks."""
    paths = [it.path for it in steps if GROUPS not in it.tags and it.path[1:2].isdigit()]
    return len(set(paths)) < len(paths)


def _levels(step: Step) -> list[_Level]:
    """The tags may not fit the path, if an edited script has moved the step."""
    lanes, groups, levels = step.path.split("/")[1:], groups_in(step.tags), list[_Level]()
    for depth, lane in enumerate([*lanes, ""]):
        fork = _Level("fork", "", phase=_phase(step))
        for group in (each for each in groups if each.depth == depth):
            if group.name:
                levels.append(_Level("workflow", str(group.number), group.name, group.phase))
            else:
                fork = _Level("fork", str(group.number), phase=group.phase)
        if lane.isdigit():
            levels += [fork, _Level("branch", lane, f"branch {int(lane) + 1}")]
        elif lane.startswith("s"):
            levels.append(_Level("inside", lane[1:], "inside a check or a tool"))
        elif lane:
            levels.append(_Level("task", lane, f"task {lane[1:]}"))
    return levels


def _lane(steps: Sequence[_Placed], depth: int, phase: str) -> list[Node]:
    """What is in one group, which is `depth` levels down and is shown under `phase`."""
    items: list[Step | tuple[_Level, list[_Placed]]] = []
    groups: dict[_Level, list[_Placed]] = {}
    inside = {each.step.key: list[_Placed]() for each in steps if len(each.levels) == depth}
    for each in steps:
        if len(each.levels) == depth:
            items.append(each.step)
            # Forks reuse their branches' numbers, so this is the only sign that one has ended.
            groups = {level: own for level, own in groups.items() if level.name}
        elif (level := each.levels[depth]).kind == "inside" and level.name in inside:
            inside[level.name].append(each)
        else:
            if level not in groups:
                items.append((level, groups.setdefault(level, [])))
            groups[level].append(each)
    if is_fork := all(isinstance(it, tuple) and it[0].kind == "branch" for it in items):
        items.sort(key=lambda it: int(it[0].name) if isinstance(it, tuple) else 0)

    def node(item: Step | tuple[_Level, list[_Placed]]) -> tuple[str, Node]:
        if isinstance(item, Step):
            below = _lane(inside.pop(item.key, []), depth + 1, _phase(item))
            return _phase(item), Node("step", step=item, children=below)
        level, own = item
        shown_under = _phase_of_group(level, own, phase)
        children = _lane(own, depth + 1, shown_under)
        if len(children) == 1 and level.kind in ("fork", "branch", "task"):
            return shown_under, children[0]
        return shown_under, Node(level.kind, level.title or "in parallel", children=children)

    nodes: list[Node] = []
    for title, group in groupby(map(node, items), lambda each: each[0]):
        members = [each for _, each in group]
        members = members if is_fork else _with_agents(members)
        nodes += [Node("phase", title, children=members)] if title and title != phase else members
    return nodes


def _phase_of_group(level: _Level, own: list[_Placed], outer: str) -> str:
    phases = {_phase(each.step) for each in own}
    if len(phases) == 1 and level.kind != "workflow":
        return phases.pop()
    return level.phase if level.kind in ("fork", "workflow") else outer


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


def _phase(step: Step) -> str:
    return flattened(step.tags.get("phase"))
