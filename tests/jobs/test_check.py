"""`vlmhost check`, `screen` and `locate` by label, on saved screens."""

import sys

import pytest
from PIL import Image, ImageChops

from tests.support.android.mail import mail_app
from tests.support.android.views import Field, View
from tests.support.families import InProcess
from tests.support.running import CAT, ROOT, vlmhost
from tests.support.screens import app_of, finder, outcome, saved, screen_of
from vlmhost.library.screen.evidence import save_evidence
from vlmhost.library.screen.saved import saved_screen
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.verdict import judge

pytestmark = pytest.mark.ocr


@pytest.fixture
def settings(tmp_path, monkeypatch):
    engine = finder().engine()
    monkeypatch.setattr(LayerFinder, "engine", lambda *_, **__: engine)  # loaded once
    return saved(mail_app("settings"), tmp_path)


def test_statuses_and_json(settings):
    done = InProcess("check", *settings, "Wi-Fi", "--is", "on", "--json").ok()
    (match,) = done.records[0]["matches"]
    assert (match["box"], match["source"]) == ([20, 150, 420, 220], "tree")
    assert match["states"] == ["on", "enabled"]

    done = InProcess("check", *settings, "Cards", "Connected")
    assert done.status == 1
    assert 'Nearest: "Not connected"' in done.stdout
    assert "App in front: org.example.app" in done.stdout

    done = InProcess("check", *settings[:2], "Wi-Fi", "--is", "on")
    assert (done.status, done.stdout[:12]) == (5, "Cannot tell:")


@pytest.mark.parametrize(
    ("line", "absent"),
    [
        ("--absent Wi-Fi Cards", [True, True]),
        ("Wi-Fi Cards --absent", [True, True]),
        ("Wi-Fi --nth 1 --absent Cards", [False, True]),
        ("--id status --absent", [True]),
    ],
)
def test_which_labels_are_to_be_absent(settings, line, absent):
    done = InProcess("check", *settings, "--json", *line.split())
    assert ([each["query"]["absent"] for each in done.records], done.status) == (absent, 1)


def test_refusals(settings, tmp_path):
    (tmp_path / "screen.png").write_bytes(CAT.read_bytes())
    for options, phrase in [
        (settings, "Give a label"),
        ([*settings[2:], "OK"], "--tree needs -i"),
        ([*settings, "OK", "--scroll"], "--scroll needs a device"),
        ([*settings, "OK", "--timeout", "nan"], "--timeout"),
        ([*settings[:3], tmp_path / "dumb.xml", "OK"], "dumb.xml"),
        ([*settings[:3], CAT, "OK"], "as a view tree"),
        ([*settings, "OK", "--evidence", tmp_path], "would overwrite"),
        ([*settings, "OK", "--evidence", CAT], "Name a folder"),
    ]:
        InProcess("check", *options).refused(2, phrase)


def test_the_listing_keeps_labels_as_text(settings, tmp_path):
    tree = settings[3]
    described = 'content-desc="\u009b2J&#10;x" checkable="true"'
    tree.write_text(
        tree.read_text().replace('content-desc="" checkable="true"', described), "utf-8"
    )
    rows = [" ".join(row.split()) for row in InProcess("screen", *settings).ok().stdout.split("\n")]
    assert '20,330,520,400 tree status - "Not connected"' in rows
    assert '20,150,420,220 tree - on,clickable "Wi-Fi"' in rows
    assert r'440,169,504,201 tree - on,clickable "\x9b2J x" (description)' in rows
    InProcess("screen", *saved(mail_app("cards"), tmp_path)).refused(5, "black or empty")


def test_evidence_replays(settings, tmp_path):
    folder, labels = tmp_path / "evidence", ["Wi-Fi", "Connected", "--json"]
    first = InProcess("check", *settings, *labels, "--evidence", folder)
    again = InProcess("check", "-i", folder / "screen.png", "--tree", folder / "tree.xml", *labels)
    assert (again.status, again.records) == (1, first.records)
    original = Image.open(settings[1])
    assert ImageChops.difference(Image.open(folder / "screen.png"), original).getbbox()
    assert saved_screen(folder / "screen.png", None, finder()).image.tobytes() == original.tobytes()

    InProcess("check", *settings[:2], "Wi-Fi", "--evidence", folder).ok()
    assert sorted(each.name for each in folder.iterdir()) == ["check.jsonl", "screen.png"]


def test_evidence_of_the_first_version_still_replays():
    stored = ROOT / "tests/stored"
    screen = saved_screen(stored / "evidence-v1.png", stored / "evidence-v1.xml", finder())
    assert (outcome(screen, "Wi-Fi", state="on"), screen.app) == ("holds", "org.example.app")
    assert screen.image.getpixel((17, 180)) == (255, 255, 255)  # where a frame is


def test_evidence_has_no_password(tmp_path):
    app = app_of(View("Welcome"), Field(value="hunter22"), Field(value="opensesame"))
    own = 'password="false" selected="false" bounds="[20,150]'
    tree = app.tree().replace(own, own.replace("false", "true", 1))
    verdict = judge(screen_of(app, tree, secrets={"opensesame"}), Query("Inbox"))
    picture, *texts = save_evidence(tmp_path, [verdict])
    read = [each.text for each in saved_screen(picture, None, finder()).elements()]
    assert read == ["Welcome"]
    for secret in ("hunter22", "opensesame"):
        assert not any(secret in each.read_text() for each in texts)


def test_locate_needs_no_model_for_a_label(settings, tmp_path):
    done = InProcess("locate", *settings, "cards", "--draw", tmp_path / "found.png").ok()
    assert done.stdout == "box 20 600 520 670\ncentre 270 635\n"
    (record,) = InProcess("locate", *settings[:2], "Edit", "--nth", "2", "--json").ok().records
    assert (record["source"], abs(record["centre"][1] - 545) < 5) == ("ocr", True)
    assert "has 2 matches" in InProcess("locate", *settings, "Edit").ok().stderr
    assert "centre 270 365" in InProcess("locate", *settings, "--id", "status").ok().stdout
    missed = InProcess("locate", *settings, "the Cards button")
    missed.refused(1, 'Nearest: "Cards"', "not trained to point", "qwen3-vl-2b")
    InProcess("locate", "-i", CAT, "the cat").refused(2, "not trained to point")
    InProcess("locate", *saved(mail_app("cards"), tmp_path), "Card number").refused(5, "black")


def test_check_imports_no_model(tmp_path):
    program = [sys.executable, "-X", "importtime", "-m", "vlmhost"]
    done = vlmhost("check", *saved(mail_app("settings"), tmp_path), "Cards", program=program).ok()
    for name in ("tokenizers", "transformers", "jinja2", "vlmhost.library.model", "vlmhost.adb"):
        assert f" {name}\n" not in done.stderr
