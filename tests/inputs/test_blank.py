"""A picture is blank if it shows nothing but a phone's system bars."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from tests.support.android.mail import mail_app
from tests.support.running import CAT
from vlmhost.inputs.blank import is_blank

UPRIGHT, SIDEWAYS = (1080, 2400), (2400, 1080)


def phone(size, colour="white", navigation="buttons"):
    """At 3 pixels a dp. Buttons come with bars in a colour of their own."""
    image = Image.new("RGB", size, colour)
    draw, (width, height) = ImageDraw.Draw(image), size
    if navigation == "handle":
        draw.rounded_rectangle(
            (width / 2 - 160, height - 36, width / 2 + 160, height - 24), 6, "grey"
        )
    else:
        is_upright = width < height
        draw.rectangle((0, 0, width, 72), "navy")
        draw.rectangle((*((0, height - 144) if is_upright else (width - 144, 0)), *size), "#222")
        for along in (270, 540, 810):
            draw.circle((along, height - 72) if is_upright else (width - 72, along), 22, "white")
        width -= 0 if is_upright else 144
    draw.text((48, 14), "9:41", "grey", font_size=40)
    draw.polygon([(width - 150, 56), (width - 110, 56), (width - 110, 16)], "grey")
    draw.rectangle((width - 80, 16, width - 56, 56), "grey")
    return image


def written(image, place, text, size, anchor="la"):
    ImageDraw.Draw(image).text(place, text, "grey", font_size=size, anchor=anchor)
    return image


def as_jpeg(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return Image.open(file)


@pytest.mark.parametrize("size", [UPRIGHT, SIDEWAYS])
@pytest.mark.parametrize("colour", ["white", "black", "#3a7bd5"])
@pytest.mark.parametrize("navigation", ["buttons", "handle"])
def test_an_empty_screen_is_blank_with_or_without_bars(size, colour, navigation):
    assert is_blank(as_jpeg(Image.new("RGB", size, colour)))
    screen = phone(size, colour, navigation)
    assert is_blank(as_jpeg(screen))
    assert not is_blank(written(screen, (size[0] / 2, size[1] / 2), "Done", 30))


@pytest.mark.parametrize("size", [UPRIGHT, SIDEWAYS])
@pytest.mark.parametrize("text", ["Upload finished", "OK"])
@pytest.mark.parametrize("above_edge", [60, 110, 200])
def test_a_toast_is_not_a_navigation_bar(size, text, above_edge):
    for screen in (phone(size, navigation="handle"), Image.new("RGB", size, "white")):
        assert not is_blank(written(screen, (size[0] / 2, size[1] - above_edge), text, 36, "mm"))


@pytest.mark.parametrize("size", [(1920, 1080), (800, 600), (1240, 1754), UPRIGHT])
@pytest.mark.parametrize(
    ("text", "font_size"),
    [("$ make\nok\n$", 14), ("$", 14), ("Annual report", 40), ("a long line of output " * 20, 14)],
    ids=["terminal", "prompt", "heading", "line"],
)
def test_text_at_the_top_is_not_a_status_bar(size, text, font_size):
    assert not is_blank(written(Image.new("RGB", size, "black"), (8, 8), text, font_size))


def test_a_line_under_the_status_bar_is_content():
    assert not is_blank(written(phone(UPRIGHT), (48, 90), "No connection", 40))


def test_screens_and_photos_are_not_blank():
    pages = ("sign in", "loading", "refused", "inbox", "message", "settings")
    light = [Image.open(io.BytesIO(mail_app(page).screenshot())) for page in pages]
    drawn = [*light, *map(ImageOps.invert, light)]
    assert not any(map(is_blank, [*drawn, Image.open(CAT).convert("RGB")]))


@pytest.mark.parametrize("size", [(1, 1), (1, 40), (40, 1), (6, 30), (30, 6), (90, 20)])
def test_tiny_pictures(size):
    image = Image.new("RGB", size)
    assert is_blank(image)
    image.putpixel((0, 0), (255, 255, 255))
    assert is_blank(image) == (size == (1, 1))


def back_of_a_sheet():
    """A noisy scan, with the shadow of the paper's edge and dust on the glass."""
    noise = np.random.default_rng(0).normal(242, 3, (1754, 1240))
    image = Image.fromarray(noise.clip(0, 255).astype(np.uint8)).convert("RGB")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 5, 1754), "grey")
    for x, y in ((200, 300), (900, 310), (640, 877), (100, 1600), (1100, 1400)):
        draw.ellipse((x, y, x + 3, y + 3), "black")
    return image


def test_a_scan_with_specks_is_blank_but_not_with_one_small_or_faint_word():
    assert is_blank(as_jpeg(back_of_a_sheet()))
    for word, size, colour in (("7", 16, "black"), ("note", 8, "black"), ("Paid", 24, "lightgrey")):
        image = back_of_a_sheet()
        ImageDraw.Draw(image).text((600, 1690), word, colour, ImageFont.load_default(size))
        assert not is_blank(as_jpeg(image))
