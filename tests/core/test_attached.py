"""What a model is sent for each sort of file, and which files are refused."""

import os
import struct
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pypdfium2
import pytest
from PIL import Image
from sample_files import SCAN, pdf, picture, seen, text_file, words

from assay import UsageError, solve
from assay.core.attached import attached
from assay.core.recent import RecentValues
from assay.testing import ScriptedModel

PROSE = words("A line of the report's own text.", 20)


async def sent(*files, **model):
    asked = ScriptedModel("ok", **model)
    await solve("What is it?", files=files, models=asked, strategy="single")
    return asked.requests[0].messages[-1]


async def shown(file):
    (attachment,) = (await sent(file)).attachments
    assert attachment.sizes == (seen(attachment).size,)
    assert attachment.media_type == seen(attachment).get_format_mimetype()
    return seen(attachment)


async def test_text_goes_before_the_question_without_its_bom_and_is_no_template():
    Path("a.png").write_bytes("\ufeffBM café\r\n  {question} \\1\r\n".encode())
    assert (await sent("a.png")).content == (
        "The file a.png:\nBM café\n  {question} \\1\n[End of a.png]\n\nWhat is it?"
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"PK\x03\x04\x14\0\0\0", "not UTF-8 text, a PDF or a picture"),
        ("café".encode("cp1252"), "not UTF-8"),
        ("plain".encode("utf-16-le"), "not UTF-8"),
        (b" \n", "it is empty"),
        (b"%PDF-1.7\nno more", "damaged PDF"),
    ],
)
def test_other_content_is_refused_with_its_cause(data, cause):
    Path("a.txt").write_bytes(data)
    with pytest.raises(UsageError, match=f"a.txt: .*{cause}"):
        attached("a.txt")


async def test_what_is_no_file_or_too_much_is_refused():
    os.mkfifo("pipe")
    with open("huge", "wb") as file:
        file.truncate(2**31)
    for files, cause in [
        (["gone"], "No such file"),
        (["."], "folder"),
        (["pipe"], "not an ordinary file"),
        (["a\0"], "not a path"),
        (["huge"], "over 50 MB"),
        ([text_file("long", "x" * (8 * 2**20 + 1))], "over 8 MB of text"),
        ([text_file("most", "x" * 8 * 2**20)] * 13, "at most 100 MB"),
        (["gone"] * 101, "at most 100 files"),
        ([b"bytes"], "list of paths"),
        ([pdf("long.pdf", *[""] * 1001)], "over 1,000 pages"),
        ([pdf("scans.pdf", *[SCAN] * 101)], "100 pictures"),
        ([pdf("blank.pdf", "")], "blank"),
    ]:
        with pytest.raises(UsageError, match=cause):
            await sent(*files)


@pytest.mark.parametrize("side", [9000, 10_000, 60_000])
def test_a_decompression_bomb_is_refused_by_its_header(side, recwarn):
    data = bytearray(Path(picture("bomb.png")).read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("bomb.png").write_bytes(data)
    with pytest.raises(UsageError, match="over 80,000,000 pixels"):
        attached("bomb.png")
    assert not recwarn


def test_a_picture_that_is_cut_short_is_refused():
    Image.effect_noise((200, 200), 50).save("a.jpg")
    os.truncate("a.jpg", 3000)
    with pytest.raises(UsageError, match="damaged picture"):
        attached("a.jpg")


def test_a_change_is_seen_even_if_size_and_time_are_kept():
    before, state = attached(text_file("a", "one")), os.stat("a")
    os.utime(text_file("a", "two"), ns=(state.st_atime_ns, state.st_mtime_ns))
    assert attached("a").digest != before.digest
    with pytest.raises(UsageError, match="changed while it was in use"):
        before.read()


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF", "TIFF", "BMP"])
async def test_a_picture_is_known_by_its_content(kind):
    found = await shown(picture("a.txt", format=kind))
    assert found.convert("RGB").getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=4)


async def test_a_plain_picture_goes_as_it_is_and_its_name_does_not():
    message = await sent(picture("cat.jpg"))
    assert message.attachments[0].data == Path("cat.jpg").read_bytes()
    assert message.content == "What is it?"


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
async def test_a_photo_is_turned_upright_once(name):
    sideways, exif = Image.new("RGB", (40, 20), "white"), Image.Exif()
    sideways.paste("black", (0, 0, 20, 20))
    exif[0x0112] = 6
    sideways.save(name, exif=exif)
    found = await shown(name)
    assert (found.size, found.getexif().get(0x0112)) == ((20, 40), None)
    assert found.getpixel((10, 5))[0] < 50 < found.getpixel((10, 35))[0]


@pytest.mark.parametrize(("ink", "paper"), [(0, 255), (255, 0)])
async def test_ink_on_nothing_stays_visible(ink, paper):
    drawn = Image.new("RGBA", (9, 9), (ink, ink, ink, 0))
    drawn.putpixel((0, 0), (ink, ink, ink, 255))
    drawn.save("a.png")
    found = await shown("a.png")
    assert (found.getpixel((0, 0)), found.getpixel((5, 5))) == ((ink,) * 3, (paper,) * 3)


