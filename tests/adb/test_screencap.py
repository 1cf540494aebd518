"""Raw frames, and when a PNG is taken in their place."""

import io
import json
import struct

import numpy as np
import pytest
from PIL import Image

from tests.support.android.system import raw_frame
from tests.support.running import CAT
from vlmhost.adb.raw_frame import as_bmp

COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255), (0, 0, 0), (255, 255, 0)]
PIXELS = {
    1: lambda r, g, b: bytes([r, g, b, 255]),
    2: lambda r, g, b: bytes([r, g, b, 0]),
    3: lambda r, g, b: bytes([r, g, b]),
    4: lambda r, g, b: struct.pack("<H", r >> 3 << 11 | g >> 2 << 5 | b >> 3),
    5: lambda r, g, b: bytes([b, g, r, 255]),
}


def decoded(frame):
    return np.asarray(Image.open(io.BytesIO(as_bmp(frame))))


@pytest.mark.parametrize("space", [[], [0], [1]], ids=["android 8", "unknown", "srgb"])
@pytest.mark.parametrize("format", PIXELS)
def test_each_pixel_format(format, space):
    header = struct.pack(f"<{3 + len(space)}I", 3, 2, format, *space)
    frame = header + b"".join(PIXELS[format](*each) for each in COLOURS)
    assert np.array_equal(decoded(frame), np.reshape(COLOURS, (2, 3, 3)))


def test_display_p3_becomes_srgb():
    red_in_p3, grey = (234, 51, 35), (128, 128, 128)
    frame = struct.pack("<4I", 2, 1, 3, 2) + bytes([*red_in_p3, *grey])
    assert np.abs(decoded(frame).astype(int) - [[(255, 0, 0), grey]]).max() <= 2


def test_what_is_no_whole_frame():
    frame = raw_frame(Image.new("RGB", (4, 4)))
    half_floats = struct.pack("<4I", 1, 1, 0x16, 1) + bytes(8)
    for data in (b"", frame[:9], frame[:-1], frame + b"!", b"Mali: hello\n" + frame, half_floats):
        assert as_bmp(data) is None


def show(phone, image, before_raw=""):
    (phone.tmp / "raw").write_bytes(raw_frame(image))
    image.save(phone.tmp / "png", "PNG")
    script = f'echo "[$*]" >>calls; test "$1" = -p && exec cat png; {before_raw} cat raw'
    phone.install("screencap", f"cd /data/local/tmp; {script}")
    return lambda: (phone.tmp / "calls").read_text().split()


def test_a_raw_frame_is_the_same_picture_and_is_saved_small(rig, phone, tiny, ask, tmp_path):
    screen = Image.new("RGB", (300, 400), "white")
    screen.paste(Image.open(CAT).resize((60, 40)))
    screen.save(tmp_path / "screen.png")
    calls = show(phone, screen)
    lines = f"/screen What?\n/save {tmp_path / 'chat.json'}\n"
    done = rig.vlmhost("chat", *tiny, "--json", stdin=lines)
    assert done.ids == ask("-i", tmp_path / "screen.png", "--json", "What?").ids
    assert calls() == ["[]"]
    assert len(json.dumps(json.loads((tmp_path / "chat.json").read_text()))) < 50_000


def test_a_driver_that_prints_gets_pngs_from_then_on(rig, phone, tiny):
    calls = show(phone, Image.open(CAT), "echo 'Mali: hello';")
    rig.vlmhost("chat", *tiny, stdin="/screen What?\n/screen And now?\n").ok()
    assert calls() == ["[]", "[-p]", "[-p]"]


def test_so_does_a_slow_link(rig, phone, tiny):
    screen = Image.new("RGB", (1080, 2400), "white")
    screen.paste(Image.open(CAT).resize((60, 40)))
    calls = show(phone, screen)
    with phone.slow_link(2_000_000) as serial:
        lines = "/screen What?\n/screen And now?\n"
        rig.vlmhost("chat", *tiny, "--local", "-s", serial, stdin=lines).ok()
    assert calls() == ["[]", "[-p]", "[-p]"]
