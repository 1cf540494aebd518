"""The real networks, on print whose words and places are known."""

import random

import pytest
from PIL import Image, ImageDraw, ImageOps

from tests.support.lettering import RECEIPT, font, printed, texts
from tests.support.running import CAT
from vlmhost.base.progress import Reporter
from vlmhost.text_layer import doubts
from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.ocr import files, scripts
from vlmhost.text_layer.ocr.engine import MAX_LINES, Engine
from vlmhost.text_layer.ocr.recogniser import Recogniser

pytestmark = pytest.mark.ocr


@pytest.fixture(scope="module")
def engine():
    return Engine(files.obtain(Reporter()), threads=2)


@pytest.mark.parametrize(("paper", "ink"), [("white", "black"), ("#121212", "#bbb")])
def test_words_come_with_their_boxes(engine, paper, ink):
    layer = engine.read(printed(paper=paper, ink=ink))
    assert (texts(layer), layer.turn, layer.doubts, layer.unread) == (RECEIPT, 0, (), ())
    alone = printed(
        ["12.45"], at=(20 + font(24).getlength("Total "), 20 + 2 * 1.6 * 24), sheet=layer.size
    )
    amount = layer.lines[2].words[1]
    assert amount.box == pytest.approx(ImageOps.invert(alone).getbbox(), abs=3)
    assert amount.confidence > 0.9


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_turned_picture_is_set_upright(engine, turn):
    upright = engine.read(printed())
    layer = engine.read(printed().rotate(-turn, expand=True))
    assert (layer.turn, layer.size, layer.lines) == (turn, upright.size, upright.lines)


def test_skewed_print_has_a_slope(engine):
    skewed = printed().rotate(-6, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    layer = engine.read(skewed)
    assert texts(layer) == RECEIPT
    assert layer.slope == pytest.approx(0.105, abs=0.015)


@pytest.mark.parametrize("turn", [90, 270])
def test_a_sideways_label_is_read_on_an_upright_page(engine, turn):
    page = printed(sheet=(400, 260))
    page.paste(printed(["Office copy"], sheet=(200, 70)).rotate(-turn, expand=True), (310, 20))
    layer = engine.read(page)
    assert layer.turn == 0
    assert {line.text: line.turn for line in layer.lines if line.turn} == {"Office copy": turn}


def test_tight_display_type_keeps_its_spaces(engine):
    image, x = Image.new("RGB", (640, 120), "navy"), 20
    for word in ("THE", "POWER", "OF"):
        ImageDraw.Draw(image).text((x, 20), word, "white", font(70))
        x += font(70).getlength(word) + 9
    assert texts(engine.read(image)) == ["THE POWER OF"]


def test_dots_that_lead_to_a_page_number_are_no_doubt(engine):
    layer = engine.read(printed([f"Preface {'.' * 40} 12", f"Methods {'.' * 38} 47"]))
    words = [word.text.strip(".…") for word in layer.words]
    assert (list(filter(None, words)), layer.doubts) == (["Preface", "12", "Methods", "47"], ())


@pytest.mark.linux
@pytest.mark.parametrize(
    "lines",
    [
        ["Ошибка при входе", "Всего 300 рублей", "Дата выдачи 12.03.2021"],  # noqa: RUF001
        ["Συνδέθηκε στο δίκτυο", "Ευχαριστούμε πολύ"],
        ["حدث خطأ أثناء تسجيل الدخول", "متصل بالشبكة"],
        ["אירעה שגיאה בכניסה", "מחובר לרשת"],
        ["Tổng cộng tiền hàng", "Đăng nhập lại", "Mật khẩu"],
    ],
    ids=["Russian", "Greek", "Arabic", "Hebrew", "Vietnamese"],
)
def test_an_unknown_script_is_not_believed(engine, lines):
    layer = engine.read(printed(["Opening hours", *lines], name="DejaVuSans.ttf"))
    assert (texts(layer), layer.turn) == (["Opening hours"], 0)
    assert layer.doubts == (doubts.UNREAD_PRINT,)
    assert any(box.contains(60, 72) for box in layer.unread)
    assert not scripts.knows(lines[0])


def test_it_knows_latin_chinese_and_japanese():
    assert all(map(scripts.knows, ["Größe: 12 m², żółć", "设置", "ひらがな、カード", "→ €5"]))


def test_specks_and_a_photo_give_nothing(engine):
    scan, chance = Image.new("RGB", (620, 877), "#f4f2ee"), random.Random(1)
    for _ in range(300):
        place = chance.randrange(620), chance.randrange(877)
        ImageDraw.Draw(scan).circle(place, chance.choice([0.5, 1, 2]), "#333")
    for image in (scan, Image.open(CAT).convert("RGB"), Image.new("RGB", (1, 1))):
        layer = engine.read(image)
        assert (layer.lines, layer.doubts, layer.turn) == ((), (), 0)


def test_a_long_strip_is_read_across_the_detectors_tiles(engine):
    lines = [f"Item {number}" for number in range(100, 170)]
    assert texts(engine.read(printed(lines, sheet=(160, 2750)))) == lines


def test_small_print_on_a_large_sheet_survives_beside_a_heading(engine):
    sheet = printed(["Ground floor"], size=200, sheet=(4700, 6600), at=(200, 200))
    ImageDraw.Draw(sheet).text((3500, 6000), "Drawing number 4711", "black", font(20))
    assert texts(engine.read(sheet)) == ["Ground floor", "Drawing number 4711"]


def test_too_many_boxes_are_refused_before_they_are_read(engine, monkeypatch):
    sheet = Image.new("RGB", (2400, 1500), "white")
    cell = printed(["47"], size=14, sheet=(40, 24), at=(10, 4))
    for index in range(MAX_LINES + 600):
        sheet.paste(cell, (index % 60 * 40, index // 60 * 24))
    read, count = Recogniser.read, []
    monkeypatch.setattr(Recogniser, "read", lambda *given: count.append(1) or read(*given))
    layer = engine.read(sheet)
    assert (layer.lines, layer.doubts) == ((), (doubts.TOO_MUCH_PRINT,))
    assert len(count) < 20


def test_only_given_boxes_are_read(engine):
    image = printed()
    (line,) = engine.read_box(image, Box(10, 90, 300, 128)).lines
    assert line.text == "Total 12.45"
    assert line.box == pytest.approx(engine.read(image).lines[2].box, abs=2)
    assert not engine.read_box(image, Box(900, 0, 950, 50)).lines
    ((text, confidence),) = engine.recognise(image, [Box(14, 18, 190, 52)])
    assert (text, confidence > 0.9) == ("Corner Bakery", True)
