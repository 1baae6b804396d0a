"""The `labels` option: the closed set that an answer is one of."""

import enum
import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from assay.core.arguments import require_text
from assay.core.errors import UsageError

MAX_LABELS = 1000
MAX_LABEL_CHARS = 200

LabelChoice = Iterable[Any] | Mapping[Any, str] | type[enum.Enum]


class Labels(Mapping[str, str]):
    """Each label's text, in order, with its description, which may be empty."""

    def __init__(self, entries: Iterable[tuple[Any, Any]]) -> None:
        self._descriptions: dict[str, str] = {}
        self._given: dict[str, Any] = {}
        for label, description in entries:
            if (name := label_text(label)) in self._given:
                raise UsageError(f"The label {name!r} is given twice.")
            if len(self._given) == MAX_LABELS:
                raise UsageError(f"There can be at most {MAX_LABELS:,} labels.")
            require_text(f"The description of the label {name!r}", description or "", empty=True)
            self._given[name], self._descriptions[name] = label, (description or "").strip()
        if len(self._given) < 2:
            raise UsageError("Give at least two labels to choose between.")

    def __getitem__(self, name: str) -> str:
        return self._descriptions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._descriptions)

    def __len__(self) -> int:
        return len(self._descriptions)

    def __repr__(self) -> str:
        return f"Labels({self.as_data()!r})"

    def as_given(self, name: str) -> Any:
        """The member of an Enum, the number or the text that the caller gave for a label."""
        return self._given[name]

    def as_data(self) -> list[Any]:
        """JSON that `labels_of` reads back. It is a list, since order is part of the prompt."""
        return [
            [plain, self[name]] if self[name] else plain
            for name, given in self._given.items()
            for plain in [name if isinstance(given, enum.Enum | str) else given]
        ]


def labels_of(given: Any) -> Labels | None:
    """From a list, an Enum, or a dict of descriptions."""
    if given is None or isinstance(given, Labels):
        return given
    if isinstance(given, Mapping):
        return Labels(given.items())
    is_enum = inspect.isclass(given) and issubclass(given, enum.Enum)
    if isinstance(given, str | bytes) or not (is_enum or isinstance(given, Iterable)):
        raise UsageError(
            f'labels is a list such as ["yes", "no"], an Enum or a dict, not {given!r:.60}.'
        )
    if isinstance(given, set | frozenset):  # whose order changes from process to process
        given = sorted(given, key=label_text)
    return Labels(
        (each[0], each[1]) if isinstance(each, list | tuple) and len(each) == 2 else (each, "")
        for each in _plain_items(given)
    )


def label_text(label: Any) -> str:
    """How a label is written for the model. An Enum's member is its value if that is text."""
    if isinstance(label, enum.Enum):
        label = label.value if isinstance(label.value, str) else label.name
    if not isinstance(label, str | int | float) or label != label:
        raise UsageError(f"A label is text or a number, not {label!r:.60}.")
    text = str(label).lower() if isinstance(label, bool) else " ".join(str(label).split())
    require_text("A label", text)
    if len(text) > MAX_LABEL_CHARS:
        raise UsageError(
            f"The label {text[:40]!r}... is over {MAX_LABEL_CHARS} characters. Give it a short "
            "name, and the rest as its description."
        )
    return text


def _plain_items(given: Any) -> Any:
    """NumPy's and pandas' arrays hold numbers of their own types."""
    return given.tolist() if hasattr(given, "tolist") else given