async def test_cmyk_and_deep_greys_keep_their_look():
    cyan = await shown(picture("a.jpg", (255, 0, 0, 0), mode="CMYK"))
    assert cyan.getpixel((0, 0)) == pytest.approx((0, 255, 255), abs=4)
    for name, mode, grey in [
        ("a.png", "I;16", 32768),
        ("a.tif", "I;16", 2048),
        ("b.tif", "F", 0.5),
    ]:
        found = await shown(picture(name, grey, mode=mode))
        assert found.getpixel((0, 0)) == pytest.approx(127, abs=1)


async def test_every_page_of_a_tiff_goes_and_pictures_are_numbered_across_files():
    more = [Image.new("RGB", (9, 9), "blue"), Image.new("1", (7, 7))]
    message = await sent(picture("a.png"), picture("fax.tif", save_all=True, append_images=more))
    assert [seen(it).size for it in message.attachments] == [(40, 20), (40, 20), (9, 9), (7, 7)]
    assert message.content.startswith("Picture 1 is the file a.png.\n\nThe file fax.tif:")
    assert "[Page 3 is picture 4]" in message.content


async def test_an_animation_says_that_only_its_first_frame_goes(caplog):
    more = [Image.new("RGB", (40, 20), "blue")]
    message = await sent(picture("a.gif", save_all=True, append_images=more))
    assert "first frame" in message.content
    assert "only its first frame" in caplog.text


async def test_a_small_scan_is_not_lost_to_a_footer_or_beside_text():
    receipt = "q 160 0 0 360 40 40 cm /Grey Do Q "
    pdf("a.pdf", receipt + words("Scanned by a phone"), receipt + words("A line of a report.", 30))
    assert len((await sent("a.pdf")).attachments) == 2
    with pytest.raises(UsageError, match=r"no text on page 1\."):
        await sent("a.pdf", sees_images=False)


async def test_a_mixed_pdf_loses_no_page():
    stamped, wrapped = f"{SCAN} {words('Page 4')}", SCAN.replace("Grey", "Wrapped") + words("Copy")
    outlines = "0 0 m " + "9 9 l 0 5 l " * 600 + "S " + words("Footer")
    recognised = f"{SCAN} {words('Read by OCR from the scan.', 20, mode=3)}"
    logo = "q 40 0 0 40 0 0 cm /Grey Do Q " + words("Total 7")
    pages = words("Hello"), SCAN, "", stamped, wrapped, outlines, recognised, logo
    message = await sent(pdf("a.pdf", *pages))
    assert (
        "[Page 1]\nHello\n\n[Page 2 is picture 1]\n\n[Page 3 is blank]\n\n"
        "[Page 4 is picture 2]\nPage 4\n\n[Page 5 is picture 3]\nCopy\n\n"
        "[Page 6 is picture 4]\nFooter\n\n[Page 7]\nRead by OCR"
    ) in message.content
    assert "[Page 8]\nTotal 7" in message.content
    assert len(message.attachments) == 4
    assert seen(message.attachments[0]).getpixel((9, 9)) == pytest.approx((ord("x"),) * 3, abs=2)
    with pytest.raises(UsageError, match=r"cannot see .* no text on pages 2, 4, 5, 6\."):
        await sent("a.pdf", sees_images=False)


async def test_a_page_with_text_and_a_figure_goes_as_both_or_warns(caplog):
    assert len((await sent(pdf("a.pdf", f"{SCAN} {PROSE}"))).attachments) == 1
    assert not caplog.text
    blind = await sent("a.pdf", sees_images=False)
    assert "[Page 1, without its pictures]\nA line" in blind.content
    assert "not the pictures or marks on page 1" in caplog.text


@pytest.mark.parametrize(
    "drawing",
    [
        "100 100 30 60 re f 140 100 30 90 re f 180 100 30 20 re f",  # bars
        "100 100 m 150 180 l 200 130 l 250 190 l S",  # a line
        "40 600 m 150 740 l 200 630 l S",  # one with labels in it
        "q 200 0 0 200 99 99 cm 0 0 m 1 0 l 1 .5 .5 1 0 1 c f Q",  # a scaled slice of a pie
    ],
)
async def test_a_chart_that_is_drawn_beside_text_is_sent_or_warned_of(drawing, caplog):
    assert len((await sent(pdf("a.pdf", f"{drawing} {PROSE}"))).attachments) == 1
    await sent("a.pdf", sees_images=False)
    assert "not the pictures or marks on page 1" in caplog.text


