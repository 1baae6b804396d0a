"""An agent type: standing instructions, default tools, and whether it may change anything."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from assay.core.tool import Toolset


@dataclass(frozen=True)
class AgentType:
    """A kind of agent: its instructions, its default tools, and whether it only reads."""

    instructions: str = ""
    tools: tuple[Callable[..., Any] | Toolset, ...] = ()
    read_only: bool = False
