"""What was typed and ticked."""

import pytest
from PIL import ImageStat

from tests.support.pdfs import made, picture, stream, text, written

FIELD = "/Subtype /Widget /FT /Tx /T (Fee) /Rect [140 694 240 714] /DA (/F 12 Tf 0 g)"
ACROFORM = "/AcroForm << /Fields [6 0 R] /DR << /Font << /F 5 0 R >> >> >>"


def form(entries, shown=None, catalog=ACROFORM):
    look = "/Subtype /Form /BBox [0 0 100 20] /Resources << /Font << /F 5 0 R >> >>"
    return written(
        "/Rule Do " + text("Fee:"),
        f"<< {FIELD} {entries} {'/AP << /N 7 0 R >>' if shown else ''} >>",
        stream(text(shown, 2, 6), look),
        stream("72 680 300 1 re f", "/Subtype /Form /BBox [0 0 595 842]"),
        page="/Annots [6 0 R]",
        resources="/XObject << /Rule 8 0 R >>",
        catalog=catalog,
    )


@pytest.mark.parametrize("catalog", [ACROFORM, ""], ids=["AcroForm", "none"])
@pytest.mark.parametrize("shown", ["86.40", None], ids=["drawn", "value only"])
def test_a_value_is_in_the_picture_and_in_the_layer(layer, catalog, shown):
    data = form("/V (86.40)", shown, catalog)
    label, value = layer(data).lines
    assert (label.text, value.text, value.source) == ("Fee:", "86.40", "pdf")
    assert ImageStat.Stat(picture(data).decode().crop(value.box)).extrema[0][0] < 100


def test_a_value_is_given_as_it_is_shown(lines):
    assert lines(form("/V (1234.5)", "1,234.50")) == ["Fee:", "1,234.50"]
    assert lines(form("/V (swordfish) /Ff 8192")) == ["Fee:", "*********"]
    assert lines(form("/V (86.40) /F 2", "86.40")) == ["Fee:"]


def test_a_value_that_overruns_its_field_is_whole(lines):
    long = "Runner beans and early potatoes"
    assert lines(form(f"/V ({long})", long)) == ["Fee:", long]


def states(layer):
    return [word.text for word in sorted(layer.words, key=lambda word: word.box.left)]


def test_check_boxes_and_radio_buttons(layer):
    def draw(canvas):
        canvas.acroForm.checkbox(name="hens", checked=True, x=72, y=700)
        canvas.acroForm.checkbox(name="bees", checked=False, x=172, y=700)
        canvas.acroForm.radio(name="size", value="half", selected=False, x=272, y=700)
        canvas.acroForm.radio(name="size", value="full", selected=True, x=372, y=700)

    assert states(layer(made(draw))) == ["☒", "☐", "☐", "☒"]


def test_boxes_that_are_only_drawn(layer):
    content = (
        "72 699 10 10 re 172 699 10 10 re 272 699 10 10 re 72 699 m 82 709 l 82 699 m 72 709 l S "
        + "72 686 10 10 re S 372 699 10 10 re f "  # one in the next line, and a chart's key
        + text("X", 274, 701, 9)
        + "".join(
            text(word, 87 + 100 * at) for at, word in enumerate(["Hens", "Bees", "Shed", "Key"])
        )
    )
    assert states(layer(written(content))) == ["☒", "Hens", "☐", "Bees", "☒", "Shed", "Key"]
