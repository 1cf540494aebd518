"""From pages to a document, in each format."""

import random
import tracemalloc

import pytest
from bs4 import BeautifulSoup
from docling_core.types.doc.document import DoclingDocument
from PIL import Image

from tests.support.sheets import Sheet, document, paragraphs, rendered
from vlmhost.jobs.read import doctags
from vlmhost.jobs.read.blocks import FIGURE, HEADING, ITEM, TABLE, TEXT, Block, Cell, Span
from vlmhost.jobs.read.document import Document
from vlmhost.jobs.read.flow.pages import in_context
from vlmhost.jobs.read.formats.registry import FORMATS
from vlmhost.jobs.read.formats.style import Style
from vlmhost.jobs.read.page import Page
from vlmhost.text_layer.layer import Box


def report(tagged):
    sheets = [Sheet(), Sheet(), Sheet()]
    for number, sheet in enumerate(sheets, 1):
        sheet.both("page_header" if tagged else "text", 60, 40, "Harbour report")
        sheet.both("text", 60, 400, f"Body {'ABC'[number - 1]}.")
        sheet.both("page_footer" if tagged else "text", 500, 1340, str(number + 40))
    return sheets


@pytest.mark.parametrize("tagged", [True, False])
def test_running_headers_and_page_numbers_go_unless_they_are_kept(tagged):
    assert paragraphs(*report(tagged)) == ["Body A.", "Body B.", "Body C."]
    assert paragraphs(*report(tagged), keep_headers=True)[:3] == ["Harbour report", "Body A.", "41"]
    read = document(*report(tagged))
    assert "Harbour report" not in read.html
    assert read.doctags.count("<page_header>") == 3
    assert [each["content_layer"] for each in read.to_dict()["texts"][:2]] == ["furniture", "body"]


def test_a_bill_keeps_its_margins_once():
    sheets = [Sheet(), Sheet()]
    for number, sheet in enumerate(sheets, 1):
        sheet.both("text", 60, 400, f"Total $ {number}9.00")
        sheet.both("page_footer", 60, 1320, "IBAN DE02 1203 0000")
        sheet.both("page_footer", 800, 1350, f"Page {number} of 2")
    assert paragraphs(*sheets) == ["Total $ 19.00", "IBAN DE02 1203 0000", "Total $ 29.00"]


def test_nothing_runs_in_a_picture():
    assert paragraphs(report(True)[0], is_paged=False)[0] == "Harbour report"


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("in-", "formation.", "information."),
        ("well-", "known.", "well-known."),
        ("a", "b.", "a b."),
    ],
)
def test_a_paragraph_goes_on_over_pages_past_what_stands_between(end, start, joined):
    first, second = report(True)[:2]
    first.both("text", 60, 1100, "The pilots of the harbour all agree", f"that it is {end}")
    first.both("footnote", 60, 1180, "A note.")
    second.doctags, second.lines = "", []
    second.both("text", 60, 200, start)
    whole = f"The pilots of the harbour all agree that it is {joined}"
    assert paragraphs(first, second) == ["Body A.", whole, "A note."]
    assert f"<p>{whole}</p>" in document(first, second).html


def test_a_masthead_does_not_land_in_mid_sentence():
    sheet = Sheet()
    sheet.both("text", 60, 1100, "The most helpful comments reference", "a specific portion of the")
    sheet.both("text", 520, 180, "Vol. 85, No. 152")
    sheet.both("text", 520, 300, "proposal.")
    assert paragraphs(sheet)[0] == "Vol. 85, No. 152"
    assert paragraphs(sheet)[1].endswith("portion of the proposal.")


def test_headings_have_levels_by_their_numbers_and_sizes():
    sheet = Sheet()
    headings = [("Ports", 34), ("1 North", 22), ("1.1 Tugs", 22), ("Crews", 16), ("2 South", 22)]
    for at, (text, size) in enumerate(headings):
        sheet.both("section_header_level_1", 60, 200 + 150 * at, text, size=size)
        sheet.both("text", 60, 260 + 150 * at, "Text.")
    assert paragraphs(sheet)[::2] == [
        "# Ports",
        "## 1 North",
        "### 1.1 Tugs",
        "#### Crews",
        "## 2 South",
    ]


def test_links_stay_links_but_run_no_script():
    sheet = Sheet()
    sheet.write(60, 300, "the [old] rules", link="https://example.org/a (b)")
    sheet.write(60, 400, "Click", link="javascript:alert(1)")
    read = document(sheet)
    for soup in (rendered(read.markdown), BeautifulSoup(read.html, "html.parser")):
        (link,) = soup.select("a")
        assert (link.text, link["href"]) == ("the [old] rules", "https://example.org/a%20%28b%29")
    assert "example.org" in DoclingDocument.model_validate(read.to_dict()).model_dump_json()


