"""A tree's text against what is read in its box, and a query against a label."""

import pytest

from vlmhost import InputError
from vlmhost.text_layer.layer import Box, Line, Word
from vlmhost.text_layer.screen.element import Element
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.sighting import agrees

SENTENCE = "Your order of three items has been sent and will arrive within a few working days"


def read(text):
    """Each letter is 10 pixels wide. A ~ after a word says that OCR doubts it."""
    lines = []
    for row, words in enumerate(text.split("\n")):
        left, placed = 0, []
        for word in words.split():
            letters = word.rstrip("~")
            box = Box(left, 30 * row + 5, left + 10 * len(letters), 30 * row + 25)
            placed.append(Word(letters, box, 1.0 if word == letters else 0.5))
            left = box.right + 10
        lines.append(Line(tuple(placed), "ocr"))
    return lines


@pytest.mark.parametrize(
    ("listed", "drawn", "width", "is_shown"),
    [
        ("Sign in", "SIGN IN", 200, True),
        ("org.example.launcher", "org.example.laun\ncher", 160, True),
        ("Connected to Home network", "Connected to Ho\u2026", 160, True),
        ("holiday-photo-final.jpg", "holiday...nal.jpg", 170, True),
        ("example.org/a/long/address", "example.org/a/l", 150, True),
        ("Settings", "\u2190 Settings", 200, True),
        ("Downloads", "Dovnloads~", 200, True),
        (SENTENCE, SENTENCE.replace("arrive", "arrlve").replace("been", "bcen"), 900, True),
        ("Connected", "Not connected", 200, False),
        ("Connected", "Disconnected", 200, False),
        ("Connected", "Connected to Home", 90, False),
        ("Connected to Home", "Connected", 170, False),
        ("Not connected", "Connected", 130, False),
        ("5 items", "6 items", 70, False),
        ("5", "15", 30, False),
        ("Downloads", "Dovnloads", 200, False),
        (SENTENCE, SENTENCE.replace("has been", "has not been"), 900, False),
        ("Connected to Home network", "Connected to Wo\u2026", 160, False),
    ],
)
def test_what_is_drawn_of_a_views_text(listed, drawn, width, is_shown):
    assert agrees(listed, Box(0, 0, width, 60), read(drawn), ["notes", "210"]) is is_shown


def test_a_line_can_go_on_into_the_next_view():
    assert agrees("Made by", Box(0, 0, 70, 30), read("Made by the makers"), ["themakers"])


@pytest.mark.parametrize(
    ("query", "label", "source", "fits"),
    [
        (Query(" sign  IN"), "Sign\u00a0in", "tree", True),
        (Query("Wi-Fi isn't on..."), "Wi\u2011Fi isn\u2019t on\u2026", "tree", True),
        (Query("Theme"), "Dark theme", "tree", False),
        (Query("Theme", contains=True), "Dark theme", "tree", True),
        (Query("Delete"), "Delete?", "ocr", False),
        (Query("15 GB"), "1.5 GB", "ocr", False),
        (Query("5"), "-5", "ocr", False),
        (Query("Inbox"), "lnbox", "ocr", True),
        (Query("OK"), "0K", "ocr", True),
        (Query("10"), "1O", "ocr", True),
        (Query("fall"), "FAIL", "ocr", False),
        (Query(r"^\d+ ITEMS$", regex=True), "12\nitems", "tree", True),
        (Query(r"^\d+ items$", regex=True), "No items", "tree", False),
        (Query(id="name"), "", "tree", True),
        (Query(id="app:id/name"), "", "tree", True),
        (Query("Ada", id="nam"), "Ada", "tree", False),
    ],
)
def test_which_labels_a_query_names(query, label, source, fits):
    box = Box(0, 0, 9, 9)
    element = Element(
        text=label, label=label, kind="text", box=box, source=source, id="app:id/name"
    )
    assert query.names(element) is fits


@pytest.mark.parametrize(
    "options",
    [
        *({"text": " "}, {"text": "", "id": ""}, {"near": ""}, {"nth": 0}, {"state": "open"}),
        *({"text": "(", "regex": True}, {"contains": True, "regex": True}, {"text": "\udcc3"}),
    ],
)
def test_a_query_that_means_nothing_is_refused(options):
    with pytest.raises(InputError):
        Query(**{"text": "OK", **options})
