"""Read a PDF with pdfium: the text of each page, and pictures of pages.

pdfium is not thread-safe, even across documents, so all use of it is inside `_opened`.
"""

import ctypes
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from assay.core.attachment import Attachment
from assay.core.errors import Unreadable, missing_extra
from assay.core.pdf_drawing import drawn_on
from assay.core.pdf_layout import HYPHENS, laid_out
from assay.core.pictures import encoded

MAX_PAGES = 1000
MAX_CHARS = 8_000_000
PAGE_PIXELS = 1600  # the longer side of a page's picture

# A page with fewer characters may be a scan under a stamp, a header or a footer.
FEW_CHARS = 300
FOOTER_CHARS = 80  # with fewer, any picture may be all that the page is for
# Shares of a page that pictures cover.
LARGE_SHARE, LOGO_SHARE, ICON_SHARE = 0.2, 0.03, 0.005
FIGURE_SHARE = 0.007  # that the shapes of a chart or a diagram cover, at the least
MANY_SEGMENTS = 1000  # of lines and curves: a drawing, or letters that were made into outlines

# "unread": its text cannot stand for it. "illustrated": it has text, and more than a logo too.
PageSort = Literal["text", "illustrated", "unread"]

_pdfium = threading.Lock()


@dataclass(frozen=True)
class PdfPage:
    """One page. Its `text` ends with its form fields and comments. `size` is in points."""

    text: str
    size: tuple[int, int]
    sort: PageSort


def is_pdf(data: bytes) -> bool:
    return data[:1024].lstrip(b"\xef\xbb\xbf\0\t\r\n ").startswith(b"%PDF-")


def pdf_pages(data: bytes) -> list[PdfPage]:
    pages, chars = [], 0
    with _opened(data) as document:
        for number in range(len(document)):
            with closing(document[number]) as page:
                pages.append(_read(page))
            if (chars := chars + len(pages[-1].text)) > MAX_CHARS:
                raise Unreadable(f"it has over {MAX_CHARS:,} characters")
    return pages


def embeds_files(data: bytes) -> bool:
    """Whether it carries files inside it, as a portfolio or an electronic invoice does."""
    with _opened(data) as document:
        return bool(document.count_attachments())


def page_pictures(data: bytes, name: str, numbers: Iterable[int]) -> dict[int, Attachment]:
    """By the page's number, which starts at 1."""
    pictures = {}
    with _opened(data) as document:
        for number in numbers:
            with closing(document[number - 1]) as page:
                width, height = page.get_size()
                # A long receipt needs its width, so it is the area that is fixed.
                scale = PAGE_PIXELS / max((1.4 * width * height) ** 0.5, width / 4, height / 4)
                with closing(page.render(scale=scale)) as bitmap:
                    pictures[number] = encoded(bitmap.to_pil().convert("RGB"), name, photo=True)
    return pictures


@contextmanager
def _opened(data: bytes) -> Iterator[Any]:
    try:
        import pypdfium2
    except ImportError:
        raise Unreadable(missing_extra("a PDF", "pdf")) from None

    with _pdfium:
        try:
            with closing(pypdfium2.PdfDocument(data)) as document:
                if len(document) > MAX_PAGES:
                    raise Unreadable(f"it has over {MAX_PAGES:,} pages")
                if document.get_formtype() == pypdfium2.raw.FORMTYPE_XFA_FULL:
                    raise Unreadable("it is an XFA form, which has no pages. Print it to a PDF")
                document.init_forms()
                yield document
        except pypdfium2.PdfiumError as error:
            if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
                raise Unreadable("it needs a password. Save a copy without one") from None
            raise Unreadable("it is a damaged PDF") from None


def _read(page: Any) -> PdfPage:
    with closing(page.get_textpage()) as layer:
        text = laid_out(layer)
        text = text or layer.get_text_range().replace("\r\n", "\n").translate(HYPHENS).strip()
        drawn = drawn_on(page, layer)
    marks = "".join(text.split())
    if garbled := 4 * sum(map(_is_no_letter, marks)) > len(marks):  # a font with no Unicode map
        text = marks = ""
    said, scribbled = _annotations(page)
    sort: PageSort = "text"
    least = ICON_SHARE if len(marks) < FOOTER_CHARS else LOGO_SHARE
    charted = drawn.figure_share >= FIGURE_SHARE
    if (
        garbled
        or (len(marks) < FOOTER_CHARS and drawn.share >= LOGO_SHARE)
        or (not marks and (drawn.objects or scribbled))
        or (
            len(marks) < FEW_CHARS
            and (drawn.share >= LARGE_SHARE or drawn.segments > MANY_SEGMENTS)
        )
    ):
        sort = "unread"
    elif scribbled or charted or drawn.marked or (drawn.share >= least and not drawn.recognised):
        sort = "illustrated"
    width, height = page.get_size()
    return PdfPage("\n".join([text, *said]).strip("\n"), (round(width), round(height)), sort)


def _is_no_letter(char: str) -> bool:
    return char == "\ufffd" or unicodedata.category(char) in ("Cc", "Co", "Cn")


def _annotations(page: Any) -> tuple[list[str], bool]:
    """A line for each filled field and comment, and whether any is a mark that has to be seen."""
    from pypdfium2 import raw

    lines, scribbled = [], False
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        each = raw.FPDFPage_GetAnnot(page, number)
        kind = raw.FPDFAnnot_GetSubtype(each)
        scribbled |= kind in (raw.FPDF_ANNOT_INK, raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_STRIKEOUT)
        if kind == raw.FPDF_ANNOT_WIDGET:
            name, value = _field(page.formenv, each)
            lines += [f"Form field {name}: {value}"] if value else []
        elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
            comment = _string(raw.FPDFAnnot_GetStringValue, each, b"Contents")
            lines += [f"Comment: {comment}"] if comment else []
        raw.FPDFPage_CloseAnnot(each)
    return list(dict.fromkeys(lines)), scribbled


def _field(form: Any, widget: Any) -> tuple[str, str]:
    from pypdfium2 import raw

    if form is None:  # pages were copied out of a form, and its list of fields was not
        name, value = (_string(raw.FPDFAnnot_GetStringValue, widget, key) for key in (b"T", b"V"))
        return name, value
    label = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget)
    name = label or _string(raw.FPDFAnnot_GetFormFieldName, form, widget)
    if raw.FPDFAnnot_GetFormFieldType(form, widget) == raw.FPDF_FORMFIELD_CHECKBOX:
        return name, "ticked" if raw.FPDFAnnot_IsChecked(form, widget) else "not ticked"
    return name, _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)


def _string(function: Any, *arguments: Any) -> str:
    """pdfium is asked for the length first, and then fills a buffer with UTF-16."""
    buffer = ctypes.create_string_buffer(size := function(*arguments, None, 0))
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(ctypes.c_ushort)), size)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0").replace("\r", "\n").strip()
