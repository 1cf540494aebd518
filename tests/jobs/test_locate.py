"""`vlmhost locate`, from a model's tokens to `input tap`.

No model that can point is to be had, so a tiny Qwen3-VL recites what each test needs it to say.
"""

import math
import random
import re
import sys

import numpy as np
import pytest
from llguidance import LLTokenizer
from PIL import Image, ImageDraw, ImageOps

from tests.support.android.views import Button, View
from tests.support.families import InProcess, converted, edit_json
from tests.support.reciting import make_reciting
from tests.support.running import CAT, ROOT
from tests.support.screens import app_of, screen_of
from tests.test_manual import code_in
from vlmhost import ContextError, InputError, Session
from vlmhost.adb import touch
from vlmhost.constraints.pattern import Pattern
from vlmhost.constraints.schema_guard import Vocabulary
from vlmhost.families.qwen3_vl import pointing as qwen_box
from vlmhost.library.pointing import by_label, find
from vlmhost.text_layer.screen.query import Query

FENCE = ["```json\n"]
BUTTON = [*FENCE, "[\n\t", '{"bbox_2d":', " [", "100", ", 600", ", 700", ", 750", "],", ' "label"']
BOX, CENTRE = (36, 480, 252, 600), (144, 540)  # the same in a picture of 360 x 800
QUICK = ["--threads", "1", "--backend", "cpu", "--image-tokens", "16"]


@pytest.fixture(scope="module")
def reciting(tmp_path_factory, convert):
    return lambda pieces: convert(make_reciting(tmp_path_factory.mktemp("reciting"), pieces))


@pytest.fixture(scope="module")
def pointer(reciting):
    return reciting(BUTTON)


def login_screen(size=(360, 800), label="Sign in"):
    image = Image.new("RGB", (360, 800), "white")
    pen = ImageDraw.Draw(image)
    pen.rectangle((BOX[0], BOX[1], BOX[2] - 1, BOX[3] - 1), fill="navy")
    pen.text(CENTRE, label, fill="white", font_size=40, anchor="mm")
    return image.resize(size)


def locate(model, *options):
    return InProcess("locate", "--local", "-m", model, *QUICK, "the button", *options)


def test_text_json_and_drawing(pointer, tmp_path):
    login_screen().save(picture := tmp_path / "in.png")
    done = locate(pointer, "-i", picture, "--draw", tmp_path / "out.png").ok()
    assert done.stdout == "box 36 480 252 600\ncentre 144 540\n"
    drawn = np.array(Image.open(tmp_path / "out.png"))
    ys, xs = np.nonzero((drawn == (255, 0, 0)).all(axis=2))
    assert (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1) == BOX
    assert tuple(drawn[CENTRE[::-1]]) == (255, 0, 0)

    (record,) = locate(pointer, "-i", picture, "--json", "--split").ok().records
    expected = {"found": True, "box": [*BOX], "centre": [*CENTRE], "width": 360, "height": 800}
    assert record.items() >= expected.items()
    assert record["text"] == "".join(BUTTON[:-1])  # the label is not waited for


def test_the_box_is_in_the_upright_original_however_it_is_stored(pointer, tmp_path):
    upright = login_screen((1080, 2400))
    with Session(pointer, local=True, threads=1, image_tokens=16) as session:
        for orientation, inverse in enumerate([1, 2, 3, 4, 5, 8, 7, 6], 1):
            stored, exif = upright.copy(), Image.Exif()
            stored.getexif()[0x0112], exif[0x0112] = inverse, orientation
            ImageOps.exif_transpose(stored).save(tmp_path / "photo.jpg", exif=exif)
            location = session.locate("the button", tmp_path / "photo.jpg")
            assert location.box == tuple(3 * edge for edge in BOX)
            ys, xs = np.nonzero(np.array(location.image.convert("L")) < 128)
            assert (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1) == location.box
        assert session.turns == []

        long = session.locate("it", login_screen((360, 8000)))
        assert long.box == (36, 4800, 252, 6000)
        assert long.answer.prompt_tokens < 200  # as one picture

        speck = session.locate("it", Image.open(CAT).resize((3, 2)))
        assert (speck.box, speck.centre) == ((0, 1, 3, 2), (1, 1))
        assert speck.draw().size == (3, 2)
        blank = session.locate("it", Image.new("RGB", (360, 800)))
        assert not blank
        with pytest.raises(InputError, match="nothing to tap"):
            session.tap(blank)


