"""The layer's characters in the model's structure."""

import random
import re
import time
from collections import Counter

import pytest
from PIL import Image

from tests.support.running import CAT
from tests.support.sheets import SIZE, Sheet, document, downwards, otsl, paragraphs, tables
from vlmhost.jobs.read.line_ends import LineEnds
from vlmhost.jobs.read.overrun import Overrun
from vlmhost.text_layer.layer import Box, Line, TextLayer, Word

LEFT = [
    "The harbour closes in the winter, when the",
    "ice is thick and no ship can reach the quay",
    "without help from one of the two old tugs",
    "that the town has kept since the war ended.",
]
RIGHT = [
    "In spring the pilots come back from their",
    "farms, and the first cargo is nearly always",
    "timber for the yards that lie further south",
    "along the coast, where it is sawn and dried.",
]


def test_the_characters_are_the_layers_and_the_structure_is_the_models():
    sheet = Sheet()
    sheet.say("section_header_level_1", sheet.write(60, 300, "Harbour dues"), "Harbor clues")
    sheet.say(
        "list_item",
        sheet.write(60, 340, "\u2022 Model 737\u20139 pays 1,204.50"),
        "Model 7379 pays 1,240.50",
    )
    assert paragraphs(sheet) == ["## Harbour dues", "- Model 737\u20139 pays 1,204.50"]
    assert sheet.page().sources == ("pdf",)


def test_what_the_model_passed_over_is_added_where_its_box_says():
    sheet = Sheet()
    sheet.both("text", 60, 300, *LEFT)
    sheet.write(60, 420, "Left, below.")
    sheet.write(520, 300, *RIGHT)
    sheet.both("text", 520, 420, "Right, below.")
    assert paragraphs(sheet) == [" ".join(LEFT), "Left, below.", " ".join(RIGHT), "Right, below."]


@pytest.mark.parametrize("flag", ["loop", "cut", "empty"])
def test_a_page_that_the_model_did_not_finish_is_finished_from_the_layer(flag):
    sheet, rows = Sheet(), [["Ship", "Tons", "Fee"], ["Alma", "140", "9.00"], ["Bo", "85", "21.75"]]
    sheet.write(60, 200, "Harbour report", size=30)
    sheet.write(60, 300, *LEFT), sheet.write(520, 300, *RIGHT)
    sheet.table(500, rows, [60, 400, 750])
    sheet.flag = flag
    assert paragraphs(sheet)[:3] == ["# Harbour report", " ".join(LEFT), " ".join(RIGHT)]
    assert tables(sheet) == [rows]
    assert (sheet.page().flags, sheet.page().mended) == ((), (flag,))


def test_a_layer_in_doubt_does_not_make_a_loop_good():
    sheet = Sheet("ocr", doubts=("unread_print",))
    sheet.write(60, 300, "Latin")
    sheet.flag = "loop"
    assert sheet.page().flags == ("loop", "unread_print")


def test_invented_text_goes_and_print_that_only_the_model_can_read_stays():
    sheet = Sheet("ocr")
    sheet.say("text", sheet.write(60, 300, "Signed on Monday"), "Signed on a rainy Monday")
    sheet.say("text", Box(60, 400, 400, 420), "Nothing is printed here")
    sheet.say(
        "text",
        sheet.write(60, 500, "By another hand", known=False),
        "\u041f\u0440\u0438\u0432\u0435\u0442",
    )
    label, value = (
        sheet.write(60, 600, "Full name:"),
        sheet.write(150, 600, "Ada Okoye", known=False),
    )
    sheet.say("text", Box.around([label, value]), "Full name: Ada Okoye")
    assert paragraphs(sheet) == [
        "Signed on Monday",
        "\u041f\u0440\u0438\u0432\u0435\u0442",
        "Full name: Ada Okoye",
    ]
    assert sheet.page().sources == ("model", "ocr")


