"""Checks of drawn screens, by the real OCR, with trees that are right, wrong and missing."""

import io

import pytest
from PIL import Image, ImageDraw

from tests.support.android.mail import mail_app
from tests.support.android.views import Button, Field, Icon, List, Switch, View
from tests.support.screens import app_of, finder, outcome, screen_of
from vlmhost.base.progress import Reporter
from vlmhost.library.screen.listing import record_of
from vlmhost.library.screen.saved import saved_screen
from vlmhost.library.screen.scrolling import has_moved
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.verdict import judge, judge_target, status_of

pytestmark = pytest.mark.ocr

HOLDS, FAILS, UNSURE = "holds", "fails", "cannot tell"
RUSSIAN = "\u041e\u0448\u0438\u0431\u043a\u0430"


@pytest.fixture(scope="module")
def settings():
    return screen_of(mail_app("settings"))


@pytest.fixture(scope="module")
def pixels():
    return screen_of(mail_app("settings"), tree=False)


def test_whole_labels(settings, pixels):
    for screen, source in ((settings, "tree"), (pixels, "ocr")):
        verdict = judge(screen, Query("not  CONNECTED"))
        assert (bool(verdict), verdict.source) == (True, source)
        missed = judge(screen, Query("Connected"))
        assert (missed.outcome, missed.nearest[0].text) == (FAILS, "Not connected")
        assert outcome(screen, "Connected", absent=True) == HOLDS
        assert outcome(screen, "Connected", absent=True, contains=True) == FAILS
        assert [outcome(screen, "Edit", nth=n) for n in (2, 3)] == [HOLDS, FAILS]
        assert outcome(screen, "Edit", near="Wi-Fi") == FAILS
    assert "App in front: org.example.app" in judge(settings, Query("Inbox")).message


def test_with_a_tree_only_some_boxes_are_read(monkeypatch):
    monkeypatch.setattr(finder().engine(), "read", None)
    assert outcome(screen_of(mail_app("settings")), "Not connected") == HOLDS


def test_states(settings, pixels):
    asked = [("Wi-Fi", "on"), ("Wi-Fi", "off"), ("Dark theme", "off"), ("Cards", "disabled")]
    assert [outcome(settings, text, state=s) for text, s in asked] == [HOLDS, FAILS, HOLDS, FAILS]
    assert outcome(settings, "Settings", state="off") == UNSURE
    for absent in (False, True):
        assert outcome(pixels, "Wi-Fi", state="on", absent=absent) == UNSURE
        assert outcome(pixels, id="status", absent=absent) == UNSURE
    assert [outcome(settings, id=name) for name in ("status", "other")] == [HOLDS, FAILS]
    assert {each.text: each.checked for each in settings.switches()} == {
        "Wi-Fi": True,
        "Dark theme": False,
    }


def test_a_switch_that_is_drawn_the_other_way_is_not_believed():
    before = app_of(View("Network"), Switch("Wi-Fi", checked=True)).tree()
    screen = screen_of(app_of(View("Network"), Switch("Wi-Fi")), before)
    assert [outcome(screen, "Wi-Fi", state=each) for each in ("on", "off")] == [UNSURE, UNSURE]


def test_a_switchs_own_text_loses_only_what_is_not_drawn():
    app = app_of(View("Dark theme"), View("Mobile data"))
    tree = app.tree().replace("TextView", "Switch").replace("Dark theme", "Dark theme EIN")
    screen = screen_of(app, tree.replace('checkable="false"', 'checkable="true"'))
    assert outcome(screen, "Dark theme", state="off") == outcome(screen, "Dark theme EIN") == HOLDS
    assert [each.text for each in screen.elements()] == ["Dark theme", "Mobile data"]
    assert [outcome(screen, each) for each in ("Dark", "Mobile")] == [FAILS, FAILS]


def test_the_pixels_settle_what_the_tree_lists():
    app = app_of(
        *(View("Inbox"), View("Drafts"), View("3 unread")),
        *(View("Error", id="error", is_drawn=False), View("Message sent", is_listed=False)),
        *(Icon(description="Search"), Icon(description="Delete", is_drawn=False)),
    )
    screen = screen_of(app, app.tree().replace("3 unread", "2 unread"))
    shown = [each.text for each in screen.elements()]
    assert shown == ["Inbox", "Drafts", "3 unread", "Message sent", "Search"]
    assert [outcome(screen, each) for each in ("Error", "2 unread", "Delete")] == [FAILS] * 3
    assert outcome(screen, id="error") == FAILS
    assert judge(screen, Query("Message sent")).source == "ocr"
    assert "the tree lists it" in judge(screen, Query("Error")).message
    assert [line.text for line in screen.layer().lines] == shown[:-1]


def test_a_tree_of_the_screen_before():
    screen = screen_of(mail_app("settings"), mail_app("inbox").tree())
    assert [outcome(screen, each) for each in ("Inbox", "Wi-Fi")] == [FAILS, HOLDS]
    assert outcome(screen, "Wi-Fi", state="on") == outcome(screen, id="x", absent=True) == UNSURE
    assert "does not agree" in judge(screen, Query("Inbox")).message