@pytest.mark.parametrize(
    ("pieces", "phrase"),
    [([*FENCE, "[]\n", "```"], "--split"), (["There", " are none."], "says: There are none.")],
)
def test_not_found(reciting, pieces, phrase):
    model = reciting(pieces)
    locate(model, "-i", CAT).refused(1, "Not found: the button", phrase)
    done = locate(model, "-i", CAT, "--json")
    assert done.status == 1
    assert done.records[0].items() >= {"found": False, "box": None, "centre": None}.items()


def test_a_model_is_kept_from_writing_a_bad_box(reciting):
    pieces = [*BUTTON[:7], ", 1750", "],"]
    model = reciting(pieces)
    free = InProcess("ask", "--local", "-m", model, *QUICK, "-i", CAT).ok()
    assert free.stdout == "".join(pieces) + "\n"
    (record,) = locate(model, "-i", CAT, "--json").records
    assert re.fullmatch(r"(?s).*\[100, 600, 700,\s*(\d{1,3}|1000)\s*\].*", record["text"])


def test_any_tokens_that_the_masks_allow_give_a_box_or_none():
    rng, vocabulary, boxes = random.Random(0), Vocabulary(LLTokenizer("byte")), 0
    for _ in range(200):
        mask, said = Pattern(qwen_box.ANSWER).masker(vocabulary), []
        while True:
            bits = int.from_bytes(mask(said), "little")
            allowed = [id for id in range(bits.bit_length()) if bits >> id & 1]
            id = rng.choice(allowed if said else b"`[{N")
            if id == vocabulary.tokenizer.eos_token:
                break
            said.append(id)
        answer = bytes(said).decode()
        if box := qwen_box.parse(answer):
            boxes += 1
            assert 0 <= box[0] < box[2] <= 1000
            assert 0 <= box[1] < box[3] <= 1000
        elif not answer.startswith("N"):
            numbers = re.findall(r"\b\d+", answer)
            assert not numbers or numbers[0] == numbers[2] or numbers[1] == numbers[3]
    assert boxes > 50


def test_corners_are_put_in_order_and_no_area_is_nothing():
    assert qwen_box.parse('{"bbox_2d": [1000, 7, 5, 0]}') == (5, 0, 1000, 7)
    assert qwen_box.parse('[{"bbox_2d": [0, 0, 0, 0],') is None


def test_refusals(pointer, model, tmp_path):
    for other in (model, converted("qwen3")):
        locate(other, "-i", CAT).refused(2, "not trained to point", "qwen3-vl-2b")
    Image.open(CAT).save(copy := tmp_path / "cat.png")
    for options, phrase in [
        ([], "Give one picture"),
        (["-i", CAT, "--screen"], "Give one picture"),
        (["-i", CAT, "-i", CAT], "Give one picture"),
        (["-i", CAT, "--tap"], "--tap needs --screen"),
        (["-i", CAT, "--draw", tmp_path / "out.txt"], ".png or .jpg"),
        (["-i", CAT, "--draw", tmp_path / "gone/out.png"], "Cannot write"),
        (["-i", copy, "--draw", copy], "would overwrite"),
    ]:
        locate(pointer, *options).refused(2, phrase)
    InProcess("locate", "--local", "-m", pointer, "-i", CAT, " ").refused(2, "what to locate")


def test_a_box_that_the_context_cuts_is_no_answer(pointer):
    options = {"local": True, "threads": 1, "image_tokens": 16}
    with Session(pointer, **options) as session:
        context = session.locate("it", CAT).answer.prompt_tokens + 4
    with Session(pointer, context=context, **options) as session, pytest.raises(ContextError):
        session.locate("it", CAT)


@pytest.mark.parametrize(
    ("wm_size", "screenshot", "expected"),
    [
        ("Physical size: 1080x2400\n", (1080, 2400), (900, 300)),
        ("Physical size: 1080x2400\r\n", (2400, 1080), (900, 300)),
        ("Physical size: 1080x2400\nOverride size: 720x1600\n", (2400, 1080), (600, 200)),
        ("Physical size: 1440x3200\nOverride size: 1080x2400\n", (1080, 2400), (900, 300)),
        ("Physical size: 1080x2400\nOverride size: 1080x1920\n", (1080, 2400), None),
    ],
)
def test_a_screenshots_point_on_the_display(wm_size, screenshot, expected):
    assert touch.on_display((900, 300), screenshot, touch.display_size(wm_size)) == expected


def showing(phone, first, then=None):
    """Returns what gives the lines that `input` has been run with."""
    first.save(phone.tmp / "shown.png")
    (then or first).save(phone.tmp / "next.png")
    phone.install("screencap", "cd /data/local/tmp; cat shown.png; cp next.png shown.png")
    phone.install("wm", "echo 'Physical size: 360x800'")
    phone.install("input", 'echo "$*" >>/data/local/tmp/taps')
    (phone.tmp / "taps").write_text("")
    return lambda: (phone.tmp / "taps").read_text().splitlines()


