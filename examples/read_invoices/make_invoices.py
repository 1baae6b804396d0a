"""Write made-up invoices to invoices/, as text, PDF and PNG, and their true records to truth.csv.

python make_invoices.py [COUNT]
"""

import csv
import json
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

SELLERS = "Harbour Tools", "Linden Paper", "Quartz Lighting", "Meadow Foods", "Atlas Freight"


def lines_of(record):
    return [
        "INVOICE",
        f"Seller: {record['seller']}",
        f"Invoice number: {record['number']}",
        f"Date: {record['date']}",
        f"Total: {record['total']:.2f}",
    ]


def write_text(path, lines):
    path.write_text("\n".join(lines), encoding="utf-8")


def write_picture(path, lines):
    picture = Image.new("RGB", (512, 300), "white")
    font = ImageFont.load_default(28)
    ImageDraw.Draw(picture).multiline_text((30, 30), "\n".join(lines), "black", font, spacing=18)
    picture.save(path)


def write_pdf(path, lines):
    """The smallest PDF that holds text."""
    page = "BT /F 14 Tf 22 TL 60 760 Td " + " ".join(f"({each}) '" for each in lines) + " ET"
    objects = [
        "<</Type /Catalog /Pages 2 0 R>>",
        "<</Type /Pages /Kids [3 0 R] /Count 1>>",
        "<</Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R"
        " /Resources <</Font <</F 5 0 R>>>>>>",
        f"<</Length {len(page)}>>\nstream\n{page}\nendstream",
        "<</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>",
    ]
    text, index = "%PDF-1.4\n", "xref\n0 6\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        index += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{each}\nendobj\n"
    ending = f"trailer\n<</Size 6 /Root 1 0 R>>\nstartxref\n{len(text)}\n%%EOF\n"
    path.write_bytes((text + index + ending).encode())


WRITERS = [("txt", write_text), ("pdf", write_pdf), ("png", write_picture)]

if __name__ == "__main__":
    chance = random.Random(1)
    Path("invoices").mkdir(exist_ok=True)
    with open("truth.csv", "w", newline="", encoding="utf-8") as file:
        truth = csv.writer(file)
        truth.writerow(["path", "format", "answer"])
        for index in range(int(sys.argv[1]) if sys.argv[1:] else 12):
            record = {
                "seller": chance.choice(SELLERS),
                "number": f"{chance.randint(100, 9999):05}",
                "date": f"2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
                "total": chance.randint(1000, 99999) / 100,
            }
            suffix, write = WRITERS[index % len(WRITERS)]
            write(path := Path("invoices", f"{index:03}.{suffix}"), lines_of(record))
            truth.writerow([path.as_posix(), suffix, json.dumps(record)])
