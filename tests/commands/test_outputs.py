"""No command's output destroys a file, and each may replace its own earlier one."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from tests.support.running import CAT, ROOT
from vlmhost.cli import cli
from vlmhost.inputs.marked_pictures import PictureKind
from vlmhost.jobs.read.written import READING

STORED = ROOT / "tests/stored"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(CAT, "a.png")
    shutil.copy(CAT, "b.png")
    shutil.copy(STORED / "model-v1.gguf", "m.gguf")
    shutil.copy(STORED / "bench-v1.json", "old.json")
    Path("hard.png").hardlink_to("a.png")
    Path("ck").mkdir()
    for name in ("ck/model.safetensors", "ck/merges.txt", "notes.txt", "app.py", "weights.bin"):
        Path(name).write_text("twelve bytes")
    Path("llama.gguf").write_bytes(b"GGUF\3\0\0\0general.architecture llama")
    np.save("labels.npy", np.arange(6))


def run(line):
    return CliRunner().invoke(cli, line.split())


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("convert ./ck --out ck/model.safetensors", "is the input"),
        ("convert smolvlm2-256m --adapter ck --out ck/model.safetensors", "is the input"),
        ("convert ./ck --out llama.gguf", "not a model file of vlmhost"),
        ("convert ./ck --out -", "standard output"),
        ("preprocess a.png -m m.gguf --out a.png", "is the input"),
        ("preprocess a.png -m m.gguf --out hard.png", "is the input"),
        ("preprocess a.png -m m.gguf --out b.png", "not a picture that `preprocess` made"),
        ("preprocess a.png -m m.gguf --out labels.npy", "not an array of tiles"),
        ("preprocess a.png -m m.gguf --out weights.bin", "not a file of raw tiles"),
        ("bench --local -m m.gguf -i a.png --out a.png", "is the input"),
        ("bench --local -m m.gguf --out m.gguf", "is the input"),
        ("bench --local --vary model=m.gguf,ck --out m.gguf", "is the input"),
        ("bench --local -m m.gguf --compare old.json --out old.json", "is the input"),
        ("bench --local -m m.gguf --out b.png", "not a saved benchmark"),
        ("bench --local -m m.gguf --out -", "standard output"),
        ("read --local a.png -m m.gguf --out m.gguf", "is the input"),
        ("read --local a.png -m ck --out ck/merges.txt", "is the input"),
        ("read --local a.png -m m.gguf --chat-template notes.txt --out notes.txt", "is the input"),
        ("read --local a.png -m m.gguf --out app.py", "not a document that `read` wrote"),
        ("read --local a.png -m m.gguf --out old.json", "not a document that `read` wrote"),
        ("locate --local -m m.gguf -i a.png cat --draw hard.png", "is the input"),
        ("locate --local -m m.gguf -i a.png cat --draw b.png", "not a picture that `locate` made"),
        ("doctor --report notes.txt", "not a report of `doctor`"),
        ("doctor --report -", "standard output"),
    ],
)
def test_it_is_refused_and_nothing_changes(line, reason):
    before = contents()
    done = run(line)
    assert done.exit_code == 2
    assert reason in done.stderr
    assert contents() == before


@pytest.mark.parametrize("name", ["t.npy", "t.bin", "t.png"])
def test_tiles_replace_earlier_tiles(name):
    assert run(f"preprocess a.png -m m.gguf --split --out {name}").exit_code == 0
    size = Path(name).stat().st_size
    assert run(f"preprocess a.png -m m.gguf --out {name}").exit_code == 0
    assert Path(name).stat().st_size < size


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_a_drawing_is_known_again(format):
    with Path("drawn").open("wb") as file:
        PictureKind("locate").save(Image.open(CAT).convert("RGB"), file, format)
    assert PictureKind("locate").kind.recognises(Path("drawn"))
    assert not PictureKind("preprocess").kind.recognises(Path("drawn"))


def test_a_reading_is_known_again_in_each_format():
    from vlmhost.jobs.read.blocks import TEXT, Block, Span
    from vlmhost.jobs.read.formats.registry import FORMATS
    from vlmhost.jobs.read.formats.style import Style
    from vlmhost.jobs.read.page import Page

    page = Page(1, (9, 9), (Block(TEXT, text=(Span("Größe"),)),))
    for suffix, pieces in FORMATS.values():
        for path in (Path(f"a{suffix}"), Path("tmp.k3Zq81xLp0")):
            path.write_text("".join(pieces([page], Style("a.pdf"))), encoding="utf-8")
            assert READING.recognises(path)


@pytest.mark.skipif(sys.platform == "win32", reason="there is no /dev/stdout")
def test_reading_to_dev_stdout_adds_to_a_log(doctags_model):
    from tests.support.running import vlmhost

    with Path("notes.txt").open("ab") as log:
        arguments = ["a.png", "-m", doctags_model, "--format=doctags", "--out=/dev/stdout", "-n9"]
        vlmhost("read", "--local", *arguments, stdout=log)
    assert Path("notes.txt").read_text().startswith("twelve bytes<doctag>")