def test_the_device_that_was_captured_is_tapped(rig, phone, pointer):
    other = rig.add()
    tap = ["locate", "-m", pointer, *QUICK, "it; $(reboot)", "--screen", "--tap"]
    taps, other_taps = showing(phone, login_screen()), showing(other, login_screen((1600, 720)))
    rig.vlmhost(*tap, "-s", phone.serial).ok()
    assert (taps(), other_taps()) == (["tap 144 540"], [])

    other.install("wm", "echo 'Physical size: 720x1600'; echo 'Override size: 360x800'")
    done = rig.vlmhost(*tap, "--local", env={"ANDROID_SERIAL": other.serial}).ok()
    assert "centre 640 486" in done.stdout
    assert (taps(), other_taps()) == (["tap 144 540"], ["tap 320 243"])


def test_no_tap_if_the_screen_changed_or_the_phone_forbids_it(rig, phone, pointer):
    tap = ["locate", "--local", "-m", pointer, *QUICK, "it", "--screen", "--tap"]
    for first, then, status, phrase in [
        (login_screen(), login_screen(label="Delete"), 3, "has changed or turned"),
        (login_screen(), login_screen((800, 360)), 3, "has changed or turned"),
        (Image.new("RGB", (360, 800)), None, 1, "The picture is blank"),
    ]:
        taps, done = showing(phone, first, then), rig.vlmhost(*tap)
        assert (done.status, taps()) == (status, [])
        assert phrase in done.stderr

    showing(phone, login_screen())
    denied = "java.lang.SecurityException: Injecting input events requires INJECT_EVENTS"
    phone.install("input", f"echo \"Exception occurred while executing 'tap':\n{denied}\" >&2")
    done = rig.vlmhost(*tap)
    assert done.status == 3
    assert denied in done.stderr


def test_the_manuals_example_taps_though_a_clock_and_a_cursor_change(rig, phone, pointer, tmp_path):
    pen = ImageDraw.Draw(later := login_screen())
    pen.text((10, 10), "12:01", fill="black", font_size=30)
    pen.rectangle((230, 520, 231, 560), fill="white")
    taps = showing(phone, login_screen(), later)
    example = code_in((ROOT / "docs/locate.md").read_text(), "python")
    example = example.replace("qwen3-vl-2b", str(pointer))
    done = rig.vlmhost("-c", example, program=[sys.executable], cwd=tmp_path).ok()
    assert (done.stdout, taps()) == (f"{BOX} {CENTRE}\n", ["tap 144 540"])


def test_a_picture_gets_the_tokens_that_boxes_need(tmp_path, convert):
    folder = make_reciting(tmp_path, BUTTON)
    edit_json(folder / "preprocessor_config.json", ["size", "longest_edge"], 2**24)
    model = convert(folder)

    def tokens(size, split=False, **options):
        with Session(model, local=True, **options) as session:
            attached = session.model.pictures.attach(login_screen(size), split=split, pointing=True)
            return attached.tiling.tokens

    assert all(1024 <= tokens(size) <= 2048 for size in [(90, 200), (360, 800), (1440, 3200)])
    assert 2048 < tokens((1440, 3200), split=True) <= 4096
    assert tokens((1440, 3200), context=1000) <= 750
    assert tokens((1440, 3200), image_tokens=16) <= 16
    with Session(model, local=True, threads=1) as session:
        location = session.locate("the button", login_screen())
        assert (location.box, location.answer.prompt_tokens > 1024) == (BOX, True)


def test_a_label_goes_before_the_model_whose_box_must_take_a_tap(pointer):
    place = (54, 648, 378, 810)  # what the model says, on the drawn app's screen
    with Session(pointer, local=True, threads=1, image_tokens=16) as session:
        label = session.locate("sign in", login_screen())
        assert (label.source, label.answer) == ("ocr", None)
        assert math.dist(label.centre, CENTRE) < 10

        def refusal(*views, tree=True):
            screen = screen_of(app_of(View("Welcome"), *views), tree)
            unfound = by_label.locate(screen, Query("it"))
            location = find.by_model(session.model, "it", unfound, None, split=False)
            assert location.box == place
            return by_label.why_not_to_tap(location)

        assert (
            refusal(Button("Go", box=place)) == refusal(Button("Go", box=place), tree=False) == ""
        )
        assert "nothing that can be tapped" in refusal(View("Some text", box=place))
        assert "nothing that can be tapped" in refusal(Button("Go", box=place, enabled=False))
        assert "nothing that can be tapped" in refusal(tree=False)