def test_text_that_is_made_up_about_a_photo_goes():
    sheet = Sheet("ocr")
    sheet.image = Image.open(CAT).convert("RGB").resize(SIZE)
    for top in range(0, 1400, 100):
        sheet.say("text", Box(100, top, 900, top + 60), "A cat")
    assert not sheet.page().blocks


def test_the_model_mends_what_ocr_is_bad_at():
    sheet = Sheet("ocr")
    sheet.say(
        "text", sheet.write(60, 300, "THEPOWEROF water in J une"), "THE POWER OF water in June"
    )
    sheet.say("text", sheet.write(60, 400, "Tbe", confidence=0.3), "The")
    assert paragraphs(sheet) == ["THE POWER OF water in June", "The"]


def test_maths_is_the_models_while_its_digits_are_those_on_the_page():
    sheet = Sheet()
    sheet.say(
        "text",
        sheet.write(60, 300, "Let x1 be y27 or $5 and $6."),
        "Let $x_{1}$ be $y_{21}$ or $5 and $6.",
    )
    sheet.say("formula", sheet.write(60, 400, "a + b2 (12)"), "a + b^{2}")
    sheet.write(60, 500, "103", shifts="  ^")
    assert paragraphs(sheet) == [
        r"Let $x_{1}$ be y27 or \$5 and \$6.",
        "$$a + b^{2}$$",
        "a + b2 (12)",
        "10$^{3}$",
    ]
    assert "10<sup>3</sup>" in document(sheet).html


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("in-", "formation", "information"),
        ("well-", "known", "well-known"),
        ("state-of-", "the-art", "state-of-the-art"),
        ("Bundes-", "regierung", "Bundesregierung"),
        ("tug-", "master", "tug-master"),  # as elsewhere on the page
        ("Soekarno-", "Hatta", "Soekarno-Hatta"),
        ("737\u2013", "9", "737\u20139"),
        ("737-", "9", "737-9"),
        ("45,-", "bar", "45,- bar"),
        ("pre-", "and", "pre- and"),
        ("-", "so", "- so"),
        ("https://", "example.org", "https://example.org"),
        ("www.example.org/a/", "b.html", "www.example.org/a/b.html"),
        ("www.example.org.", "Then", "www.example.org. Then"),
        ("\u56fe\u4e66", "\u9986", "\u56fe\u4e66\u9986"),
    ],
)
def test_the_ends_of_lines(end, start, joined):
    words = {"well", "known", "information", "in", "formation", "of", "the"}
    assert (
        "".join(LineEnds(words.__contains__, ["a tug-master"]).joint(end, start)) + start == joined
    )


def test_code_keeps_its_lines_and_indents():
    sheet = Sheet()
    box = Box.around([sheet.write(60, 300, "if ready:"), sheet.write(90, 320, "go(```)")])
    sheet.say("code", box, "<_Python_>if ready: go(```)")
    assert re.fullmatch(r"````python\nif ready:\n +go\(```\)\n````", document(sheet).markdown)


def test_a_skewed_scan_keeps_its_rows():
    rows = [
        ["Ship", "Tons", "Crew", "Fee"],
        *([f"No{n}", f"{n}1", f"{n}2", f"{n}.30"] for n in range(6)),
    ]
    sheet = Sheet("ocr", slope=0.04)
    for column, x in enumerate(range(60, 900, 250)):
        sheet.table(300 + 0.04 * x, [[row[column]] for row in rows], [x], pitch=24)
    assert tables(sheet) == [rows]


