"""`vlmhost read` with the text layer, and a model that writes letters without end."""

import json
from pathlib import Path

import pytest
from PIL import Image

import vlmhost
from tests.support import pdfs
from tests.support.families import InProcess
from vlmhost.inputs.tiles import Preprocessing
from vlmhost.jobs.read import journal, reader
from vlmhost.jobs.read.squeezing import squeezed
from vlmhost.preprocess import count_tokens
from vlmhost.text_layer.layer import Box, Line, TextLayer, Word

RULE = "Each plot may keep up to 4 hens, and no cockerel."


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(journal, "_folder", lambda: tmp_path / ".reading")


@pytest.fixture
def read(doctags_model):
    return lambda *arguments: InProcess("read", "--local", "-m", doctags_model, "-n5", *arguments)


def pdf(name, text=RULE, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(pdfs.written(pdfs.text(text, 100, 200, 6, **options), size=(400, 400)))
    return name


def test_a_cut_page_is_whole_and_json_says_what_it_rests_on(read):
    assert read(pdf("a.pdf")).ok().stdout == f"{RULE}\n"
    page = json.loads(read("a.pdf", "--json").ok().stdout)["pages"]["1"]
    assert (page["sources"], page["flags"], page["mended"]) == (["pdf"], [], ["cut"])


def test_the_model_is_shown_the_page_upright(doctags_model, monkeypatch):
    shown, tiling = [], reader.Reader._tiling
    monkeypatch.setattr(
        reader.Reader, "_tiling", lambda *both: shown.append(both[1]) or tiling(*both)
    )
    read = vlmhost.read_document(
        pdf("a.pdf", matrix="0 1 -1 0"), model=doctags_model, local=True, max_tokens=5
    )
    assert (read.markdown, read.pages[0].turn) == (RULE, 270)
    left, top, right, bottom = shown[0].convert("L").point(lambda level: level < 128).getbbox()
    assert right - left > 10 * (bottom - top)


def test_a_model_without_doctags_leaves_the_layout_to_the_layer(read, model):
    done = read(pdf("a.pdf"), "-m", model).ok()
    assert done.stdout == f"{RULE}\n"
    assert "text layer alone" in done.stderr


def test_a_folder_goes_to_a_folder_and_a_bad_file_costs_only_itself(read, model):
    pdf("in/a.pdf", "First."), pdf("in/sub/b.pdf", "Second."), pdf("in/sub/b.PNG", "Third.")
    Path("in/bad.pdf").write_text("%PDF-1.7")
    for _ in range(2):
        done = read("in", "--out=out", "-m", model)
        assert done.status == 1
        assert "bad.pdf" in done.stderr
        written = {p.as_posix(): p.read_text().split()[-1] for p in Path("out").rglob("*.md")}
        assert written == {
            "out/a.md": "First.",
            "out/sub/b.pdf.md": "Second.",
            "out/sub/b.PNG.md": "Third.",
        }


def test_several_files_share_the_model(read):
    read(pdf("a.pdf", "First."), pdf("b.pdf", "Second."), "--out=out", "--format=html").ok()
    assert "<p>Second.</p>" in Path("out/b.html").read_text()
    assert not list(Path(".reading").iterdir())


def test_a_folder_is_refused_before_anything_is_lost(read):
    pdf("a.pdf"), pdf("other/a.pdf"), pdf("b.pdf")
    Path("a.md").write_text("My own notes.")
    read("a.pdf", "b.pdf").refused(2, "--out")
    read("a.pdf", "b.pdf", "--out=.").refused(2, "would overwrite")
    read("a.pdf", "b.pdf", "--out=a.md").refused(2, "folder")
    read("a.pdf", "other/a.pdf", "--out=out").refused(2, "both become")
    read("a.pdf", "missing.pdf", "--out=out").refused(2, "missing.pdf")
    assert Path("a.md").read_text() == "My own notes."


@pytest.mark.parametrize(
    ("size", "source", "tiles"),
    [
        ((1700, 2200), "pdf", 13),  # US Letter
        ((2200, 1700), "pdf", 13),
        ((1700, 2200), "ocr", 17),
        ((1654, 2339), "pdf", 13),  # A4
        ((1700, 2800), "pdf", 13),  # US Legal would lose too much
        ((2000, 2200), "pdf", 17),
        ((100, 2000), "pdf", 5),
    ],
)
def test_a_born_digital_page_is_narrowed_to_save_tiles(size, source, tiles):
    settings = Preprocessing(512, 2048, Image.Resampling.BILINEAR, 1, (), ())
    layer = TextLayer(size, (Line((Word("Hens", Box(0, 0, 9, 9)),), source),))
    page = squeezed(Image.new("L", size), layer, settings)
    assert count_tokens(page.size, settings, split=True) == 64 * tiles
