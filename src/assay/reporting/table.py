"""Tables of figures, for the terminal and for a page alike."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """A titled table. The first column is text, and the others are figures."""

    title: str
    header: list[str]
    rows: list[list[str]]


def laid_out(table: Table) -> str:
    lines = [table.header, *table.rows]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    padded = (
        [name.ljust(first), *(cell.rjust(n) for cell, n in zip(rest, widths, strict=True))]
        for name, *rest in lines
    )
    return "\n".join([table.title, *("  " + "  ".join(cells).rstrip() for cells in padded)])


def money(usd: float | None) -> str:
    return "unknown" if usd is None else f"${usd:.{6 if 0 < usd < 0.01 else 2}f}"
