"""What a run tells whoever is showing its progress."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from assay.core.usage import Usage


@dataclass(frozen=True, slots=True)
class RunStarted:
    run_id: str
    resumed: bool


@dataclass(frozen=True, slots=True)
class StepStarted:
    kind: str
    tags: dict[str, str]


@dataclass(frozen=True, slots=True)
class StepFinished:
    """`usage` is the whole run's, so far."""

    kind: str
    tags: dict[str, str]
    output: Any
    replayed: bool
    usage: Usage


@dataclass(frozen=True, slots=True)
class Retrying:
    tags: dict[str, str]
    reason: str
    wait: float


Event = RunStarted | StepStarted | Retrying | StepFinished
Listener = Callable[[Event], None]
