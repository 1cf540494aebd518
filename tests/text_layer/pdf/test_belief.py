"""A page's text counts only where its pixels agree, and OCR reads the rest."""

import string

import pytest

from tests.support.pdfs import (
    A1,
    HELVETICA,
    font_map,
    image_object,
    picture,
    scan,
    scanned,
    stream,
    text,
    written,
)
from vlmhost.base.progress import Reporter
from vlmhost.inputs.pages import PagedFile
from vlmhost.text_layer import doubts
from vlmhost.text_layer.finder import LayerFinder

pytestmark = pytest.mark.ocr

SHOWN = text("Total 86.40", y=760)
SECRET = "paying 999"
RENT = "The yearly rent is 86 pounds"
MAPPED = f"{HELVETICA} /ToUnicode 6 0 R"
LETTERS = string.ascii_lowercase
ROTATED = dict(zip(LETTERS, LETTERS[7:] + LETTERS[:7], strict=True))


def sources(layer):
    return [(line.text, line.source) for line in layer.lines]


@pytest.mark.parametrize(
    "hidden",
    [
        pytest.param(text(SECRET, state="3 Tr"), id="render mode 3"),
        pytest.param(text(SECRET, state="1 g"), id="white on white"),
        pytest.param(text(SECRET, state="0.99 g"), id="nearly white"),
        pytest.param("q /Clear gs " + text(SECRET) + "Q", id="transparent"),
        pytest.param(text(SECRET) + "70 695 99 20 re f", id="redacted"),
        pytest.param(text(SECRET) + "70 699.5 99 20 re f", id="redacted but for its tails"),
        pytest.param(text(SECRET) + "1 g 70 695 99 20 re f", id="whited out"),
        pytest.param(text(SECRET, x=-300) + text(SECRET, y=900), id="off the page"),
        pytest.param("0 0 9 9 re W n " + text(SECRET), id="clipped"),
        pytest.param(text(SECRET, size=0.8), id="tiny"),
        pytest.param("/OC /Off BDC " + text(SECRET) + "EMC", id="in a layer that is off"),
        pytest.param(text(SECRET, y=760, state="3 Tr"), id="unpainted, on top of print"),
    ],
)
def test_hidden_text_is_left_out(lines, hidden):
    data = written(
        SHOWN + hidden,
        "<< /Type /OCG /Name (Notes) >>",
        catalog="/OCProperties << /OCGs [6 0 R] /D << /OFF [6 0 R] >> >>",
        resources="/ExtGState << /Clear << /ca 0 >> >> /Properties << /Off 6 0 R >>",
    )
    assert lines(data) == ["Total 86.40"]


def test_a_redaction_takes_only_what_it_covers(lines):
    data = written(text("Paid to Jenny Quigly today") + "111.5 696 70 15 re f")
    assert lines(data) == ["Paid to", "today"]


def test_an_annotation_can_redact(lines):
    square = "/Annots [<< /Subtype /Square /Rect [60 690 200 720] /IC [0 0 0] /F 4 >>]"
    assert lines(written(SHOWN + text(SECRET), page=square)) == ["Total 86.40"]


@pytest.mark.parametrize("new", ["120.50", "199.99", "9.9"])
def test_of_a_corrected_amount_only_the_new_one_is_left(lines, new):
    content = text("Total 999.99") + "q 1 g 101 695 60 20 re f Q " + text(new, 102)
    assert lines(written(content)) == [f"Total {new}"]


def test_pale_reversed_struck_and_watermarked_text_shows(lines):
    content = (
        text("Pale grey", y=760, state="0.85 g")
        + "60 725 200 20 re f "
        + text("White on black", y=730, state="1 g")
        + text("12-3.5")
        + "70 702 60 2 re f "
        + text("COPY", 60, 480, 60, "0.8 g", "0.87 0.5 -0.5 0.87")
        + text("Under the watermark", y=520)
    )
    expected = ["12-3.5", "COPY", "Pale grey", "Under the watermark", "White on black"]
    assert sorted(lines(written(content))) == expected


@pytest.mark.parametrize(
    "claimed",
    [ROTATED, {"8": "3", "6": "1"}, {each: chr(0xE000 + ord(each)) for each in LETTERS}],
    ids=["letters", "digits", "private"],
)
def test_a_scrambled_font_is_read_by_ocr(layer, claimed):
    found = layer(written(text(RENT), font_map(claimed), font=MAPPED))
    assert (sources(found), found.doubts) == ([(RENT, "ocr")], ())