def test_no_word_is_lost_or_doubled_whatever_the_model_says():
    rng = random.Random(0)
    tags = ["text", "title", "list_item", "picture", "otsl", "code", "caption", "page_header"]
    for _ in range(60):
        sheet, count = Sheet(), iter(range(1000, 9999))

        def words(most, count=count):
            return " ".join(f"w{next(count)}" for _ in range(rng.randint(1, most)))

        boxes = [
            sheet.table(y, [[words(2) for _ in range(4)] for _ in range(3)])
            if rng.random() < 0.3
            else sheet.write(rng.randrange(600), y, *(words(6) for _ in range(rng.randint(1, 4))))
            for y in rng.choices(range(20, 1300, 110), k=7)
        ]
        printed = [line.text for line in sheet.lines]
        for box in rng.choices(boxes, k=rng.randrange(8)):
            off = Box(*(max(edge + rng.choice([0, 0, 30, -30, 200]), 0) for edge in box))
            tag, said = rng.choice(tags), rng.choices(printed, k=3)
            sheet.say(tag, off, otsl([said] * 2) if tag == "otsl" else " ".join(said))
        found = Counter(re.findall(r"w\d{4}", document(sheet, keep_headers=True).html))
        assert found == Counter(" ".join(printed).split())


@pytest.mark.parametrize(("count", "flags"), [(10_000, ()), (100_000, ("unplaced",))])
def test_a_crowded_page_is_read_quickly(count, flags):
    sheet, pitch = Sheet(), SIZE[1] * 100 / count
    corners = ((at % 100 * 10, at // 100 * pitch) for at in range(count))
    sheet.lines = [
        Line((Word(str(at), Box(x, y, x + 2, y + pitch / 2)),), "pdf")
        for at, (x, y) in enumerate(corners)
    ]
    began = time.process_time()
    read = document(sheet, keep_headers=True)
    assert len(set(re.findall(r"\d+", read.markdown))) == count
    assert read.pages[0].flags == flags
    assert time.process_time() - began < 20


def test_a_loop_is_known_early_by_what_the_page_has():
    sheet = Sheet()
    sheet.write(60, 100, *LEFT, *["Not applicable to this ship or to its owner, see above"] * 9)
    has_overrun = Overrun(TextLayer(SIZE, tuple(sheet.lines)))
    page = "".join(f"<text>{line.text}</text>" for line in sheet.lines)
    assert not has_overrun(page)
    assert has_overrun(f"<text>{LEFT[0]} {LEFT[1]}</text>" * 7)
    assert has_overrun(page + "<ecel>" * 220)
    assert has_overrun(page + " ".join(map(str, range(800))))


@pytest.mark.parametrize("source", ["pdf", "ocr"])
@pytest.mark.parametrize("is_said", [False, True])
def test_vertical_writing_is_read_from_the_right(source, is_said):
    sheet, lines = Sheet(source), ["図書館は九時に開いて夕", "方の五時には必ず閉まり", "ます。"]
    sheet.both("text", 60, 200, "Above")
    sheet.lines += [downwards(text, 800 - 30 * at, 300, source) for at, text in enumerate(lines)]
    if is_said:
        sheet.say("text", Box(740, 300, 820, 520), "".join(reversed(lines)))
    sheet.both("text", 60, 900, "Below")
    assert paragraphs(sheet) == ["Above", "".join(lines), "Below"]
    assert sheet.page().blocks[1].box == pytest.approx((740, 300, 820, 520), abs=3)


def test_a_row_of_stars_is_no_item():
    sheet = Sheet()
    sheet.write(60, 300, "* * *")
    assert paragraphs(sheet) == [r"\* \* \*"]


def test_each_bullet_begins_an_item_and_an_indented_first_line_nests_none():
    sheet = Sheet()
    first = [sheet.write(80, 300, f"\u2022 {LEFT[0]}"), sheet.write(60, 320, LEFT[1])]
    sheet.say("list_item", Box.around(first), " ".join(LEFT[:2]))
    sheet.both("list_item", 80, 340, "\u2022 Fax: 493 2251.", "\u2022 Mail: the harbour office.")
    assert document(sheet).markdown.split("\n")[:3] == [
        f"- {LEFT[0]} {LEFT[1]}",
        "- Fax: 493 2251.",
        "- Mail: the harbour office.",
    ]
