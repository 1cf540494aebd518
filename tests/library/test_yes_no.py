"""Yes or no about a screen, through `ask` and Python."""

import pytest
from PIL import Image, ImageChops

from tests.support.android.mail import mail_app
from tests.support.documents import order_list
from tests.support.families import InProcess
from tests.support.running import CAT
from vlmhost.inputs.screenshots import looks_like_a_screenshot


@pytest.mark.ocr
def test_the_tree_of_a_live_screen_decides_and_says_so(rig, android, tiny):
    android.app.open("settings")
    ask = ["ask", *tiny, "--screen", "--choices=yes,no", "--expect=yes"]
    done = rig.vlmhost(*ask, "--json", "--prompt=Is Wi-Fi on?", "--prompt=Is Dark theme on?")
    assert [(each["text"], each["sources"]) for each in done.records] == [
        ("yes", ["tree"]),
        ("no", ["tree"]),
    ]
    assert done.status == 1
    assert 'the answer is no: "Dark theme" is not on' in done.stderr
    assert "by the view tree, not the model" in done.stderr


def test_a_state_with_no_tree_passes_no_expectation(tiny, tmp_path):
    (shot := tmp_path / "shot.png").write_bytes(mail_app("settings").screenshot())
    ask = ["ask", "--local", *tiny, "-i", shot, "--choices=yes,no", "Is Wi-Fi on?"]
    for expected in ("yes", "no"):
        done = InProcess(*ask, "--expect", expected)
        assert (done.status, "Cannot tell" in done.stderr) == (5, True)
    assert InProcess(*ask, "--json").ok().records[0]["flags"] == ["cannot_tell"]
    assert InProcess(*ask, "--json", "--no-text-layer").ok().records[0]["flags"] == []


def test_a_batch_answers_as_ask_does(tiny, tmp_path):
    (shot := tmp_path / "shot.png").write_bytes(mail_app("settings").screenshot())
    prompts = ['--prompt=Is "Connected" shown?', "--prompt=Is Wi-Fi on?"]
    done = InProcess("batch", "--local", *tiny, shot, "--choices=yes,no", "--out=-", *prompts)
    quoted, state = done.ok().records
    assert (quoted["text"], quoted["sources"], state["flags"]) == ("no", ["ocr"], ["cannot_tell"])


def test_a_quoted_text_needs_no_runner_and_a_photo_is_left_to_the_model(session):
    question, choices = 'Is "Not connected" shown?', ["No", "Yes"]
    answer = session.ask(question, [mail_app("settings").screenshot()], choices=choices)
    assert (answer.text, answer.sources, answer.probabilities["Yes"]) == ("Yes", ["ocr"], 1)
    assert not session.model.is_started
    answer = session.ask(question, [CAT], choices=choices)
    assert (answer.sources[-1], answer.reason, answer.flags) == ("model", None, [])


def test_a_photo_or_a_scan_with_print_is_no_screenshot():
    drawn = order_list(8)
    noise = Image.effect_noise(drawn.size, 4).convert("RGB")
    assert looks_like_a_screenshot(drawn)
    assert not looks_like_a_screenshot(ImageChops.add(drawn, noise, offset=-150))
    assert not looks_like_a_screenshot(drawn.resize((1240, 1754)))
    assert not looks_like_a_screenshot(drawn.resize((623, 1511)))
