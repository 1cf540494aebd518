"""`vlmhost watch`, on a real adbd device with a script for screencap, and on videos."""

import io
import itertools
import re
import shutil
import time

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw, ImageFont

from tests.support.android.mail import mail_app
from tests.support.checkpoints import LETTERS
from tests.support.running import CAT, COFFEE, Finished, vlmhost
from tests.support.videos import write_video
from vlmhost import InputError, Video
from vlmhost.commands.watch import command
from vlmhost.inputs.pictures import Picture
from vlmhost.jobs.watch import views

QUESTION = "Is it done?"


@pytest.fixture
def two_answers(session):
    """Choices among which the tiny model takes one for the cat, and another for the coffee."""
    for choices in map(",".join, itertools.combinations(LETTERS, 2)):
        answers = []
        for picture in (CAT, COFFEE):
            session.clear()
            answers.append(session.ask(QUESTION, [picture], choices=choices.split(",")).text)
        if answers[0] != answers[1]:
            return choices, *answers
    pytest.fail("no choices tell the two pictures apart")


def showing(phone, *pictures):
    """One for each look, and then the last for ever."""
    for number, picture in enumerate(pictures):
        shutil.copy(picture, phone.tmp / f"{number}.png")
    phone.install(
        "screencap",
        "cd /data/local/tmp; echo >>looks; n=$(($(wc -l <looks) - 1)); "
        f"test -e $n.png || n={len(pictures) - 1}; cat $n.png",
    )


def test_it_waits_for_an_answer_and_skips_what_has_not_changed(rig, phone, tiny, two_answers):
    choices, cat, coffee = two_answers
    showing(phone, *[CAT] * 5, COFFEE, CAT)
    watch = ["watch", *tiny, "--screen", "--choices", choices, "--interval=0.05", QUESTION]
    done = rig.vlmhost(*watch, "--until", coffee, "--timeout=300").ok()
    line = r"\d\d:\d\d:\d\d\.\d{3}\t%s\t[01]\.\d\d\n"
    assert re.fullmatch(line % cat + line % coffee, done.stdout)
    assert (phone.tmp / "looks").read_text() == "\n" * 6

    done = rig.vlmhost(*watch, "--until", coffee, "--timeout=0.5", "--json")
    assert (done.status, [each["text"] for each in done.records]) == (1, [cat])
    assert f"The answer was not {coffee} within 0.5 s." in done.stderr


def test_it_waits_for_a_label_with_no_model(rig, android):
    android.app.open("cards")
    watch = ["watch", "--screen", "--interval=0.1", "-m", "none"]
    done = rig.vlmhost(*watch, "--until=Error", "--absent", "--timeout=0.3", "--json")
    assert (done.status, [each["outcome"] for each in done.records]) == (5, ["cannot tell"])
    assert "It did not hold within 0.3 s" in done.stderr

    android.app.open("settings")
    android.dumps = ["held"] * 4
    with rig.start(*watch, "--until=dark theme", "--is=on", "--timeout=300") as process:
        lines = [process.stdout.readline().decode() for _ in range(2)]
        android.app.tap(100, 270)
        lines += Finished(process).ok().stdout.splitlines()
    outcomes = [line.split("\t")[1] for line in lines]
    assert (outcomes[:2], outcomes[-1]) == (["cannot tell", "fails"], "holds")
    assert android.inputs == []


@pytest.mark.ocr
def test_a_yes_or_a_no_must_hold_up(rig, android, tiny):
    android.app.open("settings")
    watch = ["watch", "--local", *tiny, "--screen", "--choices=yes,no", "--interval=0", "--json"]
    android.dumps = ["held"] * 2
    done = rig.vlmhost(*watch, "--until=yes", "--timeout=300", "Is Wi-Fi on?").ok()
    said = [(each["text"], each["flags"], each["sources"]) for each in done.records]
    assert "cannot_tell" in said[0][1]
    assert said[1:] == [("yes", [], ["tree"])]

    android.later_dumps = "held"
    done = rig.vlmhost(*watch, "--until", said[0][0], "--timeout=0", "Is Wi-Fi on?")
    assert (done.status, done.records[0]["text"]) == (5, said[0][0])


def test_it_finds_a_label_in_a_video(tmp_path):
    pages = (mail_app(name).screenshot() for name in ("loading", "message"))
    frames = [np.asarray(Image.open(io.BytesIO(page))) for page in pages]
    watch = ["watch", "--video", write_video(tmp_path / "a.mp4", frames, rate=1), "--until"]
    done = vlmhost(*watch, "Delete").ok()
    assert re.fullmatch(r"0:00.00\tfails\t.*\n0:01.00\tholds\t.*\n", done.stdout)
    assert vlmhost(*watch, "Deleted").status == 1


def test_the_last_look_is_at_the_timeout_and_one_pixel_is_a_change():
    looks = []

    def look():
        looks.append(time.monotonic())
        image = Image.new("RGB", (500, 900))
        image.putpixel((3, 3), (0, 0, len(looks)))
        return Picture.from_image(image)

    first, last = views.of_screen(look, interval=60, timeout=1)
    assert first.seconds < 1 <= last.seconds < 30


def test_a_videos_timeline_has_its_changes_and_not_its_noise(tmp_path):
    def screen(text):
        image = Image.open(CAT).convert("RGB").resize((360, 800))
        ImageDraw.Draw(image).text((20, 400), text, "black", ImageFont.load_default(14))
        return np.asarray(image)

    frames = [screen("Uploading 98%")] * 23 + [screen("Uploading 99%")] * 21 + [screen("Done")]
    path = write_video(tmp_path / "a.mp4", frames, g="7", crf="16")
    labels = [view.label for view in views.of_video(Video(path), 1)]
    assert labels == ["0:00.00", "0:03.00", "0:04.40"]
    assert [view.seconds for view in views.of_video(Video(path, None, 2, 4), 0)] == [2, 2.3]


def test_until_on_a_video_passes_over_blank_and_unsure_answers(tiny, session, tmp_path):
    frames = [
        np.zeros((64, 96, 3), np.uint8),
        np.asarray(Image.open(CAT).resize((96, 64)))[..., :3],
    ]
    path = write_video(tmp_path / "a.mp4", frames, rate=1)
    watch = ["watch", "--local", *tiny, "--video", path, "--choices=a,b", "--json", QUESTION]
    blank, cat = vlmhost(*watch).ok().records
    assert [(each["seconds"], each["flags"]) for each in (blank, cat)] == [
        (0, ["blank_picture"]),
        (1, []),
    ]
    assert vlmhost(*watch, "--to=1", "--until", blank["text"]).status == 1
    assert vlmhost(*watch, "--until", cat["text"]).status == 0
    above = cat["probabilities"][cat["text"]] + 1e-3
    assert vlmhost(*watch, "--until", cat["text"], f"--min-probability={above}").status == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "either --screen or --video"),
        ("--screen --until yes Done?", "needs --choices"),
        ("--screen --choices yes,no --until yes --absent", "are for a label"),
        ("--screen --absent", "Give a label"),
        ("--screen --choices yes,no --until maybe", "one of yes, no"),
        ("--screen --choices yes,no --min-probability 0.9", "needs --until"),
        ("--screen --interval nan", "--interval must be"),
        ("--screen --timeout -1", "--timeout must be"),
        ("--screen --from 3", "are for a video"),
        ("--video device:/sdcard/a.mp4 --timeout 3", "use --to"),
    ],
)
def test_options_that_do_not_fit(arguments, cause):
    with pytest.raises(InputError, match=cause):
        CliRunner().invoke(command, arguments.split(), catch_exceptions=False)
