"""What the manual shows is run, and what it lists is what the program has."""

import csv
import re
import shlex
import shutil
import sys

import pytest

from tests.support.running import CAT, COFFEE, ROOT, VLMHOST, vlmhost
from vlmhost.jobs.chat.chat import COMMANDS

DOCS = ROOT / "docs"


def code_in(text, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


RECIPES = {
    section.partition("\n")[0]: code_in(section, "sh")
    for section in (DOCS / "recipes.md").read_text().split("\n## ")[1:]
}


def prints(pattern):
    return lambda output, _: re.fullmatch(pattern, output)


def is_sorted(_, folder):
    return sorted(path.name for path in folder.glob("sorted/*/*")) == ["cat.png", "coffee.png"]


def is_captioned(_, folder):
    rows = csv.DictReader((folder / "captions.csv").read_text("utf-8-sig").splitlines())
    page = (folder / "captions.html").read_text()
    return [len(row["text"]) == 40 and row["text"] in page for row in rows] == [True, True]


def is_booked(_, folder):
    header, row = csv.reader((folder / "expenses.csv").read_text("utf-8-sig").splitlines())
    is_linked = 'href="receipts/cat.png"' in (folder / "review.html").read_text()
    return is_linked and (header[0], row[:4]) == ("file", ["receipts/cat.png", "", "", ""])


OUTCOMES = {
    "Check the screen in a UI test": prints(r"yes\nPASS.*\n|no\nFAIL.*\n"),
    "Wait for the screen in a UI test": prints(r"\S+\t(yes\t\S+\n|no\t\S+\nFAIL.*\n)"),
    "Act only on a clear answer": prints(r"(cat|dog|neither|unsure)\n"),
    "Get fields out of a picture": prints(r"(true|false)\n"),
    "Turn receipts into a spreadsheet": is_booked,
    "Describe the newest photo on the phone": prints(r"[a-z]{40}\n"),
    "Sort a folder by what is in it": is_sorted,
    "Caption a folder into a spreadsheet and a web page": is_captioned,
    "Caption the phone's camera roll": prints(r"device:/sdcard/DCIM/Camera/IMG 1.png: [a-z]{40}\n"),
    "Ask follow-up questions from a script": prints(r"([a-z]{40}\n){2}"),
    "Ask in a loop, and load the model once": prints(r"([a-z]{40}\n){2}"),
    "Keep the model loaded between questions": prints(r"[a-z]{40}\n"),
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    for photo in (CAT, COFFEE):
        shutil.copy(photo, "photos")
    (tmp_path / "receipts").mkdir()
    shutil.copy(CAT, "receipts")
    return tmp_path


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe(title, rig, phone, model, folder, keepers):
    camera = phone.root / "sdcard/DCIM/Camera"
    camera.mkdir(parents=True)
    shutil.copy(CAT, camera / "IMG 1.png")
    phone.install("screencap", "cat /sdcard/DCIM/Camera/*")
    with_tiny_model = folder / "vlmhost"
    with_tiny_model.write_text(f'#!/bin/sh\nexec {shlex.join(VLMHOST)} "$@" -m {model}\n')
    with_tiny_model.chmod(0o755)
    script = f"PATH=$PWD:$PATH\n{RECIPES[title]}"
    done = rig.vlmhost("-euo", "pipefail", "-c", script, program=["bash"]).ok()
    assert OUTCOMES[title](done.stdout, folder), done.stdout


def test_the_python_example(rig, model, folder):
    example = code_in((DOCS / "python.md").read_text(), "python")
    done = rig.vlmhost("-c", example.replace("smolvlm2-256m", str(model)), program=[sys.executable])
    assert re.fullmatch(
        r"[a-z]{40}(green|blue|brown) \{.*\}\n\[.*\]\n.* (True|False)\n", done.ok().stdout
    )
    assert done.stderr == ""


def test_the_openai_example(rig, model, folder):
    example = code_in((DOCS / "serve.md").read_text().partition("\n## ")[0], "python")
    with rig.start("serve", "-m", model) as server:
        try:
            server.stdout.readline()
            done = rig.vlmhost("-c", example, program=[sys.executable])
        finally:
            server.kill()
    assert re.fullmatch(r"[a-z]{40}\n", done.ok().stdout)


def test_the_command_reference_is_what_help_says():
    page = (DOCS / "commands.md").read_text()
    current = vlmhost(ROOT / "scripts/command-reference", "--print", program=[sys.executable])
    assert page == current.ok().stdout, "Run scripts/command-reference."
    _, *paragraphs = re.split(r"\n\n(?:\w[\w ]*:\n)?|\n(?=  -)", vlmhost("batch", "--help").stdout)
    assert len(paragraphs) > 40
    for paragraph in paragraphs:
        assert "".join(paragraph.split()) in "".join(page.split())


def test_every_chat_command_is_in_the_manual():
    assert set(re.findall(r"`(/[a-z]+)", (DOCS / "chat.md").read_text())) == set(COMMANDS)
