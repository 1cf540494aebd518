"""From DocTags to Markdown, HTML and JSON; loops; and joining a long picture's strips."""

import random

import numpy as np
import pytest
from bs4 import BeautifulSoup
from docling_core.types.doc.document import DoclingDocument
from PIL import Image

from tests.support.documents import order_list
from tests.support.sheets import rendered, texts
from vlmhost.families.smolvlm.doctags import doctags_loop_start
from vlmhost.jobs.read import doctags
from vlmhost.jobs.read.document import Document
from vlmhost.jobs.read.joining import join
from vlmhost.jobs.read.page import Page
from vlmhost.jobs.read.strips import Strip, strips_of
from vlmhost.jobs.read.tagging import blocks_of

AT = "<loc_50><loc_100><loc_250><loc_200>"


def document(*pages):
    size = 1000, 2000
    found = (tuple(blocks_of(doctags.parse(tags), size)) for tags in pages)
    return Document("a.pdf", [Page(n, size, each) for n, each in enumerate(found, 3)], True)


def test_headings_lists_and_tables():
    read = document(
        f"<doctag><page_header>{AT}Sender</page_header>"
        f"<section_header_level_1>{AT}Prices</section_header_level_1>"
        f"<unordered_list><list_item>{AT}\u00b7 Nails</list_item></unordered_list>"
        f"<otsl>{AT}<ched>Item<ched>Price<nl><fcel>007<fcel>1.50<nl><fcel><fcel>2.10<nl></otsl>"
        f"<ordered_list><list_item>{AT}3. Pay</list_item></ordered_list></doctag>"
    )
    assert "\n3. Pay" in read.markdown
    for soup in (rendered(read.markdown), BeautifulSoup(read.html, "html.parser")):
        assert texts(soup, "p") == ["Sender"]
        assert texts(soup, "h2") == ["Prices"]
        assert texts(soup, "li") == ["Nails", "Pay"]
        assert texts(soup, "th, td") == ["Item", "Price", "007", "1.50", "", "2.10"]


def test_the_json_has_the_pages_numbers_and_places():
    fields = document(f"<text>{AT}One</text>", f"<text>{AT}Two</text>").to_dict()
    second = DoclingDocument.model_validate(fields).texts[1]
    assert (second.text, second.prov[0].page_no) == ("Two", 4)
    assert second.prov[0].bbox.as_tuple() == (100, 400, 500, 800)
    assert list(fields["pages"]) == ["3", "4"]


@pytest.mark.parametrize(
    "text", ["<script>a</script> x<y and z>w", "![a](//b) 2*3*4 `c` _d_", "<img src=x> &lt; |"]
)
def test_print_stays_print(text):
    read = document(
        f"<text>{AT}{text}</text><otsl>{AT}<ched>A<nl><fcel>{text}<nl></otsl>"
        f"<formula>{AT}<img src=x> \\href{{javascript:a}}{{b}}</formula>"
    )
    for soup in (rendered(read.markdown), BeautifulSoup(read.html, "html.parser")):
        assert texts(soup, "p")[0] == texts(soup, "td")[-1] == text
        assert not soup.select("script, img, [href]")


@pytest.mark.parametrize(
    "tags",
    [
        "Kept",
        f"{AT}Kept\n",
        f"<text>{AT}Kept<loc_1",
        f"<paragraph>{AT}Kept</paragraph>",
        f"<list_item>{AT}Kept</list_item>",
        f"<unordered_list><text>{AT}Kept</text>",
        f"<otsl>{AT}<fcel>a<nl><fcel>Kept",
        f"<otsl>{AT}<fcel>a<nl><footnote>{AT}Kept</footnote></otsl>",
        f"<key_value_region>{AT}<key_0>{AT}Kept<link_1></key_0></key_value_region>",
    ],
)
def test_no_text_is_lost_to_faulty_markup(tags):
    markdown = document(f"<doctag>{tags}").markdown
    assert "Kept" in markdown
    assert "loc" not in markdown


def test_any_run_of_tags_can_be_converted():
    names = ("text", "otsl", "picture", "chart", "caption", "list_item", "ordered_list", "code")
    words = [f"<{slash}{name}>" for name in names for slash in ("", "/")]
    words += ["<fcel>", "<lcel>", "<ucel>", "<xcel>", "<nl>", "<ched>", "word", AT] * 2
    words += ["<loc_400><loc_400><loc_9><loc_9>", "<loc_7>" * 4, "<loc_999>", "<"]
    rng = random.Random(0)
    for _ in range(150):
        read = document("".join(rng.choices(words, k=12)) + f"</otsl></picture><text>{AT}")
        assert "<fcel>" not in read.markdown + read.html
        DoclingDocument.model_validate(read.to_dict())


