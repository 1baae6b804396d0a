"""A picture or a PDF in a message, as a provider is sent it."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil
from typing import TYPE_CHECKING, Literal

from assay.core.errors import RequestError

if TYPE_CHECKING:
    from PIL.Image import Image

MediaType = Literal["image/png", "image/jpeg", "application/pdf"]

_MARKER_TOKENS = 32  # around a picture or a page
_PAGE_SIDE = 2048  # pixels, at which a provider is taken to draw a page
_PAGE_TEXT_TOKENS = 3000  # a dense page, since a provider may find text where we found none
# Open models that enlarge a picture and cut it into tiles spend up to the first on any picture.
_TILED_TOKENS, _MOST_TOKENS = 8192, 36_000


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

    def as_base64(self) -> str:
        return base64.b64encode(self.data).decode()

    def as_url(self) -> str:
        return f"data:{self.media_type};base64,{self.as_base64()}"

    def decoded(self) -> "Image":
        """A picture's pixels in RGB, upright, and on white where it is transparent."""
        from PIL import Image, ImageOps

        try:
            image = ImageOps.exif_transpose(Image.open(io.BytesIO(self.data)))
            if image.mode.startswith("I"):  # 16 bits, which converting would clip to white
                image = image.point(lambda value: value / 257)
            if not image.has_transparency_data:
                return image.convert("RGB")
            white = Image.new("RGBA", image.size, "white")
            return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            raise RequestError(f"The picture {self.name} is damaged or too large.") from None

    def tokens_by(self, rule: Callable[[int, int], int]) -> int:
        """A bound on its tokens, given a `rule` for a picture's. A page is text and a picture."""
        if not self.is_pdf:
            return rule(*self.sizes[0]) + _MARKER_TOKENS
        text = max(self.text_bytes, _PAGE_TEXT_TOKENS * len(self.sizes)) + len(self.name.encode())
        drawn = ([ceil(_PAGE_SIDE * n / max(*page, 1)) or 1 for n in page] for page in self.sizes)
        return text + sum(rule(*page) + _MARKER_TOKENS for page in drawn)


def patches(width: int, height: int, side: int) -> int:
    """How many squares of that side cover a picture."""
    return ceil(width / side) * ceil(height / side)


def any_model_tokens(width: int, height: int) -> int:
    """A bound on a picture's tokens for an unknown model: patches, and a token after each row."""
    return min(max(patches(width + 28, height, 28), _TILED_TOKENS), _MOST_TOKENS)
