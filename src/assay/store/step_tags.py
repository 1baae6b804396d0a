"""The tags that say where in its run a step was taken. They are in no key and no digest.

This is a stored format. Steps from earlier releases have neither tag.
"""

from collections.abc import Mapping
from dataclasses import dataclass

START = "start"  # the run's epoch, from its second start on
GROUPS = "groups"  # the forks and child workflows around the step, outermost first, one to a line

INTERNAL_TAGS = ("effect", "server", START, GROUPS)

GIVES_NONE = "This branch gives None: "  # how the log of a branch that failed begins


@dataclass(frozen=True)
class StepGroup:
    """A fork, or the child workflow called `name`, which began `depth` lanes down in a `phase`.

    Its `number` tells it from the others of one start.
    """

    number: int
    depth: int
    phase: str
    name: str


def with_group(groups: str, number: int, path: str, phase: str | None, name: str = "") -> str:
    """The value of `GROUPS` inside a group that begins at `path`."""
    depth = path.count("/")
    return f"{groups}{number}\t{depth}\t{flattened(phase)}\t{flattened(name)}\n"


def groups_in(tags: Mapping[str, str]) -> list[StepGroup]:
    lines = (each.split("\t") for each in tags.get(GROUPS, "").splitlines())
    return [StepGroup(int(number), int(depth), phase, name) for number, depth, phase, name in lines]


def start_of(tags: Mapping[str, str]) -> int:
    return int(tags.get(START, 1))


def flattened(title: str | None) -> str:
    return " ".join(title.split()) if title else ""
