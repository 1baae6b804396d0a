"""Small pictures and PDFs, made on the spot."""

import io
from pathlib import Path

from PIL import Image

SCAN = "q 612 0 0 792 0 0 cm /Grey Do Q"
_GREY = "/Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceGray /BitsPerComponent 8"


def text_file(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def picture(name, colour="red", size=(40, 20), mode="RGB", **saving):
    Image.new(mode, size, colour).save(name, **saving)
    return name


def seen(attachment):
    return Image.open(io.BytesIO(attachment.data))


def words(text, lines=1, mode=0):
    """What a page draws to show `text`. In `mode` 3 it is invisible, as OCR's is."""
    return f"BT /F 9 Tf {mode} Tr 12 TL 40 740 Td {f'({text}) Tj T* ' * lines}ET"


def pdf(name, *pages, annotations=(), trailer=""):
    """Each of the `pages` is what it draws. The `annotations` go on the first."""

    def stream(keys, body):
        return f"<< {keys} /Length {len(body)} >>\nstream\n{body}\nendstream"

    def references(first, count, step=1):
        return " ".join(f"{first + step * n} 0 R" for n in range(count))

    marks = references(6, len(annotations))
    first_page = 6 + len(annotations)
    form = f"/AcroForm << /Fields [{marks}] >>" * any("/Widget" in it for it in annotations)
    resources = "/Resources << /Font << /F 3 0 R >> /XObject << /Grey 4 0 R /Wrapped 5 0 R >> >>"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form} >>",
        f"<< /Type /Pages /Count {len(pages)} /Kids [{references(first_page, len(pages), 2)}] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        stream(_GREY, "x"),
        stream("/Subtype /Form /BBox [0 0 1 1] /Resources <</XObject <</G 4 0 R>>>>", "/G Do"),
        *(f"<< /Type /Annot /Rect [40 40 200 60] {each} >>" for each in annotations),
    ]
    for number, drawn in enumerate(pages):
        own = f"/Contents {len(objects) + 2} 0 R /Annots [{'' if number else marks}]"
        objects.append(f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] {resources} {own} >>")
        objects.append(stream("", drawn))
    text, table = "%PDF-1.7\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{each}\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(text)}"
    Path(name).write_bytes(f"{text}{table}{end}\n%%EOF\n".encode("latin-1"))
    return name
