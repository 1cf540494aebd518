"""A page's own text as words and lines."""

import numpy as np
import pytest
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont

from tests.support.pdfs import A1, HELVETICA, font_map, made, picture, stream, text, written
from vlmhost import InputError
from vlmhost.text_layer.layer import turned

MAPPED = f"{HELVETICA} /ToUnicode 6 0 R"
SIDEWAYS = "0 1 -1 0"


@pytest.mark.parametrize(
    ("page", "matrix", "turn"),
    [
        ("", "1 0 0 1", 0),
        ("/CropBox [100 200 500 800]", "1 0 0 1", 0),
        ("/Rotate 90", SIDEWAYS, 0),
        ("/Rotate 90 /CropBox [100 200 500 800]", "1 0 0 1", 90),
        ("", SIDEWAYS, 270),
        ("", "-1 0 0 -1", 180),
    ],
)
def test_a_words_box_is_around_its_ink_in_the_upright_picture(layer, page, matrix, turn):
    data = written(text("Orchard", 300, 500, 20, matrix=matrix), page=page)
    found = layer(data)
    upright = turned(picture(data).decode(), found.turn)
    rows, columns = np.nonzero(np.asarray(upright.convert("L")) < 128)
    (word,) = found.words
    assert (word.text, found.turn, found.lines[0].turn) == ("Orchard", turn, 0)
    assert found.size == upright.size
    ink = columns.min(), rows.min(), columns.max(), rows.max()
    assert word.box == pytest.approx(ink, abs=0.22 * word.size)


def test_a_margins_stamp_does_not_turn_the_page(layer):
    found = layer(written(text("A line of the paper") + text("Draft 7", 30, 300, matrix=SIDEWAYS)))
    assert found.turn == 0
    assert {(line.text, line.turn) for line in found.lines} == {
        ("A line of the paper", 0),
        ("Draft 7", 270),
    }


def test_lines_go_by_place_and_end_at_a_columns_gap(lines):
    content = text("world", 103) + text("Far below", y=300) + text("Hello") + text("9.50", 150)
    assert sorted(lines(written(content))) == ["9.50", "Far below", "Hello world"]


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        ("[(set) -280 (by) -280 (T) 110 (eX)] TJ", ["set by TeX"]),
        ("3 Tc (TOTAL DUE) Tj", ["TOTAL DUE"]),
        ("40 Tc (123) Tj", ["1", "2", "3"]),
        ("[(caf) -110 (\\264) 440 (e)] TJ", ["café"]),
        ("(cafe au lait) Tj 17 0 Td (\\264) Tj", ["café au lait"]),
    ],
)
def test_spaces_and_accents_are_as_they_look(lines, operation, expected):
    assert lines(written(f"BT /F 12 Tf 72 700 Td {operation} ET")) == expected


def test_a_hyphen_at_a_lines_end_is_the_one_that_is_printed(lines):
    content = text("a well-") + text("known 737\\226", y=686) + text("9", y=672)
    assert lines(written(content)) == ["a well-", "known 737\u2013", "9"]


def test_a_ligature_is_its_letters(lines):
    font = HELVETICA.replace("/WinAnsiEncoding", "<< /Differences [1 /fi] >>")
    assert lines(written(text("\\001rst of\\001ce"), font=font)) == ["first office"]


@pytest.mark.ocr
def test_a_ligature_that_the_map_lacks_is_learnt_from_the_pixels(lines):
    font = MAPPED.replace("/WinAnsiEncoding", "<< /Differences [1 /fi] >>")
    data = written(text("the \\001rst bene\\001t"), font_map({"\1": "\ue001"}), font=font)
    assert lines(data) == ["the first benefit"]


@pytest.mark.parametrize("between", ["", "".join(text("x", y=9 * n + 50) for n in range(8))])
def test_text_that_is_drawn_twice_is_there_once(layer, between):
    found = layer(written(text("Allotment 100") + between + text("Allotment 100", 72.3)))
    assert [line.text for line in found.lines if line.text != "x"] == ["Allotment 100"]