def line(number, text):
    return f"<text><loc_9><loc_{number}><loc_99><loc_{number + 5}>{text}</text>\n"


def test_a_loop_is_cut_off_where_it_begins():
    start = line(1, "A heading") + line(9, "And a sentence.")
    for endless in (
        line(20, "Again") * 5,
        "".join(line(20 + n, "Creeping down the page") for n in range(90)),
        "<text>" + "and so on " * 200,
    ):
        kept = (start + endless)[: doctags_loop_start(start + endless)]
        assert len(start) - 8 <= len(kept) < len(start) + 90


def test_a_page_that_repeats_itself_is_no_loop():
    form = f"<otsl>{AT}" + ("<ecel>" * 8 + "<nl>") * 50 + "</otsl>"
    contents = "".join(line(9 * n, f"Part {n} {'. ' * 60}{n * 7}") for n in range(40))
    answers = "".join(line(9 * n, "Not applicable") for n in range(20))
    assert [doctags_loop_start(each) for each in (form, contents, answers)] == [None] * 3


def test_strips_meet_between_lines():
    image = order_list(120)
    strips = strips_of(image)
    assert [each.top for each in strips] == [0, *(each.bottom for each in strips[:-1])]
    assert strips[-1].bottom == image.height
    for strip in strips[:-1]:
        assert image.crop((0, strip.bottom - 5, 1080, strip.bottom + 5)).getcolors(1)
        assert strip.of(image).height <= 2160


def seen_in(strip, lines, rng, as_table):
    """What a model would write: places are rough, and a line that is cut comes out garbled."""

    def at(top, bottom):
        edges = ((edge - strip.top + strip.margin) / strip.height * 500 for edge in (top, bottom))
        upper, lower = (max(round(edge + rng.uniform(-1, 1)), 0) for edge in edges)
        return f"<loc_9><loc_{upper}><loc_400><loc_{lower}>"

    seen = [
        (max(top, strip.top), min(bottom, strip.bottom), text if whole else "garbled")
        for top, bottom, text in lines
        if (whole := strip.top <= top and bottom <= strip.bottom)
        or strip.top < (top + bottom) / 2 < strip.bottom
    ]
    if as_table:
        rows = "".join(f"<fcel>{text}<nl>" for *_, text in seen)
        return f"<otsl>{at(seen[0][0], seen[-1][1])}{rows}</otsl>"
    return "".join(f"<text>{at(top, bottom)}{text}</text>" for top, bottom, text in seen)


@pytest.mark.parametrize("as_table", [False, True])
def test_where_strips_must_overlap_no_row_is_lost_or_doubled(as_table):
    noise = np.random.default_rng(0).integers(0, 256, (6000, 512), np.uint8)
    strips, rng = strips_of(Image.fromarray(noise)), random.Random(0)
    assert strips[1].top < strips[0].bottom
    for _ in range(60):
        pitch, names = rng.randint(24, 60), rng.choice([["Same"], ["Yes", "No"], range(9999)])
        if as_table:  # its rows have no places, so only their texts tell them apart
            names = range(9999)
        tops = range(rng.randrange(pitch), 6000 - pitch, pitch)
        lines = [(top, top + 20, str(rng.choice(names))) for top in tops]
        joined = join([(at, doctags.parse(seen_in(at, lines, rng, as_table))) for at in strips])
        assert [each.text for each in joined] == [text for *_, text in lines]
        assert doctags.serialise(joined).count("<otsl>") == as_table


def test_a_paragraph_across_an_overlap_becomes_whole():
    words = [f"word{number}" for number in range(60)]
    upper = f"<text><loc_9><loc_300><loc_400><loc_499>{' '.join(words[:40])} garbled</text>"
    lower = f"<text><loc_9><loc_0><loc_400><loc_200>garbled {' '.join(words[30:])}</text>"
    readings = [(Strip(0, 1000), doctags.parse(upper)), (Strip(875, 1875), doctags.parse(lower))]
    assert [each.text for each in join(readings)] == [" ".join(words)]


@pytest.mark.parametrize(("middle", "tables"), [("<ecel>", 1), ("<fcel>new", 2)])
def test_a_table_goes_on_in_the_next_strip_if_it_has_the_same_columns(middle, tables):
    upper = f"<otsl>{AT}<ched>a<ched>1<nl></otsl>"
    lower = f"<otsl>{AT}<ched>b<ecel><ched>2<nl><fcel>c{middle}<fcel>3<nl></otsl>"
    readings = [(Strip(0, 900), doctags.parse(upper)), (Strip(900, 1800), doctags.parse(lower))]
    soup = rendered(document(doctags.serialise(join(readings))).markdown)
    assert len(soup.select("table")) == tables
    assert texts(soup, "tr") == ["a 1", "b 2", "c 3" if tables == 1 else "c new 3"]