def test_any_print_stays_print():
    pieces = [
        *"\\*_`~[]()<>!#-+=|&$:. 1a",
        "1. ",
        "<b>",
        "&lt;",
        "<text>",
        "<nl>",
        "```",
        "](",
        "<a@b.c>",
    ]
    rng = random.Random(0)
    for _ in range(400):
        text = " ".join("".join(rng.choices(pieces, k=rng.randint(1, 7))).split()) or "a"
        spans = (Span(text),)
        found = [Block(kind, text=spans) for kind in (TEXT, HEADING, ITEM)]
        found.append(Block(TABLE, rows=((Cell(spans),),)))
        read = Document("a.pdf", [Page(1, (9, 9), tuple(found))])
        for soup in (rendered(read.markdown), BeautifulSoup(read.html, "html.parser")):
            assert [each.text for each in soup.select("p, h2, li, td")] == [text] * 4
        assert len(doctags.parse(read.doctags)) == 4


@pytest.mark.parametrize("name", ["a b.md", "a.html", "a.json"])
def test_figures_are_saved_with_their_captions(tmp_path, name):
    sheet = Sheet()
    sheet.draw.rectangle((100, 300, 400, 500), "red")
    sheet.say("picture", Box(100, 300, 400, 500))
    sheet.write(120, 470, "Tons")
    sheet.both("caption", 100, 520, "Figure 1. Cargo")
    for _ in range(2):
        document(sheet).save(tmp_path / name)
    (figure,) = tmp_path.glob("*_figures/*")
    assert Image.open(figure).getpixel((100, 50)) == (255, 0, 0)
    written = (tmp_path / name).read_text()
    address = f"{figure.parent.name}/{figure.name}".replace(" ", "%20")
    if name.endswith(".json"):
        read = DoclingDocument.model_validate_json(written)
        assert str(read.pictures[0].image.uri).replace("\\", "/") == address
        assert read.pictures[0].caption_text(read) == "Figure 1. Cargo"
    else:
        assert written.index(address) < written.index("Figure 1. Cargo") < written.index("Tons")


@pytest.mark.parametrize("format", FORMATS)
def test_more_pages_take_no_more_memory(format):
    def peak(count):
        text = (
            Block(TEXT, Box(0, 500, 9, 509), (Span(f"{n} {'0' * 20_000}."),)) for n in range(count)
        )
        pages = (Page(number, (999, 999), (block,)) for number, block in enumerate(text, 1))
        tracemalloc.start()
        for _ in FORMATS[format].pieces(in_context(pages, bool, is_paged=True), Style("a.pdf")):
            pass
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(40) < 1.3 * peak(8)


def test_pages_with_no_paragraph_do_not_pile_up():
    drawn = []

    def album():
        for number in range(1, 50):
            drawn.append(number)
            yield Page(number, (999, 999), (Block(FIGURE, Box(0, 0, 999, 999)),))

    next(FORMATS["markdown"].pieces(album(), Style("a.pdf")))
    assert drawn == [1]


def nested_list(source="pdf"):
    sheet = Sheet(source)
    items = [(0, "1. Ships"), (1, "- Tugs"), (2, "3. Alma"), (1, "- Ferries"), (0, "2. Quays")]
    for at, (depth, text) in enumerate(items):
        sheet.both("list_item", 60 + 30 * depth, 300 + 30 * at, text)
    return sheet


def test_an_indented_item_is_nested_in_each_format():
    read = document(nested_list())
    by_docling = DoclingDocument.model_validate(read.to_dict()).export_to_html()
    pages = (BeautifulSoup(each, "html.parser") for each in (read.html, by_docling))
    for soup in (rendered(read.markdown), *pages):
        depths = [(next(e.stripped_strings), len(e.find_parents("li"))) for e in soup.select("li")]
        assert depths == [("Ships", 0), ("Tugs", 1), ("Alma", 2), ("Ferries", 1), ("Quays", 0)]


def test_only_a_sure_indent_nests_a_list():
    sheet = Sheet()
    for x, y, text in [(60, 300, "10. Ships"), (69, 330, "9. Quays"), (520, 300, "11. Tugs")]:
        sheet.both("list_item", x, y, text)
    for each in (sheet, nested_list("ocr")):
        assert {block.level for block in document(each).pages[0].blocks} == {1}
