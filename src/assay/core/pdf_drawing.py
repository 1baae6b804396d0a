"""What a page of a PDF shows beside its text: pictures, and figures drawn with lines and curves."""

import ctypes
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

# In points.
_RULE_WIDTH = 3  # anything thinner is a rule or a border
_TICK_SIZES = 5, 20
_SLANT = 4  # how far a line must go both across and up to be slanted

_PAGE_WIDE = 0.9  # a shape that spans this share of the page is a band or a background
_MOST_SEARCHES = 2000  # for text in shapes. Each reads the whole page

Box = tuple[float, float, float, float]  # left, bottom, right, top
Paths = list[tuple[Any, Box]]


@dataclass
class Drawn:
    """What is on a page, apart from its text.

    Pictures cover a `share` of it, and the shapes of charts and diagrams a `figure_share`. It is
    `marked` if it has tick boxes or struck-out text, and `recognised` if OCR gave it its text.
    """

    objects: int = 0
    share: float = 0.0
    figure_share: float = 0.0
    segments: int = 0
    marked: bool = False
    recognised: bool = False


def drawn_on(page: Any, text_layer: Any) -> Drawn:
    from pypdfium2 import raw

    drawn, area, hidden, shown = Drawn(), max(page.get_width() * page.get_height(), 1), 0, 0
    paths = []
    for each in page.get_objects():
        if each.type == raw.FPDF_PAGEOBJ_TEXT:
            unseen = raw.FPDFTextObj_GetTextRenderMode(each) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
            hidden, shown = hidden + unseen, shown + (not unseen)
        elif each.type != raw.FPDF_PAGEOBJ_FORM:
            drawn.objects += 1
            if each.type == raw.FPDF_PAGEOBJ_PATH:
                drawn.segments += raw.FPDFPath_CountSegments(each)
                paths.append((each, _to_page(each.container).on_rect(*each.get_bounds())))
            elif each.type == raw.FPDF_PAGEOBJ_IMAGE:  # which is a unit square
                matrix = _to_page(each)
                drawn.share += abs(matrix.a * matrix.d - matrix.b * matrix.c) / area
    drawn.recognised = hidden > shown
    drawn.marked = _has_tick_box(paths) or _strikes_text(paths, text_layer)
    figures = _figure_shapes(paths, page, text_layer)
    drawn.figure_share = sum((it[2] - it[0]) * (it[3] - it[1]) for it in figures) / area
    return drawn


def _figure_shapes(paths: Paths, page: Any, text_layer: Any) -> Iterator[Box]:
    """The shapes that are more than the rules, frames and shading of text.

    They have a slanted line, or no text in them. The cells of a table's row have the same top and
    bottom, and one's text counts for them all.
    """
    rows: dict[tuple[int, int], list[Box]] = defaultdict(list)
    for path, box in paths:
        left, bottom, right, top = box
        width, height = right - left, top - bottom
        if min(width, height) < _RULE_WIDTH:
            continue
        if _has_slanted_line(path):
            yield box
        elif width < _PAGE_WIDE * page.get_width() and height < _PAGE_WIDE * page.get_height():
            rows[round(bottom), round(top)] += [] if _is_frame(path) else [box]
    searches = 0
    for boxes in rows.values():
        searches += len(boxes)
        if searches > _MOST_SEARCHES or not any(
            text_layer.get_text_bounded(*it).strip() for it in boxes
        ):
            yield from boxes


def _has_slanted_line(path: Any) -> bool:
    from pypdfium2 import raw

    matrix, x, y = _to_page(path), ctypes.c_float(), ctypes.c_float()

    def ends() -> Iterator[tuple[float, float, bool]]:
        for number in range(raw.FPDFPath_CountSegments(path)):
            segment = raw.FPDFPath_GetPathSegment(path, number)
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            straight = raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_LINETO
            yield *matrix.on_point(x.value, y.value), straight

    return any(
        straight and min(abs(x1 - x0), abs(y1 - y0)) > _SLANT
        for (x0, y0, _), (x1, y1, straight) in pairwise(ends())
    )


def _has_tick_box(paths: Paths) -> bool:
    """A small shape that is only an outline, or has another at its centre."""
    least, most = _TICK_SIZES
    centres = set()
    for path, (left, bottom, right, top) in paths:
        if least <= right - left <= most and least <= top - bottom <= most:
            centre = round((left + right) / 2 / least), round((bottom + top) / 2 / least)
            if _is_outline(path) or centre in centres:
                return True
            centres.add(centre)
    return False


def _strikes_text(paths: Paths, text_layer: Any) -> bool:
    """Whether a rule goes through the middle of letters, and not under them."""
    rules = (it for _, it in paths if it[3] - it[1] < _RULE_WIDTH < it[2] - it[0])
    for left, bottom, right, top in islice(rules, _MOST_SEARCHES):
        height = (bottom + top) / 2
        if (index := text_layer.get_index((left + right) / 2, height, _RULE_WIDTH * 2, 0)) is None:
            continue
        _, low, _, high = text_layer.get_charbox(index, loose=True)
        if 0.33 * (high - low) < height - low < 0.7 * (high - low):
            return True
    return False


def _is_frame(path: Any) -> bool:
    """Whether it is the bare outline of a box, such as one to sign in."""
    from pypdfium2 import raw

    return _is_outline(path) and bool(raw.FPDFPath_CountSegments(path) <= 5)


def _is_outline(path: Any) -> bool:
    from pypdfium2 import raw

    fill, stroke = ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path, fill, stroke)
    return bool(fill.value == raw.FPDF_FILLMODE_NONE)


def _to_page(inner: Any) -> Any:
    """The matrix that takes an object's own coordinates through its containers to the page."""
    from pypdfium2 import PdfMatrix

    matrix = PdfMatrix()
    while inner is not None:
        matrix, inner = matrix.multiply(inner.get_matrix()), inner.container
    return matrix
