"""A passage that an answer can rest on."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Passage:
    """A note, a part of a file, or a row's column. `page` is that of a PDF, from 1.

    `file` is None for a note that was added as text, and for a column, which `title` names.
    `quote` is the part of `text` that was found to support the answer, if that was checked.
    """

    text: str
    file: str | None = None
    page: int | None = None
    title: str = ""
    quote: str | None = None

    @property
    def place(self) -> str:
        """Where it is, in words."""
        name = self.file or self.title or "a note"
        return name if self.page is None else f"{name}, page {self.page}"
