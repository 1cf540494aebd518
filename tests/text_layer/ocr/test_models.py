"""Where the OCR models come from, and what happens without them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import yaml

from tests.support.lettering import RECEIPT, Warnings, printed, texts
from vlmhost.inputs.pictures import Picture
from vlmhost.jobs.doctor import ocr as doctor
from vlmhost.jobs.doctor.check import guarded
from vlmhost.text_layer import doubts
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.ocr import files

pytestmark = pytest.mark.ocr

FLAT = Path(os.environ[files.VARIABLE])


@pytest.fixture(scope="module")
def as_on_the_hub(tmp_path_factory):
    """There, the characters are listed in inference.yml, and not in the network's file."""
    folder = tmp_path_factory.mktemp("ocr")
    for name, kind in ((files.DETECTOR, "det"), (files.RECOGNISER, "rec")):
        network = onnx.load(FLAT / f"PP-OCRv6_{kind}_small.onnx")
        characters = [each for entry in network.metadata_props for each in entry.value.split("\n")]
        del network.metadata_props[:]
        (folder / name).mkdir()
        onnx.save(network, folder / name / "inference.onnx")
        settings = {"PostProcess": {"character_dict": characters}}
        text = yaml.dump(settings, allow_unicode=True, encoding="utf-8")
        (folder / name / "inference.yml").write_bytes(text)
    return folder


@pytest.fixture
def offering(hub, as_on_the_hub, monkeypatch):
    monkeypatch.delenv(files.VARIABLE)
    hub.repositories = {f"PaddlePaddle/{each.name}": each for each in as_on_the_hub.iterdir()}
    return hub


def read():
    """The layer of two pictures, and the warnings."""
    finder = LayerFinder(warnings := Warnings(), threads=1)
    finder.find(Picture.from_image(printed(["Another one"])))
    return finder.find(Picture.from_image(printed())), warnings.said


def assert_goes_without(*phrases):
    layer, (warning,) = read()
    assert (layer.lines, layer.doubts) == ((), (doubts.NO_OCR,))
    assert "\n" not in warning
    assert [phrase for phrase in phrases if phrase not in warning] == []


def diagnosis():
    (check,) = guarded("ocr", doctor.readiness, "warn")
    return check


def test_they_are_downloaded_on_first_need_and_once(offering):
    assert "downloaded when" in diagnosis().detail
    assert not offering.asked
    offering.cuts = [1_000_000]
    layer, warnings = read()
    assert (texts(layer), warnings, offering.starts) == (RECEIPT, [], [0, 1_000_000, 0])
    offering.asked.clear()
    assert texts(read()[0]) == RECEIPT
    assert (offering.asked, diagnosis().detail) == ([], "PP-OCRv6 small is ready")


def test_a_folder_may_be_laid_out_as_the_hub_is(as_on_the_hub, monkeypatch):
    monkeypatch.setenv(files.VARIABLE, str(as_on_the_hub))
    assert texts(read()[0]) == RECEIPT


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        ({"hangs_up": True}, "cannot be reached"),
        ({"refusal": (403, {})}, "HTTP 403"),
        ({"repositories": {}}, "does not offer"),
    ],
)
def test_a_failed_download_is_one_line_with_the_remedy(offering, fault, phrase):
    vars(offering).update(fault)
    assert_goes_without(phrase, files.VARIABLE)
    assert len(offering.asked) <= 2  # no retries


def test_a_slow_failure_is_not_waited_for_again(offering, monkeypatch):
    monkeypatch.setattr(files, "_SLOW", 0)
    offering.hangs_up = True
    assert_goes_without("cannot be reached")
    offering.hangs_up = False
    assert_goes_without("cannot be reached", "tried again 10 minutes after")
    assert len(offering.asked) == 1
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "20")  # the user has changed something
    assert texts(read()[0]) == RECEIPT


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        (f"{files.DETECTOR}/inference.onnx", None, "lacks the OCR models"),
        (
            f"{files.DETECTOR}/inference.onnx",
            b"version https://git-lfs",
            "inference.onnx is damaged",
        ),
        (f"{files.RECOGNISER}/inference.yml", b"\xff: [", "inference.yml is damaged"),
        (f"{files.RECOGNISER}/inference.yml", b"", "inference.yml is damaged"),
        (
            f"{files.RECOGNISER}/inference.yml",
            b"PostProcess: {character_dict: [a]}",
            "does not fit",
        ),
    ],
)
def test_a_wrong_folder_is_named(
    as_on_the_hub, tmp_path, monkeypatch, capfd, name, content, phrase
):
    folder = shutil.copytree(as_on_the_hub, tmp_path / "models", copy_function=os.link)
    (folder / name).unlink()
    if content is not None:
        (folder / name).write_bytes(content)
    monkeypatch.setenv(files.VARIABLE, str(folder))
    assert_goes_without(phrase, str(folder))
    assert (diagnosis().status, bool(diagnosis().remedy)) == ("warn", True)
    assert capfd.readouterr() == ("", "")


def test_without_onnx_runtime_nothing_is_downloaded(offering, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert_goes_without("ONNX Runtime is not installed", "onnxruntime")
    assert not offering.asked


def test_telemetry_is_off_before_onnx_runtime_loads(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("import os; exit(os.environ['ORT_DISABLE_TELEMETRY'])")
    script = (
        f"import sys; sys.path.insert(0, {str(tmp_path)!r})\n"
        "from vlmhost.text_layer.finder import LayerFinder, Reporter\n"
        "LayerFinder(Reporter()).engine()"
    )
    env = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert (
        subprocess.run([sys.executable, "-c", script], env=env, capture_output=True).stderr.strip()
        == b"1"
    )
