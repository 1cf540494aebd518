"""A fix to a converter reaches the models that are cached already."""

import shutil
from pathlib import Path

import pytest

from tests.support.families import InProcess, copy_of, seeded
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


def test_an_uncalibrated_q4_is_converted_again(runner, tmp_path, monkeypatch):
    arguments = ["models", "fetch", copy_of("mistral", tmp_path), "--weights", "q4"]
    monkeypatch.setattr("vlmhost.build.plan.Plan.runner", lambda _: Path(runner))
    with monkeypatch.context() as release:
        release.setattr("vlmhost.build.plan.Plan.runner", lambda _: None)
        assert "Calibrating" not in InProcess(*arguments).ok().stderr
    assert "Calibrating" in InProcess(*arguments).ok().stderr
    assert InProcess(*arguments).ok().stderr == ""


def test_an_outdated_file_that_cannot_be_renewed_is_used_only_by_its_path(tmp_path, monkeypatch):
    def disk_full(*_):
        raise OSError(28, "No space left on device")

    folder = copy_of("mistral", tmp_path)
    path = fetch(folder).stdout.strip()
    before = Path(path).read_bytes()
    fix_the_converter(monkeypatch)
    monkeypatch.setattr(converter, "write", disk_full)
    done = InProcess("models", "fetch", folder)
    done.refused(4, "earlier converter", "No space left", f"--model {path}")
    assert stored_context(fetch(path)) != 77
    assert Path(path).read_bytes() == before


@pytest.mark.parametrize("is_downloaded", [True, False])
def test_a_hub_model_is_downloaded_again_only_if_need_be(hub, monkeypatch, is_downloaded):
    hub.repositories["someone/tiny"] = seeded("mistral")
    fetch("someone/tiny")
    fix_the_converter(monkeypatch)
    if is_downloaded:
        hub.hangs_up = True
    else:
        shutil.rmtree(hub.env["HF_HOME"])
    done = fetch("someone/tiny")
    assert stored_context(done) == 77
    assert store.ModelFile(Path(done.stdout.strip())).info.name == "someone/tiny"
