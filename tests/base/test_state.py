"""What earlier releases left in the cache is kept."""

import pytest

from vlmhost.base import state


@pytest.fixture
def former(tmp_path, monkeypatch):
    monkeypatch.setenv("VLMHOST_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("VLMHOST_STATE", str(tmp_path / "state"))
    (path := tmp_path / "cache/ndk/terms-v1").parent.mkdir(parents=True)
    path.write_text("decline")
    return path


def test_it_is_moved_once(former, tmp_path):
    assert state.file("ndk/terms-v1") == tmp_path / "state/ndk/terms-v1"
    assert not former.exists()
    former.write_text("accept")
    assert state.file("ndk/terms-v1").read_text() == "decline"


def test_it_stays_if_it_cannot_be_moved(former, tmp_path):
    (tmp_path / "state").touch()
    assert state.file("ndk/terms-v1") == former
    assert former.read_text() == "decline"