@pytest.mark.parametrize(
    "drawing",
    [
        "40 100 m 570 100 l S 40 200 500 1 re f",  # rules
        "30 700 200 40 re f 400 700 150 40 re f",  # a shaded row with an empty cell
        "0 0 612 40 re f",  # a band along the foot
        "300 100 200 80 re S",  # a box to sign in
        "500 60 m 530 60 l 515 90 l f",  # a small logo
    ],
)
async def test_the_rules_and_shading_of_a_page_are_not_a_chart(drawing):
    assert not (await sent(pdf("a.pdf", f"{drawing} {PROSE}"))).attachments


async def test_files_that_are_embedded_in_a_pdf_are_warned_of(caplog):
    with pypdfium2.PdfDocument(pdf("cover.pdf", PROSE)) as document:
        document.new_attachment("invoice.xml").set_data(b"<total>7</total>")
        document.save("a.pdf")
    await sent("cover.pdf")
    assert not caplog.text
    await sent("a.pdf")
    assert "a.pdf has other files embedded in it" in caplog.text


def placed(*cells, size=9):
    return " ".join(f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET" for x, y, text in cells)


@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize("turn", ["", "0 1 -1 0 700 0 cm "])
async def test_a_tables_cells_stay_under_their_headings(by_column, turn):
    cells = [(40, 500, "Item"), (200, 500, "Debit"), (300, 500, "Credit")]
    cells += [(40, 480, "Rent"), (200, 480, "500"), (40, 460, "Wage"), (300, 460, "700")]
    cells += [(300, 440, "9")]
    page = turn + placed(*(sorted(cells, key=lambda it: it[0]) if by_column else cells))
    head, rent, wage, last = (await sent(pdf("a.pdf", page))).content.splitlines()[2:6]
    assert (rent.split(), wage.split()) == (["Rent", "500"], ["Wage", "700"])
    assert rent.index("500") == head.index("Debit")
    assert wage.index("700") == last.index("9") == head.index("Credit")


async def test_prose_in_two_columns_is_read_one_after_the_other():
    lines = [
        (x, 700 - 12 * n, f"Line {n} of the column that starts at {x}")
        for x in (40, 300)
        for n in range(9)
    ]
    content = (await sent(pdf("a.pdf", placed(*lines)))).content
    assert "\n".join(text for _, _, text in lines) in content


async def test_a_raised_digit_does_not_join_the_number_before_it():
    page = placed((40, 500, "10")) + " " + placed((50, 504, "25"), size=6)
    assert "10^25" in (await sent(pdf("a.pdf", page))).content


@pytest.mark.parametrize(
    ("drawing", "pictures"),
    [
        ("40 503 m 70 503 l S", 1),  # struck out
        ("40 498.5 m 70 498.5 l S", 0),  # underlined
        ("25 499 9 9 re S 25 499 m 34 508 l S", 1),  # a ticked box
        ("25 500 5 5 re f", 0),  # a bullet
    ],
)
async def test_a_drawn_tick_or_strike_out_is_shown(drawing, pictures):
    page = f"{placed((40, 500, 'paying 900'))} {drawing} {PROSE}"
    assert len((await sent(pdf("a.pdf", page))).attachments) == pictures


async def test_a_pdf_goes_whole_to_a_model_that_reads_them():
    message = await sent(pdf("a.pdf", words("Hello"), SCAN), reads_pdfs=True, sees_images=False)
    (whole,) = message.attachments
    assert (whole.data, whole.is_pdf) == (Path("a.pdf").read_bytes(), True)
    assert (whole.sizes, whole.text_bytes, message.content) == (((612, 792),) * 2, 5, "What is it?")


async def test_filled_fields_and_comments_are_part_of_a_pages_text():
    box = "/Subtype /Widget /FT /Btn /AP << /N << /Yes 5 0 R /Off 5 0 R >> >>"
    marks = [
        "/Subtype /Widget /FT /Tx /T (Name) /V (Ada)",
        f"{box} /T (Paid) /V /Yes /AS /Yes",
        f"{box} /T (Late) /V /Off /AS /Off",
        "/Subtype /FreeText /Contents (Void)",
    ]
    assert (
        "Form\nForm field Name: Ada\nForm field Paid: ticked\nForm field Late: not ticked\n"
        "Comment: Void"
    ) in (await sent(pdf("a.pdf", words("Form"), annotations=marks))).content


def test_a_pdf_with_a_password_or_without_its_extra_says_so(monkeypatch):
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ({'o' * 32}) /U ({'u' * 32}) >>"
    with pytest.raises(UsageError, match="needs a password"):
        attached(pdf("a.pdf", PROSE, trailer=lock))
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(UsageError, match=r"needs the pdf extra.*'$"):
        attached("a.pdf")


def test_the_cache_makes_a_value_once_and_lets_the_oldest_go():
    cache, made = RecentValues[str](4, len), []

    def get(key):
        return cache.get(key, lambda: made.append(key) or key)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(get, ["aa"] * 20)) == {"aa"}
    for key in ("bb", "aa", "cc", "aa", "bb"):
        get(key)
    assert made == ["aa", "bb", "cc", "bb"]