def test_fonts_shifts_and_links(layer):
    def draw(canvas):
        canvas.setFont("Times-Bold", 24)
        canvas.drawString(72, 760, "Heading")
        line = canvas.beginText(72, 700)
        for part, size, rise in (("CO", 12, 0), ("2", 8, -2), (" per m", 12, 0), ("3", 8, 5)):
            line.setFont("Helvetica", size)
            line.setRise(rise)
            line.textOut(part)
        line.setRise(0)
        canvas.drawText(line)
        canvas.setFont("Times-Italic", 12)
        canvas.drawString(72, 600, "rules apply")
        canvas.linkURL("https://example.org/rules", (72, 597, 96, 610))

    heading, gas, per, volume, rules, apply = layer(made(draw)).words
    assert (heading.bold, heading.italic, per.bold, rules.italic) == (True, False, False, True)
    assert heading.size == pytest.approx(2 * per.size) == pytest.approx(24 * 2048 / 842)
    assert [(each.text, each.shifts) for each in (gas, per, volume)] == [
        ("CO2", "  _"),
        ("per", ""),
        ("m3", " ^"),
    ]
    assert (rules.link, apply.link) == ("https://example.org/rules", "")


def test_right_to_left_text_comes_in_reading_order(lines):
    hebrew = dict(zip("abcdefg", "םולשריח", strict=True)) | {"h": "מ"}
    data = written(text("15.50 efgh NEW YORK abcd"), font_map(hebrew), font=MAPPED)
    assert lines(data) == ["שלום NEW YORK מחיר 15.50"]


@pytest.mark.parametrize(
    ("font", "words"), [("STSong-Light", "图书馆九点开门。"), ("HYGothic-Medium", "도서관")]
)
def test_a_font_that_is_not_embedded_is_read_unless_it_is_covered(lines, font, words):
    def draw(canvas):
        pdfmetrics.registerFont(UnicodeCIDFont(font))
        canvas.setFont(font, 16)
        canvas.drawString(72, 700, words[:-1])
        canvas.drawString(72 + 16 * (len(words) - 1), 700, words[-1])
        canvas.drawString(72, 600, words[:2])
        canvas.setFillGray(1)
        canvas.rect(60, 590, 300, 30, stroke=0, fill=1)
        canvas.drawString(72, 500, words[:1])

    assert lines(made(draw)) == [words]


def test_vertical_writing_is_a_line_and_does_not_turn_the_page(layer):
    font = (
        "/Type /Font /Subtype /Type0 /BaseFont /HeiseiMin-W3 /Encoding /UniJIS-UCS2-V "
        "/DescendantFonts [<< /Type /Font /Subtype /CIDFontType0 /BaseFont /HeiseiMin-W3 "
        "/CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >> >>]"
    )
    columns = ["図書館は九時", "日曜日は休みです。"]
    content = "".join(
        f"BT /F 16 Tf {400 - 24 * at} 700 Td <{column.encode('utf-16-be').hex()}> Tj ET\n"
        for at, column in enumerate(columns)
    )
    found = layer(written(content, font=font))
    assert ({line.text for line in found.lines}, found.turn) == (set(columns), 0)


def test_text_in_a_scaled_group(layer):
    group = stream(text("Inside", 10, 10, 24), "/Subtype /Form /BBox [0 0 200 100]")
    data = written("0.5 0 0 0.5 100 400 cm /G Do", group, resources="/XObject << /G 6 0 R >>")
    (word,) = layer(data).words
    assert (word.text, word.size) == ("Inside", pytest.approx(12 * 2048 / 842))


def test_small_print_on_a_large_sheet(layer):
    found = layer(written(text("The rent is 86.40 pounds.", 2000, 100, 8), size=A1))
    assert [(line.text, line.source) for line in found.lines] == [
        ("The rent is 86.40 pounds.", "pdf")
    ]
    assert found.words[0].box.left == pytest.approx(2000 * 2048 / A1[0], abs=1)


def test_a_page_of_100_000_words_is_refused(layer):
    content = "".join(text("word " * 250, 10, 10 + 4 * row, 3) for row in range(400))
    with pytest.raises(InputError, match=r"a\.pdf.*100,000 characters.*--no-text-layer"):
        layer(written(content, size=A1))


@pytest.mark.parametrize("words", ["Ships of all kinds", "Go"])
def test_the_words_after_a_larger_number_are_not_raised(layer, words):
    (line,) = layer(written(text("1.", 72, 698, 12) + text(words, 89, 700, 10))).lines
    assert (line.text, {word.shifts for word in line.words}) == (f"1. {words}", {""})
