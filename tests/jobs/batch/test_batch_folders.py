"""Folders as people have them: with links, cycles, locked parts and Apple's previews."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from tests.support.running import CAT
from vlmhost import InputError
from vlmhost.base.progress import Reporter
from vlmhost.jobs.batch.sources import Sources

PHOTOS = ["set/a.jpg", "set/trip/b.jpg", "drive/2020/c.jpg", "drive/d.jpg", "set/.store/e.jpg"]
LINKS = {
    "set/again": "trip",  # sorts before the folder itself
    "set/drive": "../drive",
    "set/2020": "../drive/2020",
    "set/album": ".store",
    "set/trip/top": "..",
    "set/trip/here": ".",
    "set/up": "..",
    "drive/back": "../set",
}
FOUND = ["set/2020/c.jpg", "set/a.jpg", "set/album/e.jpg", "set/drive/d.jpg", "set/trip/b.jpg"]


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(names, links=None, root=Path()):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CAT, root / name)
    for name, target in (links or {}).items():
        (root / name).symlink_to(target)


def find(argument):
    reporter, warnings = Reporter(), []
    reporter.warn = warnings.append
    return sorted(Sources(None, reporter).find(argument)), warnings


@pytest.mark.parametrize("argument", ["set", "set/**", "set/**/*", "set/**/*.jpg", "set/*"])
def test_each_linked_folder_is_followed_once(argument):
    make([*PHOTOS, "unrelated/f.jpg"], LINKS)
    found, warnings = find(argument)
    assert found == FOUND
    assert "Leaving out set/up, a link to a folder above it." in warnings


def test_each_linked_folder_on_a_phone_is_followed_once(rig, phone, tiny):
    make([*PHOTOS, "unrelated/f.jpg"], LINKS, phone.root / "data/local/tmp")
    done = rig.vlmhost("batch", "--local", *tiny, "device:/data/local/tmp/set").ok()
    assert [each["image"] for each in done.records] == [
        f"device:/data/local/tmp/{name}" for name in FOUND
    ]
    assert "Leaving out /data/local/tmp/set/up" in done.stderr


def test_a_link_to_a_drive_that_is_not_there_is_named():
    make(["set/a.jpg"], {"set/usb": "../unplugged"})
    assert find("set") == (["set/a.jpg"], ["Leaving out set/usb, a link whose target is missing."])


@pytest.mark.parametrize("argument", ["set", "set/**/*.jpg"])
def test_a_folder_that_cannot_be_listed_is_named_and_the_rest_go_on(argument, monkeypatch):
    make(["set/a.jpg", "set/lost+found/b.jpg", "set/z/c.jpg"])
    scandir = os.scandir

    def as_a_user(path):  # root may list anything
        if Path(path).name == "lost+found":
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", as_a_user)
    assert find(argument) == (
        ["set/a.jpg", "set/z/c.jpg"],
        ["Leaving out set/lost+found, which cannot be listed: Permission denied."],
    )
    with pytest.raises(InputError, match="Cannot list set/lost"):
        find("set/lost+found")


def test_the_previews_of_a_photo_library_are_left_out(monkeypatch):
    library = "set/Photos Library.photoslibrary"
    photos = [f"{library}/originals/0/a.heic", "set/resources/logo.png"]
    previews = [
        f"{library}/resources/derivatives/0/a_1_105_c.jpeg",
        f"{library}/resources/renders/0/a_1_201_a.jpeg",
        f"{library}/Thumbnails/2015/b.jpg",
        "set/copy/resources/derivatives/masters/0/a_4_5005_c.jpeg",
    ]
    make(photos + previews)
    assert find("set")[0] == find("set/**/*.*")[0] == photos
    assert find(f"{library}/resources/derivatives")[0] == previews[:1]
    monkeypatch.chdir(library)
    assert find(".")[0] == ["originals/0/a.heic"]
