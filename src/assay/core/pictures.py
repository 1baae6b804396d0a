"""Read pictures with Pillow, and give each page as a PNG or JPEG that any provider takes."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from assay.core.attachment import Attachment, MediaType
from assay.core.errors import Unreadable

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = ("PNG", "JPEG", "WebP", "GIF", "TIFF", "BMP")
MAX_PICTURES = 100  # in one request
MAX_PIXELS = 80_000_000
MAX_FILE_PIXELS = 1_000_000_000  # of all the pages of a TIFF

_ORIENTATION = 0x0112
_PHOTOS = ("JPEG", "MPO")  # a camera's MPO is a JPEG with a preview or a depth map behind it
_TOO_LARGE = f"it has over {MAX_PIXELS:,} pixels"
_one_at_a_time = threading.Lock()  # so that memory holds a single decoded picture


@dataclass(frozen=True)
class PictureFacts:
    """The size of each page of a picture, in pixels. An `animated` one has only its first frame."""

    sizes: tuple[tuple[int, int], ...]
    animated: bool


def picture_facts(data: bytes) -> PictureFacts:
    """It decodes every page, since only that shows whether a file is whole."""
    with _opened(data) as picture:
        sizes = tuple(each.size for each in _pages(picture))
        if sum(width * height for width, height in sizes) > MAX_FILE_PIXELS:
            raise Unreadable(f"its pages have over {MAX_FILE_PIXELS:,} pixels in all")
        for each in _pages(picture):
            each.load()
        moves = picture.format not in ("TIFF", *_PHOTOS) and getattr(picture, "is_animated", False)
        return PictureFacts(sizes, moves)


def pictures_in(data: bytes, name: str) -> list[Attachment]:
    """Each page upright and opaque. A plain PNG or JPEG goes byte for byte."""
    from PIL import ImageOps

    with _opened(data) as picture:
        if _is_plain(picture):
            media: MediaType = "image/png" if picture.format == "PNG" else "image/jpeg"
            return [Attachment(name, media, data, (picture.size,))]
        return [
            encoded(_opaque(ImageOps.exif_transpose(each)), name, picture.format in _PHOTOS)
            for each in _pages(picture)
        ]


def encoded(picture: "Image", name: str, photo: bool) -> Attachment:
    """Without its metadata, which may describe the picture as it was."""
    picture.info, written = {}, io.BytesIO()
    picture.save(written, "JPEG" if photo else "PNG", quality=92, compress_level=3)
    media: MediaType = "image/jpeg" if photo else "image/png"
    return Attachment(name, media, written.getvalue(), (picture.size,))


@contextmanager
def _opened(data: bytes) -> Iterator["Image"]:
    from PIL import Image

    with _one_at_a_time:
        try:
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                picture = Image.open(io.BytesIO(data), formats=list(map(str.upper, FORMATS)))
            with picture:
                yield picture
        except Image.UnidentifiedImageError:
            raise Unreadable(
                f"it is not UTF-8 text, a PDF or a picture ({', '.join(FORMATS)}). Save it as one"
            ) from None
        except Image.DecompressionBombError:
            raise Unreadable(_TOO_LARGE) from None
        except Unreadable:
            raise
        except Exception as error:  # a decoder fails on a damaged file in many ways
            raise Unreadable(f"it is a damaged picture ({error})") from None


def _pages(picture: "Image") -> Iterator["Image"]:
    from PIL import ImageSequence

    pages = ImageSequence.Iterator(picture) if picture.format == "TIFF" else [picture]
    for number, page in enumerate(pages, 1):
        if number > MAX_PICTURES:
            raise Unreadable(f"it has over {MAX_PICTURES} pages")
        if page.width * page.height > MAX_PIXELS:
            raise Unreadable(_TOO_LARGE)
        yield page


def _is_plain(picture: "Image") -> bool:
    return (
        picture.format in ("PNG", "JPEG")
        and picture.mode in ("RGB", "L")
        and not picture.has_transparency_data
        and not getattr(picture, "is_animated", False)
        and picture.getexif().get(_ORIENTATION, 1) == 1
    )


def _opaque(picture: "Image") -> "Image":
    """In grey or RGB, at 8 bits. What is drawn on nothing gets a background that it shows on."""
    from PIL import Image, ImageStat

    if picture.mode.startswith(("I", "F")):
        return _stretched(picture.convert("F"))
    if not picture.has_transparency_data:
        return picture.convert("L" if picture.mode in ("1", "L") else "RGB")
    picture = picture.convert("RGBA")
    cover = picture.getchannel("A")
    drawn = ImageStat.Stat(picture.convert("L"), cover)
    is_pale = drawn.count[0] and drawn.extrema[0][0] > 200
    background = Image.new("RGB", picture.size, "black" if is_pale else "white")
    background.paste(picture, mask=cover)
    return background


def _stretched(picture: "Image") -> "Image":
    """Pillow would clip deep greys at 255. A scanner may use any part of their range."""
    low, high = picture.getextrema()
    assert isinstance(low, float)
    assert isinstance(high, float)
    low = min(low, 0)
    top = next((each for each in (1, 255, 4095, 65535) if high <= each), high)
    scale = 255 / (top - low)
    return picture.point(lambda value: value * scale - low * scale).convert("L")
