"""These tests need only `pip install .[serve] pytest`, on Windows."""

import shutil
from pathlib import Path

import pytest

from tests.support.running import ROOT
from tests.support.windows import vlmhost


@pytest.fixture(scope="session")
def built():
    return Path(vlmhost("build").ok().stdout.splitlines()[-1])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current one. No single code page has all of its letters."""
    folder = tmp_path / "Zoë 写真"
    folder.mkdir()
    shutil.copy(ROOT / "tests/stored/model-v1.gguf", folder / "m.gguf")
    shutil.copy(ROOT / "tests/stored/dot.png", folder / "a.png")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("LOCALAPPDATA", str(folder))
    return folder


@pytest.fixture
def runner(built, folder):
    """A copy, by which this test's runners are told from any others."""
    return Path(shutil.copy(built, folder))


@pytest.fixture
def options(runner):
    """That model answers "cccc" to "Hi", and four letters to anything."""
    return ["--local", "--backend=cpu", "--threads=1", "-m", "m.gguf", "--runner", runner, "-n4"]
