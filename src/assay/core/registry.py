"""Strategies, graders and providers by name: Assay's own, and those of installed packages."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

from assay.core.errors import UsageError
from assay.core.log import logger

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """The entries of one entry-point `group`. A plug-in is imported when it is first used.

    `adapt` makes an entry of the object that an entry point names, or raises `TypeError`.
    """

    def __init__(self, group: str, built_in: Mapping[str, T], adapt: Callable[[Any], T]) -> None:
        self.built_in, self._group, self._adapt = built_in, group, adapt
        self._loaded = dict(built_in)

    def __iter__(self) -> Iterator[str]:
        return iter([*self.built_in, *self._installed])

    def __len__(self) -> int:
        return len(self.built_in) + len(self._installed)

    def __contains__(self, name: object) -> bool:
        return name in self._installed or name in self.built_in

    def __getitem__(self, name: str) -> T:
        if name not in self._loaded:
            point, *rivals = self._installed[name]
            if rivals:
                packages = " and ".join(map(_package, [point, *rivals]))
                raise UsageError(f"{packages} both add {name} to {self._group}. Uninstall one.")
            try:
                self._loaded[name] = self._adapt(point.load())
            except Exception as error:  # it is someone else's program
                raise UsageError(
                    f"{name}, which {_package(point)} adds to {self._group}, cannot be loaded: "
                    f"{type(error).__name__}: {error}"
                ) from error
        return self._loaded[name]

    def working(self) -> dict[str, T]:
        """All the entries, for a listing. A plug-in that cannot be loaded is only a warning."""
        found = {}
        for name in self:
            try:
                found[name] = self[name]
            except UsageError as error:
                logger.warning("%s", error)
        return found

    @cached_property
    def _installed(self) -> dict[str, list[EntryPoint]]:
        found: dict[str, list[EntryPoint]] = {}
        for point in sorted(entry_points(group=self._group), key=lambda each: each.name):
            if point.name in self.built_in:
                message = "%s adds %s to %s, but Assay's own of that name is used."
                logger.warning(message, _package(point), point.name, self._group)
            else:
                found.setdefault(point.name, []).append(point)
        return found


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module
