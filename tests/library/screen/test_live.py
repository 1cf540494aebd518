"""Waiting, scrolling and tapping, on the stand-in behind a real adbd."""

import pytest

from tests.support.android.drawn import DrawnApp
from tests.support.android.views import List, Page, View
from tests.support.remote import Remote
from tests.support.running import eventually
from vlmhost.adb import views

pytestmark = pytest.mark.ocr

SETUP = """
from vlmhost.adb import server, views
from vlmhost.base.progress import Reporter
from vlmhost.library.screen.live import LayerFinder, LiveScreen, Query
link = server.select(None)
live = LiveScreen(link, Reporter(), LayerFinder(Reporter(), threads=1))

def check(*texts, timeout=0, scroll=False, **options):
    verdicts = live.wait([Query(text, **options) for text in texts], timeout, scroll)
    return "\\n".join(each.message for each in verdicts)
"""


@pytest.fixture
def remote(rig, android):
    with Remote(rig, SETUP) as remote:
        yield remote


def left_over(android):
    return list(android.phone.tmp.glob("*.xml"))


def test_dumps_that_fail_hang_or_are_stale(android, remote):
    android.app.open("settings")
    android.dumps = ["null"]
    assert remote("check('Wi-Fi', state='on')") == 'Holds: "Wi-Fi" is on (by the tree).'

    for failure, phrase in [("busy", "could not get idle state"), ("held", "Appium")]:
        android.later_dumps = failure
        message = remote("check('Wi-Fi')")
        assert message.startswith("Holds")
        assert "(by OCR)" in message
        assert phrase in message
    message = remote("check('Wi-Fi', state='off', absent=True)")
    assert message.startswith("Cannot tell")
    assert "App in front: org.example.app" in message

    android.later_dumps = "hung"
    assert remote("views.dump(link, seconds=1).has_hung")

    android.later_dumps = "stale"
    assert remote("check('Welcome')").startswith("Fails")
    android.later_dumps, android.dumps = "ok", ["stale"]
    assert remote("check('Wi-Fi', state='on', timeout=60)").startswith("Holds")
    assert not left_over(android)

    android.is_on = False
    assert remote("check('Error', absent=True)").startswith("Cannot tell")


def test_a_dump_that_is_abandoned_leaves_no_file(rig, android):
    android.later_dumps, android.slow_seconds = "slow", 0.5
    process = rig.start("screen")
    eventually(lambda: any(call[0] == "uiautomator" for call in android.calls))
    process.kill()
    process.communicate()
    rig.vlmhost("screen").ok()  # which takes longer than the first dump has left
    assert not left_over(android)


def test_waiting_and_scrolling(android, remote):
    android.app.open("loading")
    assert remote("check('Inbox', timeout=60)").startswith("Holds")

    def pages():
        return {
            "list": Page(List(rows=[View(f"Row {number}") for number in range(1, 19)])),
            "loading": Page(View("Please wait"), then=(1, "list")),
        }

    for dumps in ("ok", "held"):
        android.show(DrawnApp(pages))
        android.later_dumps = dumps
        found = remote("check('Row 1', 'Row 18', 'Row 19', scroll=True)")
        assert [line[:5] for line in found.split("\n") if line[0] != " "] == ["Holds"] * 2 + [
            "Fails"
        ]
        assert len(android.inputs) == 3  # the last shows that the list has ended
    android.show(DrawnApp(pages))
    assert remote("check('Row 13', absent=True, scroll=True)").startswith("Fails")
    assert len(android.inputs) == 1
    android.show(DrawnApp(pages))
    android.app.open("loading")
    assert remote("check('Row 18', scroll=True, timeout=60)").startswith("Holds")


def test_locate_taps_one_label_that_nothing_covers(rig, android):
    def tap(*arguments):
        return rig.vlmhost("locate", "--screen", "--tap", *arguments)

    android.app.tap(200, 180)  # the keyboard comes up, over the button
    tap("Sign in").refused(1, "is not shown, though the tree lists it")
    android.app.open("settings")
    tap("Edit").refused(1, "Nothing was tapped", '2: "Edit" at 270,545')
    assert android.inputs == []
    tap("Edit", "--near", "Cards").ok()
    assert android.inputs == ["tap 270 545"]


def test_the_app_in_front_of_a_pop_up():
    focus = "  mCurrentFocus=Window{1f u0 PopupWindow:5c1}\n"
    assert views.app_in(f"{focus}  mFocusedApp=ActivityRecord{{2a u10 a.b/.C t3}}\n") == "a.b"
    assert views.app_in("  mCurrentFocus=null\n") == ""
