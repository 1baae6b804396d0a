"""Tables of figures, for the terminal and for a page alike."""

from collections.abc import Iterable
from dataclasses import dataclass

from assay.core.describe import dollars

LONGEST_NAME = 44


@dataclass(frozen=True)
class Table:
    """A titled table. The first column is text, and the others are figures."""

    title: str
    header: list[str]
    rows: list[list[str]]

    def without(self, *columns: str) -> "Table":
        return self._of([at for at, each in enumerate(self.header) if each not in columns])

    def for_a_page(self) -> "Table":
        """With each verdict beside its pair, where a narrow screen shows it."""
        order = list(range(len(self.header)))
        if {"pair", "verdict"} <= set(self.header):
            order.insert(self.header.index("pair") + 1, order.pop(self.header.index("verdict")))
        return self._of(order)

    def _of(self, columns: list[int]) -> "Table":
        header, *rows = ([cells[at] for at in columns] for cells in (self.header, *self.rows))
        return Table(self.title, header, rows)


def laid_out(table: Table) -> str:
    """A long name gets a line of its own, so that it does not push the figures out of sight."""
    lines = [_split(cells) for cells in (table.header, *table.rows)]
    columns = zip(*(cells for _, cells in lines), strict=True)
    first, *widths = (max(map(len, column)) for column in columns)
    text = [table.title]
    for above, (name, *rest) in lines:
        padded = [name.ljust(first), *(it.rjust(n) for it, n in zip(rest, widths, strict=True))]
        text += [f"  {each}".rstrip() for each in (above, "  ".join(padded)) if each.strip()]
    return "\n".join(text)


def _split(cells: list[str]) -> tuple[str, list[str]]:
    """The names that go above a row, and its other cells. A group's pair is in the second."""
    long = [at for at, each in enumerate(cells[:-1][:2], 1) if len(each) > LONGEST_NAME]
    names = max(long, default=0)
    return "  ".join(cells[:names]), [""] * names + cells[names:]


def money(usd: float | None, column: Iterable[float | None] = ()) -> str:
    """With as many places as any amount in its column, so that their digits line up."""
    if usd is None:
        return "unknown"
    places = max(len(dollars(each or 0).partition(".")[2]) for each in (usd, *column))
    return f"${usd:,.{places}f}"