def test_a_font_that_is_not_embedded_is_believed_if_its_stand_in_draws_nonsense(layer):
    font = (
        "/Type /Font /Subtype /Type0 /BaseFont /Gone /Encoding /Identity-H /ToUnicode 6 0 R "
        "/DescendantFonts [<< /Subtype /CIDFontType2 /BaseFont /Gone /DW 560 /CIDToGIDMap 7 0 R >>]"
    )
    to_characters = stream("begincmap 1 beginbfrange <0003> <005d> <0020> endbfrange endcmap")
    to_glyphs = stream(b"".join(number.to_bytes(2) for number in range(100)))
    codes = "".join(f"{ord(each) - 29:04x}" for each in RENT)
    data = written(f"BT /F 12 Tf 72 700 Td <{codes}> Tj ET", to_characters, to_glyphs, font=font)
    assert sources(layer(data)) == [(RENT, "pdf")]


def test_a_script_that_ocr_does_not_know_is_not_corrected(layer):
    claimed = dict(zip("abcdefgh", "документ", strict=True))
    found = layer(written(text("abcdefgh"), font_map(claimed), font=MAPPED))
    assert sources(found) == [("документ", "pdf")]


@pytest.mark.parametrize("is_under", [False, True])
def test_an_old_ocrs_errors_are_not_believed(layer, is_under):
    old = text("Tbe yeariy rcnt is 36 pounds", 48, 780, 14, "" if is_under else "3 Tr")
    image = "q 595 0 0 842 0 0 cm /I Do Q\n"
    content = old + image if is_under else image + old
    data = written(content, image_object(scan([RENT])), resources="/XObject << /I 6 0 R >>")
    assert sources(layer(data)) == [(RENT, "ocr")]


def test_a_pasted_scan_is_read_beside_the_pages_own_text(layer):
    content = SHOWN + "300 0 0 120 72 400 cm /I Do"
    pasted = image_object(scan([RENT], (600, 240)))
    found = layer(written(content, pasted, resources="/XObject << /I 6 0 R >>"))
    assert sources(found) == [("Total 86.40", "pdf"), (RENT, "ocr")]


def test_a_slanting_logo_does_not_tilt_the_page(layer):
    logo = image_object(scan(["Allotments"], (600, 240)).rotate(4, fillcolor=245))
    content = text(RENT) + "300 0 0 120 72 400 cm /I Do"
    found = layer(written(content, logo, resources="/XObject << /I 6 0 R >>"))
    assert (sources(found), found.slope) == ([(RENT, "pdf"), ("Allotments", "ocr")], 0)


def test_a_scan_is_turned_by_its_print_and_not_by_a_stamp(layer):
    found = layer(scanned(scan([RENT, "Water is turned off in winter"]).rotate(180), text("No 7")))
    assert found.turn == 180
    assert [(line.text, line.turn) for line in found.lines[:2]] == [("No 7", 180), (RENT, 0)]
    assert found.lines[1].box.top == pytest.approx(120, abs=15)


@pytest.mark.slow
def test_small_print_on_a_scan_of_a_large_sheet(layer):
    sheet = scan([RENT], (6622, 4678), font_size=22)  # 8 points at 200 dots to the inch
    found = layer(scanned(sheet, size=A1))
    assert (sources(found), found.size) == ([(RENT, "ocr")], (2048, 1447))
    assert found.words[0].box.left == pytest.approx(100 * 2048 / 6622, abs=3)


class Warnings(Reporter):
    def __init__(self):
        self.said = []

    def warn(self, text):
        self.said.append(text)


def test_without_ocr_a_plain_page_is_read_and_a_scrambled_one_is_flagged(monkeypatch, tmp_path):
    monkeypatch.setenv("VLMHOST_OCR_MODELS", str(tmp_path))
    finder = LayerFinder(warnings := Warnings())
    table = "".join(f"60 {y} 200 20 re 260 {y} 90 20 re S " for y in (675, 695))
    plain = finder.find(picture(written(table + text(RENT))))
    assert (sources(plain), plain.doubts, warnings.said) == ([(RENT, "pdf")], (), [])
    scrambled = finder.find(picture(written(text(RENT, y=300), font_map(ROTATED), font=MAPPED)))
    assert (scrambled.lines, scrambled.doubts, len(warnings.said)) == ((), (doubts.NO_OCR,), 1)


def test_a_drawn_page_has_its_files_text_only_while_that_is_unchanged(tmp_path):
    (path := tmp_path / "a.pdf").write_bytes(written(text(RENT)))
    finder, page = LayerFinder(Reporter(), threads=1), PagedFile.open(path).page(1)
    page.decode()
    assert sources(finder.find(page)) == [(RENT, "pdf")]
    path.write_bytes(written(SHOWN))
    assert sources(finder.find(page)) == [(RENT, "ocr")]
