"""The input columns that a batch's output carries, as they were."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from assay.core.errors import UsageError
from assay.core.template import column_name
from assay.data.column_use import MAX_COLUMNS
from assay.data.row import Pairs

Keep = str | Iterable[str] | None


class KeptColumns:
    """Those that `keep` names, or `"all"`. It is shown every row first, and then `settle`d.

    `names` has the name of each in the output, by its heading, and `kinds` the types of its values.
    """

    def __init__(self, keep: Keep) -> None:
        self._all = keep == "all" or keep == ["all"]
        self._wanted = [] if self._all else [keep] if isinstance(keep, str) else [*(keep or ())]
        self.names: dict[str, str] = {}
        self.kinds: dict[str, set[type]] = defaultdict(set)
        self._headings: dict[str, None] = {}

    def notice(self, original: Pairs) -> None:
        for heading, value in _headed(original).items() if self._all or self._wanted else ():
            self._headings[heading] = None
            self.kinds[heading] |= set() if value is None else {kind_of(value)}
        if len(self._headings) > MAX_COLUMNS:
            raise UsageError(f"--keep reads rows with at most {MAX_COLUMNS:,} columns in all.")

    def settle(self, title: str, ours: Collection[str]) -> list[str]:
        """Gives a note for each that is renamed, because the output has a column of `ours`."""
        chosen = list(self._headings) if self._all else []
        for text in self._wanted:
            for name in [text] if self._matching(text) else filter(str.strip, text.split(",")):
                if not (found := self._matching(name)):
                    has = ", ".join(list(self._headings)[:30])
                    raise UsageError(
                        f"{title} has no column {name.strip()!r} to keep. It has {has}."
                    )
                chosen += found
        for heading in dict.fromkeys(chosen):
            name = heading
            while name in ours or (name != heading and name in self._headings):
                name = f"input_{name}"
            self.names[heading] = name
        renamed = ((heading, name) for heading, name in self.names.items() if name != heading)
        return [f"The output has its own {old}, so yours is kept as {new}." for old, new in renamed]

    def of(self, original: Pairs) -> dict[str, Any]:
        cells = _headed(original) if self.names else {}
        return {name: cells.get(heading) for heading, name in self.names.items()}

    def _matching(self, name: str) -> Sequence[str]:
        return [each for each in self._headings if column_name(each) == column_name(name)]


def _headed(original: Pairs) -> dict[str, Any]:
    """A heading that repeats gets a number. So does a column that has values and no heading."""
    cells, times = dict[str, Any](), Counter[str]()
    for place, (given, value) in enumerate(original, 1):
        heading = str(given)
        if heading.strip() or not (value is None or value == ""):
            heading = heading if heading.strip() else f"column_{place}"
            times[heading] += 1
            cells[heading if times[heading] == 1 else f"{heading}_{times[heading]}"] = value
    return cells


def kind_of(value: Any) -> type:
    """`object` for what only text holds exactly: a number past 64 bits, or a time in a zone."""
    is_huge = type(value) is int and abs(value) >= 2**63
    return object if is_huge or getattr(value, "tzinfo", None) else type(value)
