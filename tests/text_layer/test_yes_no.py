"""What a screen says to a yes-or-no question, before any model is asked."""

from functools import cache

import pytest

from tests.support.android.drawn import DrawnApp
from tests.support.android.mail import mail_app
from tests.support.android.views import Button, Page, View
from vlmhost.base.progress import Reporter
from vlmhost.library.screen.saved import saved_screen
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.yes_no.examine import examine

pytestmark = pytest.mark.ocr

FINDER = LayerFinder(Reporter(), 1)
PHOTOS = Page(View("No photos"), View("Error: upload failed"), Button("Log in"))


@cache
def screen(page, has_tree=True):
    app = DrawnApp(lambda: {page: PHOTOS}) if page == "photos" else mail_app(page)
    return saved_screen(app.screenshot(), app.tree() if has_tree else None, FINDER)


def outcome(page, question, probability, has_tree=True):
    """With a model that gives yes that probability. None is "cannot tell"."""
    weighed = examine(screen(page, has_tree), question).weigh(probability)
    return weighed.is_yes if weighed.holds_up else None


@pytest.mark.parametrize(
    ("page", "question", "answer"),
    [
        ("settings", 'Is "Not connected" shown?', True),
        ("settings", 'Is "Connected" shown?', False),
        ("settings", "Does the screen say 'not connected'?", True),
        ("settings", "Is there a \u201cCards\u201d button?", True),
        ("settings", 'Is the text "Cards?"', True),
        ("settings", 'Are "Edit" and "Cards" visible?', True),
        ("settings", 'Are "Edit" and "Save" visible?', False),
        ("settings", 'Is "Error" gone?', True),
        ("settings", 'Isn\'t "Cards" shown?', False),
        ("settings", 'Is "Cards" no longer on the screen?', False),
        ("settings", 'Is there no "Save" button?', True),
        ("settings", "Is Wi-Fi on?", True),
        ("settings", "Is the Wi-Fi switch turned off?", False),
        ("settings", 'Is "Dark theme" enabled?', False),
        ("settings", "Is the switch for dark theme not on?", True),
        ("settings", "Dark theme on?", False),
        ("settings", "Is Dark theme on? Answer yes or no.", False),
        ("settings", 'Is "Save" shown (yes/no)?', False),
        ("settings", 'Yes or no: is "Cards" shown?', True),
        ("message", "Is the Reply button enabled?", False),
        ("message", "Is the Reply button disabled?", True),
        ("message", 'Does the screen mention "Friday"?', True),
    ],
)
def test_the_layer_decides_a_quoted_text_and_a_switch(page, question, answer):
    evidence = examine(screen(page), question)
    assert (evidence.answer, evidence.source) == (answer, "tree")


@pytest.mark.parametrize(
    "question",
    [
        'Is the "Cards" button red?',
        'Is "Cards" above "Wi-Fi"?',
        'Is "Cards" or "Save" shown?',
        'Is "Cards" in the title?',
        'Is "Cards" shown twice?',
        'Ist "Cards" rot?',
        "Are all switches on?",
        "Are Wi-Fi and Dark theme on?",
    ],
)
def test_it_does_not_decide_what_asks_for_more_than_that(question):
    assert not examine(screen("settings"), question).is_decisive


@pytest.mark.parametrize(
    ("page", "question", "has_tree"),
    [
        ("settings", "Is Wi-Fi on?", False),
        ("settings", "Is the Bluetooth switch off?", True),
        ("settings", 'Is there a "Not connected" button?', True),
        ("photos", 'Is "upload" absent?', True),
        ("settings", "Is any switch on?", True),
        ("settings", "Are Wi-Fi and Dark theme on?", True),
        ("settings", "Are Wi-Fi and Dark theme on?", False),
        ("settings", "Is the Dark theme toggle in the on position?", True),
        ("settings", "Is Dark theme enabled on this phone?", True),
        ("settings", 'Is "Error" or "Failed" shown?', True),
        ("settings", 'Wird "Gespeichert" angezeigt?', True),
        ("settings", 'Is "Cards" gone and "Inbox" shown?', True),
        ("photos", "Is the screen without errors?", True),
        ("photos", "Is the spinner gone?", False),
        ("cards", 'Is "Error" absent?', True),
    ],
)
def test_however_sure_the_model_is_some_things_cannot_be_told(page, question, has_tree):
    assert [outcome(page, question, each, has_tree) for each in (0.001, 0.999)] == [None, None]


def test_a_yes_never_holds_up_against_the_screen():
    for page, question in [
        ("settings", "Is there a Save button?"),
        ("settings", "Is a dialog open?"),
        ("settings", "Is the keyboard shown?"),
        ("settings", "Is the background black?"),
        ("photos", "Is a login form visible?"),
        ("delete", "Does the dialog have a Reply button?"),
    ]:
        assert (outcome(page, question, 0.999), outcome(page, question, 0.5)) == (None, False)


def test_what_the_screen_confirms_needs_less_of_the_model():
    assert outcome("sign in", "Is a login form visible?", 0.45) is True
    assert outcome("delete", "Is a dialog shown?", 0.45, has_tree=False) is True
    assert outcome("photos", "Is the list empty?", 0.45) is True
    assert outcome("settings", "Is Dark theme on the screen?", 0.45) is True
    assert outcome("photos", "Are any photos shown?", 0.5) is None
    assert outcome("photos", "Is the user logged in?", 0.5) is None
    titled = [outcome(page, "Is the Settings page open?", 0.5) for page in ("settings", "inbox")]
    assert titled == [True, None]
    assert outcome("inbox", "Is the Settings page open?", 0.9) is None
    assert outcome("inbox", "Is a slider shown?", 0.55, has_tree=False) is None
    assert outcome("settings", "Is the theme Cards?", 0.5) is None
    assert outcome("sign in", "Is a login form visible?", 0.01) is None
    assert [outcome("inbox", "Is there a cat?", each) for each in (0.05, 0.95)] == [False, True]
