"""Answers that are cut, empty or in a loop, and pictures that are blank."""

import io

import pytest
from PIL import Image, ImageDraw

from bench import screens
from tests.support.running import CAT, ROOT
from vlmhost.inputs.blank import is_blank
from vlmhost.library.doubts import ends_in_a_loop, flags_of


@pytest.mark.parametrize(
    "text",
    [
        "The menu lists " + "tea, coffee, " * 12 + "te",
        "A cat. " + "The cat is sitting on the floor, and it is looking at the camera. " * 4,
        "".join(f"{number}. A red cup on the table\n" for number in range(5, 14)),
        "猫が" + "座っている猫が" * 30,
        "Total: " + "0" * 150 + ". That is all.",
    ],
)
def test_a_loop_is_recognised(text):
    assert ends_in_a_loop(text)


def test_ordinary_text_is_no_loop():
    prose = (ROOT / "LICENSE").read_text()
    assert not any(ends_in_a_loop(prose[:end]) for end in range(0, len(prose), 7))
    assert not ends_in_a_loop(", ".join(map(str, range(200))))
    assert not ends_in_a_loop("".join(f"| Order {n} | paid |\n" for n in range(40)))
    assert not ends_in_a_loop("No, no, no, no. It is a very, very, very small cat on a large rug.")


def test_the_flags_of_each_ending():
    assert flags_of("A cat.", "stop") == flags_of("", "cancelled") == []
    assert flags_of(" \n", "stop") == ["empty"]
    assert flags_of("cat " * 99, "length") == ["cut", "loop"]


def test_ask_and_chat_say_so_even_when_quiet(speaking, ask, chat):
    one_letter = [
        "-m",
        speaking("a"),
        "-n",
        200,
        "-q",
        "--json",
        "--presence-penalty=-2",
        "--frequency-penalty=-2",
    ]
    for done in (ask(*one_letter, "Hi"), chat(*one_letter, stdin="Hi")):
        assert done.ok().records[0]["flags"] == ["cut", "loop"]
        assert "was cut" in done.stderr
        assert "loop" in done.stderr


def screen(size, colour, *, bars=True, text=""):
    image = Image.new("RGB", size, colour)
    draw = ImageDraw.Draw(image)
    if bars:  # at 3 pixels a dp
        draw.rectangle((0, 0, size[0], 110), "navy")
        draw.text((40, 40), "9:41", "white", font_size=40)
        buttons = (0, size[1] - 144) if size[0] < size[1] else (size[0] - 144, 0)
        draw.rectangle((*buttons, *size), "grey")
    draw.text((size[0] / 2, size[1] / 2), text, "grey", font_size=30)
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return Image.open(file)


@pytest.mark.parametrize("size", [(1080, 2400), (2400, 1080)])
@pytest.mark.parametrize("colour", ["white", "black", "#3a7bd5"])
def test_a_flat_colour_is_blank_with_or_without_bars(size, colour):
    assert is_blank(screen(size, colour, bars=False))
    assert is_blank(screen(size, colour))
    assert not is_blank(screen(size, colour, text="Done"))


def test_screens_and_photos_are_not_blank():
    drawn = [screens.Screen(kind, "dark", 0).image for kind in screens.QUESTIONS]
    assert not any(map(is_blank, [*drawn, Image.open(CAT).convert("RGB")]))
    assert is_blank(Image.new("RGB", (1, 1)))


def test_a_follow_up_is_about_the_latest_pictures(session):
    def flags(*pictures):
        return session.ask("What?", pictures, choices=["a", "b"]).flags

    blank = Image.new("RGB", (50, 50), "white")
    assert [flags(CAT, blank), flags(), flags(CAT), flags()] == [["blank_picture"]] * 2 + [[]] * 2
