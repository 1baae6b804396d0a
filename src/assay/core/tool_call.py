"""A tool call, which both messages and errors hold."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's request to run a tool. `arguments` is None if they were not a JSON object."""

    name: str
    arguments: dict[str, Any] | None = field(default_factory=dict)
    id: str = ""
