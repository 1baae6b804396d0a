"""What a task's tools can change, as far as Assay can tell."""

from collections.abc import Callable, Iterable
from typing import Any

from assay.core.tool import Toolset, effect_of, from_function
from assay.verifiers.sandbox import is_isolated

AnyTool = Callable[..., Any] | Toolset


def writers(tools: Iterable[AnyTool]) -> list[AnyTool]:
    """Those that are not known only to read."""
    return [each for each in tools if isinstance(each, Toolset) or effect_of(each) != "read"]


def is_ready_made(tool: AnyTool) -> bool:
    """Whether it is one of Assay's, and so finds its files through `workspace()`."""
    return callable(tool) and getattr(tool, "__module__", "").startswith("assay.tools.")


def runs_code(tool: AnyTool) -> bool:
    return is_ready_made(tool) and hasattr(tool, "sandbox")


def edits_files(tools: Iterable[AnyTool]) -> bool:
    return any(map(is_ready_made, writers(tools)))


def contained(tools: Iterable[AnyTool]) -> frozenset[str]:
    """The names of the writers that can affect nothing but the workspace."""
    return frozenset(
        from_function(each).spec.name
        for each in writers(tools)
        if callable(each)
        and is_ready_made(each)
        and (not hasattr(each, "sandbox") or is_isolated(each.sandbox))
    )