@pytest.mark.parametrize("lines", [("The phone is not", "connected"), ("Not", "Connected")])
def test_a_label_that_wraps_is_one_label(lines):
    rows = [(lines[0], 100), (lines[1], 132), ("Storage", 300), ("Battery", 360)]
    app = app_of(*(View(text, box=(20, top, 520, top + 32)) for text, top in rows))
    screen = screen_of(app, tree=False)
    labels = [" ".join(lines), "Storage", "Battery"]
    assert [each.text for each in screen.elements()] == labels
    assert outcome(screen, "Connected") == FAILS


def test_near_keeps_to_a_row():
    rows = [("Printer", "Offline", 100), ("Speaker", "Online", 220)]
    views = (
        View(text, box=(left, top, left + 200, top + 60))
        for *texts, top in rows
        for text, left in zip(texts, (20, 320), strict=True)
    )
    app = app_of(*views)
    for screen in (screen_of(app), screen_of(app, tree=False)):
        assert [outcome(screen, "Online", near=each) for each, *_ in rows] == [FAILS, HOLDS]
    listed = screen_of(app_of(List(rows=[View("Printer"), View("Online")])))
    assert outcome(listed, "Online", near="Printer") == FAILS


def test_cannot_tell_never_passes(settings, pixels, monkeypatch, tmp_path):
    secure = Image.open(io.BytesIO(mail_app("cards").screenshot()))
    ImageDraw.Draw(secure).text((20, 8), "9:41", font_size=20)
    secure.paste("grey", (0, 680, 540, 1080))  # a keyboard
    monkeypatch.setenv("VLMHOST_OCR_MODELS", str(tmp_path))
    without_ocr = saved_screen(settings.picture, mail_app("settings").tree(), Reporter())
    monkeypatch.undo()
    cases = [
        (screen_of(mail_app("cards")), "Card number"),
        (screen_of(mail_app("cards"), tree=False), "Card number"),
        (saved_screen(secure, None, finder()), "Card number"),
        (pixels, RUSSIAN),
        (pixels, "Not connected \N{CROSS MARK}"),
        (settings, RUSSIAN),
    ]
    for screen, text in cases:
        assert [outcome(screen, text, absent=each) for each in (False, True)] == [UNSURE] * 2
    monkeypatch.setenv("VLMHOST_OCR_MODELS", str(tmp_path))
    assert outcome(without_ocr, "Wi-Fi") == outcome(without_ocr, "Error", absent=True) == UNSURE

    fails, unsure = judge(pixels, Query("Error")), judge(pixels, Query(RUSSIAN))
    assert (status_of([unsure]), status_of([unsure, fails]), bool(unsure)) == (5, 1, False)


def test_another_script_in_the_tree_is_not_taken_for_latin_print():
    app = mail_app("settings")
    assert outcome(screen_of(app, app.tree().replace("Not connected", RUSSIAN)), RUSSIAN) == UNSURE


def test_a_list_that_only_the_tree_can_read_has_not_ended_while_it_moves():
    def part(first):
        rows = [Icon(description=f"Photo {n}") for n in range(first, first + 3)]
        return screen_of(app_of(View("Album"), *rows, Icon(box=(100 * first, 900, 500, 960))))

    assert has_moved(part(1), part(2))


def test_targets(settings):
    several = judge_target(settings, Query("Edit"))
    assert (several.outcome, len(several.matches)) == (FAILS, 2)
    assert '1: "Edit" at 270,455; 2: "Edit" at 270,545' in several.message
    for narrower in ({"nth": 2}, {"id": "edit_photo"}, {"near": "Cards"}):
        assert judge_target(settings, Query("Edit", **narrower)).matches[0].centre == (270, 545)
    assert "is disabled" in judge_target(screen_of(mail_app("message")), Query("Reply")).message


@pytest.mark.parametrize("tree", ["own", "none", "before", "spanning"])
def test_what_is_behind_a_dialog_can_be_read_but_not_tapped(tree):
    before = (app := mail_app("message")).tree()
    app.open("delete")
    spanning = app.tree().replace("[50,380][490,670]", "[0,0][540,1080]")
    screen = screen_of(app, {"own": True, "none": False, "before": before}.get(tree, spanning))
    assert outcome(screen, "Delete") == HOLDS
    assert "is covered" in judge_target(screen, Query("Delete")).message
    assert judge_target(screen, Query("OK"))


def test_a_password_is_in_no_listing_and_no_match():
    app = app_of(View("Welcome"), View("hunter22", id="password"), Field("Email"), Button("Go"))
    own = 'password="false" selected="false" bounds="[20,150]'
    screen = screen_of(app, app.tree().replace(own, own.replace("false", "true", 1)))
    assert "hunter" not in str([record_of(screen), screen.layer(), screen.elements()])
    assert "hunter22" not in judge(screen, Query("hunter2")).message
    assert outcome(screen, "hunt", contains=True) == outcome(screen, "^h", regex=True) == FAILS
