"""Answers that are cut, empty or in a loop, and pictures that are blank."""

import pytest
from PIL import Image

from tests.support.running import CAT, ROOT
from vlmhost.base.loops import ends_in_a_loop
from vlmhost.library.doubts import flags_of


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


def test_a_follow_up_is_about_the_latest_pictures(session):
    def flags(*pictures):
        return session.ask("What?", pictures, choices=["a", "b"]).flags

    blank = Image.new("RGB", (50, 50), "white")
    assert [flags(CAT, blank), flags(), flags(CAT), flags()] == [["blank_picture"]] * 2 + [[]] * 2
