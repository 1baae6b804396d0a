"""Find a table's header, and put each row's cells under it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from assay.core.errors import UsageError
from assay.core.template import column_name
from assay.data.formats.reading import TableOptions
from assay.data.row import Row, cells_of, steps_of

HEADER_WITHIN = 20  # rows that are not empty

Numbered = tuple[int, Sequence[Any]]  # a row's number in its file, and its cells


@dataclass(frozen=True)
class Header:
    """A table's headings, in the row with that `number`. The likeliest has the highest `merit`."""

    number: int
    names: Sequence[Any]
    merit: tuple[int, int] = (0, 0)
    above: Sequence[Numbered] = ()

    def notes(self) -> list[str]:
        lines = (as_line(cells) for _, cells in self.above)
        return [f"Taken for a title, above the header: {each[:200]}" for each in lines]

    def over(self, cells: Sequence[Any], where: str, **more: Any) -> Row | None:
        """None for an empty row, or the header again."""
        filled, names = _filled(cells), _filled(self.names)
        again = filled == names or (
            len(filled) == len(names) > 1
            and [*map(column_name, filled)] == [*map(column_name, names)]
        )
        if not filled or (again and self.merit > (0, 0)):
            return None
        padded = [*cells, *[None] * (len(self.names) - len(cells))]
        pairs = [
            ("" if name is None else name, it) for name, it in zip(self.names, padded, strict=False)
        ]
        pairs += [("", each) for each in padded[len(self.names) :]]
        return Row(where, cells_of(pairs), **{"original": pairs, "spreadsheet": True, **more})


def find_header(top: Sequence[Numbered], options: TableOptions) -> Header | None:
    """The likeliest of the `top` rows. A row of data may hold the name of a column too."""
    if options.header:
        return Header(top[0][0] - 1, options.header) if top else None
    keys = {it for key in options.keys for it in (key, steps_of(key)[0])}
    found = []
    for at, (number, cells) in enumerate(top if options.skip_rows is None else top[:1]):
        names = set(map(column_name, _filled(cells)))
        known = len(names & (keys | options.known))
        if names & keys and (known == len(names) > 1 or _are_titles(top, at)):
            found.append(Header(number, cells, (known, len(cells)), top[:at]))
    return max(found, key=lambda each: each.merit, default=None)


def _are_titles(top: Sequence[Numbered], at: int) -> bool:
    """Whether the rows above that one are narrower than it, or set apart from it."""
    if at == 0:
        return True
    gaps = [later[0] - earlier[0] > 1 for earlier, later in pairwise(top)]
    if gaps[at - 1] and not all(gaps) and (at == 1 or len(_filled(top[0][1])) == 1):
        return True
    width = len(_filled(top[at][1]))
    if width == 1:  # a title is a phrase, and a heading is mostly one word
        return at == 1 and len(first := _filled(top[0][1])) == 1 and " " in first[0]
    # An index that pandas wrote has no heading.
    widths = (
        len(_filled(cells)) + (len(_filled(cells)) > 1 and not _filled(cells[:1]))
        for _, cells in top[:at]
    )
    return all(each < width for each in widths)


def _filled(cells: Iterable[Any]) -> list[str]:
    return [text for each in cells if each is not None and (text := str(each).strip())]


def as_line(cells: Iterable[Any]) -> str:
    return ", ".join(_filled(cells))


def no_header(path: Path, options: TableOptions, tops: Sequence[str]) -> UsageError:
    """`tops` are the first rows of its sheets."""
    if not tops:
        return UsageError(f"{path} is empty.")
    starts = " and ".join(repr(each.strip()[:300]) for each in tops[:5])
    return UsageError(
        f"{path} has no column {options.keys[0]!r} in its header; it starts with {starts}. "
        f"{options.advice} If it has no header, name its columns, as in --header "
        "question,A,B,C,D,answer. If rows above the header are a title, pass --skip-rows N."
    )
