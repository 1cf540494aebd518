"""Pictures from a real adbd device. It has no display, so a script stands in for screencap."""

import shutil

import pytest
from PIL import Image

from tests.support.running import CAT, COFFEE
from vlmhost.adb.pictures import active_display

INNER, COVER = "4619827677550801152", "4619827677550801153"  # a Pixel Fold's displays
WARNING = (
    "[Warning] Multiple displays were found, but no display id was specified! Defaulting to the "
    "first display found, however this default is not guaranteed to be consistent across captures."
)


def viewports(*displays):
    """The line of `dumpsys display`, from each one's type, activity, logical and unique id."""
    listed = (
        f"DisplayViewport{{type={kind}, valid=true, {active}displayId={logical}, "
        f"uniqueId='{unique}', physicalPort=0, orientation=0, "
        "logicalFrame=Rect(0, 0 - 2076, 2152), deviceWidth=2076, deviceHeight=2152}"
        for kind, active, logical, unique in displays
    )
    return f"  mViewports=[{', '.join(listed)}]"


ON, OFF = "isActive=true, ", "isActive=false, "
FOLDED = viewports(("INTERNAL", OFF, 3, f"local:{INNER}"), ("INTERNAL", ON, 0, f"local:{COVER}"))


@pytest.fixture
def phone(phone):
    phone.install("screencap", 'test "$*" = -p && cat /data/local/tmp/shown.png')
    shutil.copy(CAT, phone.tmp / "shown.png")
    return phone


def test_the_screen_is_asked_about_there_or_here(rig, phone, tiny, ask):
    expected = ask("-i", CAT, "--json").ids
    assert rig.vlmhost("ask", *tiny, "--screen", "--json").ids == expected
    here = rig.vlmhost("ask", *tiny, "--screen", "--json", "--local")
    assert (here.ids, here.records[0]["device"]) == (expected, "local")
    phone.install("screencap", f"echo '{WARNING}'; cat /data/local/tmp/shown.png")
    assert rig.vlmhost("chat", *tiny, "--screen", "--json", "--once").ids == expected


@pytest.mark.parametrize(
    "first_display",
    [f"echo '{WARNING}' >&2; cat other.png", "cat black.png", "echo 'Capturing failed.' >&2"],
    ids=["warns", "black", "fails"],
)
def test_a_folded_phone_shows_its_cover_display(rig, phone, tiny, ask, first_display):
    shutil.copy(COFFEE, phone.tmp / "other.png")
    Image.new("RGBA", (2076, 2152), "black").save(phone.tmp / "black.png")
    phone.install("dumpsys", f'test "$*" = display && echo "{FOLDED}"')
    phone.install(
        "screencap",
        f'cd /data/local/tmp; test "$*" = "-d {COVER}" && exec cat shown.png; {first_display}',
    )
    assert rig.vlmhost("ask", *tiny, "--screen", "--json").ids == ask("-i", CAT, "--json").ids


def test_an_ordinary_phone_is_not_asked_for_its_displays(rig, phone, tiny):
    phone.install("dumpsys", "touch /data/local/tmp/asked")
    rig.vlmhost("ask", *tiny, "--screen").ok()
    assert "asked" not in phone.files()


def test_which_display_is_active():
    mirror = ("VIRTUAL", ON, 2, "virtual:com.android.shell,2000,scrcpy,0")
    monitor = ("EXTERNAL", ON, 4, "local:21691504607621632")
    assert active_display(FOLDED) == COVER
    assert (
        active_display(viewports(mirror, monitor, ("INTERNAL", ON, 0, f"local:{INNER}"))) == INNER
    )
    assert active_display(viewports(("INTERNAL", "", 0, "local:0"))) == "0"  # Android 10
    assert active_display(viewports(mirror)) is None
    assert active_display("Can't find service: display") is None


def test_each_screen_command_looks_again(rig, phone, tiny, chat):
    shutil.copy(COFFEE, phone.tmp / "next.png")
    phone.install("screencap", "cd /data/local/tmp; cat shown.png; cp next.png shown.png")
    done = rig.vlmhost("chat", *tiny, "--json", stdin="/screen\nWhat?\n/screen And now?\n")
    assert done.ids == chat("--json", stdin=f"/img {CAT}\nWhat?\n/img {COFFEE}\nAnd now?\n").ids


def test_a_screen_that_cannot_be_seen(rig, phone, tiny):
    Image.new("RGB", (9, 16)).save(phone.tmp / "shown.png")
    assert "all black" in rig.vlmhost("ask", *tiny, "--screen", "-q").ok().stderr
    phone.install("screencap", "echo 'Capturing failed.' >&2; exit 1")
    rig.vlmhost("ask", *tiny, "--screen").refused(3, "Capturing failed", "Unlock it")
    done = rig.vlmhost("chat", *tiny, stdin="/screen\nIs the form there?\n")
    done.refused(3, "Capturing failed")  # and the question is not asked without its picture


def test_no_device_has_no_screen(rig, tiny):
    for source in ("--screen", "--image=device:/sdcard/x.jpg"):
        rig.vlmhost("ask", *tiny, source).refused(3, "no phone is attached")


def test_a_file_on_the_device(rig, phone, tiny, ask):
    name = "it's $(a) `cat`; 猫.png"
    shutil.copy(CAT, phone.tmp / name)
    picture = f"device:/data/local/tmp/{name}"
    expected = ask("-i", CAT, "--json", "What?").ids
    assert rig.vlmhost("ask", *tiny, "--json", "-i", picture, "What?").ids == expected
    assert rig.vlmhost("chat", *tiny, "--json", stdin=f"/img {picture}\nWhat?").ids == expected

    with (phone.tmp / "film.mp4").open("wb") as sparse:
        sparse.truncate(5 << 30)
    for path, phrase in [
        ("/data/local/tmp/film.mp4", "512 MB"),
        ("/data/local/tmp", "no such file"),
        ("/system/bin/screencap", "not a picture"),
        ("x.jpg", "whole path"),
    ]:
        rig.vlmhost("ask", *tiny, "-i", f"device:{path}").refused(2, path, phone.serial, phrase)
