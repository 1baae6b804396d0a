"""What a file's bytes are, and what it takes to send them."""

from dataclasses import dataclass
from typing import Literal

from assay.core.errors import Unreadable
from assay.core.files import MAX_FILE_BYTES
from assay.core.pdf import embeds_files, is_pdf, pdf_pages
from assay.core.pictures import picture_facts
from assay.core.usage import BYTES_PER_TOKEN

MAX_BYTES = 50 * 2**20
MAX_TEXT_BYTES = MAX_FILE_BYTES

# For estimates. Providers differ, and shrink a large picture.
_PIXELS_PER_TOKEN, _FEWEST_TOKENS, _MOST_TOKENS = 750, 85, 1600


@dataclass(frozen=True)
class FileFacts:
    """What a file is. `tokens` is a guess at what it adds to a prompt.

    `unread` numbers the pages that a model has to see, as all of a picture's are. `illustrated`
    numbers those that have both text and large pictures.
    """

    kind: Literal["text", "image", "pdf"]
    size: int
    tokens: int
    unread: tuple[int, ...] = ()
    illustrated: tuple[int, ...] = ()
    animated: bool = False
    embeds_files: bool = False


def facts_of(data: bytes) -> FileFacts:
    """Raises `Unreadable` unless the bytes can go with a question."""
    if len(data) > MAX_BYTES:
        raise Unreadable(f"it is over {MAX_BYTES // 2**20} MB")
    if is_pdf(data):
        return _of_pdf(data)
    if (text := text_of(data)) is None:
        picture = picture_facts(data)
        tokens = (width * height // _PIXELS_PER_TOKEN for width, height in picture.sizes)
        total = sum(min(max(each, _FEWEST_TOKENS), _MOST_TOKENS) for each in tokens)
        pages = tuple(range(1, len(picture.sizes) + 1))
        return FileFacts("image", len(data), total, pages, animated=picture.animated)
    if not text.strip():
        raise Unreadable("it is empty")
    if len(data) > MAX_TEXT_BYTES:
        raise Unreadable(f"it is over {MAX_TEXT_BYTES // 2**20} MB of text")
    return FileFacts("text", len(data), len(data) // BYTES_PER_TOKEN)


def text_of(data: bytes) -> str | None:
    """None unless it is UTF-8 text. Every line ends with a line feed alone."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else text.replace("\r\n", "\n").replace("\r", "\n")


def _of_pdf(data: bytes) -> FileFacts:
    pages = pdf_pages(data)
    unread, illustrated = (
        tuple(number for number, each in enumerate(pages, 1) if each.sort == sort)
        for sort in ("unread", "illustrated")
    )
    if not unread and not any(each.text for each in pages):
        raise Unreadable("all its pages are blank")
    tokens = sum(len(each.text.encode()) for each in pages) // BYTES_PER_TOKEN
    tokens += _MOST_TOKENS * (len(unread) + len(illustrated))
    return FileFacts("pdf", len(data), tokens, unread, illustrated, embeds_files=embeds_files(data))
