"""A fix to a converter reaches the models that are cached already."""

import shutil
from pathlib import Path

import pytest

from tests.support.families import InProcess, copy_of
from vlmhost import convert
from vlmhost.base.progress import Reporter
from vlmhost.convert import converter
from vlmhost.families.llama import convert as llama
from vlmhost.models import store


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VLMHOST_CACHE", str(tmp_path / "cache"))


def fetch(model):
    return InProcess("models", "fetch", model).ok()


def fix_the_converter(monkeypatch):
    before = llama.metadata
    monkeypatch.setattr(llama, "metadata", lambda c: {**before(c), "decoder.max_context": 77})
    monkeypatch.setattr(convert, "REVISION", convert.REVISION + 1)


def stored_context(done):
    return store.ModelFile(Path(done.stdout.strip())).info.max_context


def test_an_outdated_file_is_converted_again_once(tmp_path, monkeypatch):
    folder = copy_of("mistral", tmp_path)
    first = fetch(folder)
    assert stored_context(first) != 77
    fix_the_converter(monkeypatch)
    assert store.find(str(folder), None, Reporter()).info.max_context == 77
    second = fetch(folder)
    assert (second.stdout, stored_context(second)) == (first.stdout, 77)
    assert "Converting" in second.stderr
    assert fetch(folder).stderr == ""


def test_a_file_from_before_revisions_is_current_until_the_first_fix(tmp_path, monkeypatch):
    folder, describe = copy_of("mistral", tmp_path), converter.describe

    def without_revision(*arguments):
        return {k: v for k, v in describe(*arguments).items() if k != convert.REVISION_KEY}

    with monkeypatch.context() as release:
        release.setattr(converter, "describe", without_revision)
        fetch(folder)
    monkeypatch.setattr(convert, "REVISION", 1)
    assert fetch(folder).stderr == ""
    fix_the_converter(monkeypatch)
    assert stored_context(fetch(folder)) == 77


def test_an_outdated_file_is_kept_if_converting_again_fails(tmp_path, monkeypatch):
    def disk_full(*_):
        raise OSError(28, "No space left on device")

    folder = copy_of("mistral", tmp_path)
    before = stored_context(fetch(folder))
    fix_the_converter(monkeypatch)
    monkeypatch.setattr(converter, "write", disk_full)
    done = fetch(folder)
    assert stored_context(done) == before
    assert "No space left" in done.stderr


@pytest.mark.parametrize("is_downloaded", [True, False])
def test_a_hub_model_is_renewed_only_from_its_download(tmp_path, monkeypatch, is_downloaded):
    from huggingface_hub import constants

    repository = tmp_path / "hub/models--someone--tiny"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text(commit := "0" * 40)
    snapshot = shutil.move(
        copy_of("mistral", repository / "snapshots"), repository / "snapshots" / commit
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    fetch("someone/tiny")
    fix_the_converter(monkeypatch)
    if not is_downloaded:
        Path(snapshot, "model.safetensors").unlink()
    done = fetch("someone/tiny")
    assert (stored_context(done) == 77) == is_downloaded
    assert ("earlier converter" in done.stderr) != is_downloaded
    assert store.ModelFile(Path(done.stdout.strip())).info.name == "someone/tiny"
