"""A picture or a PDF in a message, as a provider is sent it."""

from dataclasses import dataclass, field
from typing import Literal

MediaType = Literal["image/png", "image/jpeg", "application/pdf"]


@dataclass(frozen=True, slots=True)
class Attachment:
    """A picture or a PDF that goes before a user's text. `name` is its file's, without the folder.

    `sizes` has a picture's width and height in pixels, or those of each page of a PDF in points.
    `text_bytes` is the length of a PDF's text. Budgets bound the tokens from those two.
    """

    name: str
    media_type: MediaType
    data: bytes = field(repr=False)
    sizes: tuple[tuple[int, int], ...]
    text_bytes: int = 0

    @property
    def is_pdf(self) -> bool:
        return self.media_type == "application/pdf"
