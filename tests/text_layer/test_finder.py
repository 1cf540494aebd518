"""When OCR runs, and what is kept of its text."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.lib.utils import ImageReader

from tests.support.lettering import RECEIPT, Warnings, printed, saved, texts
from tests.support.pdfs import made
from tests.support.running import CAT, vlmhost
from vlmhost.base.progress import Reporter
from vlmhost.inputs.pictures import Picture
from vlmhost.text_layer import doubts, store
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.layer import TextLayer

pytestmark = pytest.mark.ocr


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VLMHOST_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def receipt(tmp_path):
    return Picture.from_path(saved(printed().rotate(90, expand=True), tmp_path / "receipt.png"))


def find(picture):
    return LayerFinder(Reporter(), threads=1).find(picture)


def test_a_photo_needs_nothing_of_ocr():
    script = (
        "import sys; sys.modules.update(numpy=None, onnxruntime=None, huggingface_hub=None)\n"
        "from vlmhost.text_layer.finder import LayerFinder, Picture, Reporter\n"
        f"print(LayerFinder(Reporter()).find(Picture.from_path({str(CAT)!r})))"
    )
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert said.strip() == str(TextLayer(Picture.from_path(CAT).dimensions()))


def test_a_file_is_read_once_and_its_text_can_be_removed(receipt, monkeypatch, tmp_path):
    layer = find(receipt)
    assert (texts(layer), layer.turn) == (RECEIPT, 270)
    assert os.name == "nt" or store.folder().stat().st_mode & 0o777 == 0o700
    monkeypatch.setenv("VLMHOST_OCR_MODELS", str(tmp_path))
    assert "Would remove 1 file" in vlmhost("clean", "--text-layers", "--dry-run").ok().stderr
    assert find(receipt) == layer
    assert "Removed 1 file" in vlmhost("clean", "--text-layers").ok().stderr
    assert find(receipt).doubts == (doubts.NO_OCR,)
    assert store.sizes() == []


def test_what_is_no_file_here_stays_in_memory(receipt):
    finder, upload = LayerFinder(Reporter(), threads=1), Picture("the picture", receipt.data)
    assert finder.find(upload) is finder.find(upload)
    assert store.sizes() == []


@pytest.mark.parametrize(("encrypt", "stored"), [(None, 1), (StandardEncryption("", "owner"), 0)])
def test_the_text_of_an_encrypted_pdf_is_not_stored(tmp_path, encrypt, stored):
    data = made(lambda page: page.drawImage(ImageReader(printed()), 50, 500), encrypt=encrypt)
    (tmp_path / "scan.pdf").write_bytes(data)
    assert texts(find(Picture.from_path(tmp_path / "scan.pdf"))) == RECEIPT
    assert len(store.sizes()) == stored


@pytest.mark.parametrize("content", [b"", b"[1]", b"null", b"\xff", b"[1,2,3,4,5,6]"])
def test_a_damaged_entry_is_read_again(receipt, content):
    layer = find(receipt)
    (entry,) = store.folder().iterdir()
    entry.write_bytes(content)
    assert store.Store().load(entry.name.partition("-")[2]) is None
    assert find(receipt) == layer


def test_a_cache_that_cannot_be_written_costs_only_time(receipt, tmp_path):
    (tmp_path / "cache").touch()
    assert texts(find(receipt)) == RECEIPT


def test_the_least_recently_used_make_room(monkeypatch):
    layer = TextLayer((1, 1))
    for age, key in enumerate("abc"):
        store.Store().save(key, layer, on_disk=True)
        os.utime(next(store.folder().glob(f"*-{key}")), (0, 1000 - age))
    monkeypatch.setattr(store, "DISK_BYTES", sum(store.sizes()))
    store.Store().load("c")
    store.Store().save("d", layer, on_disk=True)
    assert [key for key in "abcd" if store.Store().load(key)] == ["a", "c", "d"]


def test_threads_share_a_finder():
    finder = LayerFinder(warnings := Warnings(), threads=2)
    lines = [f"Receipt {number}" for number in range(41, 47)]
    with ThreadPoolExecutor(4) as pool:
        layers = pool.map(finder.find, [Picture.from_image(printed([line])) for line in lines])
    assert ([text for layer in layers for text in texts(layer)], warnings.said) == (lines, [])
