"""The runner reads, flattens and tiles pictures to the host's very bytes."""

import io
import random
import struct
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.support.families import converted
from tests.support.running import CAT
from tests.support.standalone import as_ppm, probing, write_tables
from vlmhost.adb import raw_frame
from vlmhost.base.progress import Reporter
from vlmhost.inputs import colour
from vlmhost.inputs.pictures import as_picture
from vlmhost.models import store
from vlmhost.preprocess import Tiler, make_tiles


def noise(chance, size, mode="RGB"):
    return Image.frombytes(mode, size, chance.randbytes(size[0] * size[1] * len(mode)))


def check_tiles(probe, info, image, split, context=8192):
    data = as_ppm(image)
    tiling = Tiler(info, context, Reporter()).tile(as_picture(image), split)
    expected = []
    for part in tiling.parts or [tiling]:
        expected += [part.rows, part.cols]
        expected += [value for t in part.tiles for value in (t.image.width, t.tokens, t.rgb())]
    is_equal = probe("tile", split, context, data) == expected  # too long for pytest to compare
    assert is_equal, (image.size, split)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("smolvlm", {}),
        ("smolvlm", {"resample": 2, "longest_edge": 301}),
        ("smolvlm", {"resample": 3, "longest_edge": 90}),
        ("qwen3-vl", {}),
        ("qwen3-vl", {"area_limits": (2000, 30_000)}),
    ],
)
def test_tiles_of_any_size(name, changes, tmp_path):
    info = store.ModelFile(converted(name)).info
    info = info.with_preprocessing(replace(info.preprocessing, **changes))
    chance = random.Random(0)
    sizes = [(1, 1), (1, 2), (3, 1), (1, 5000), (5000, 1), (90, 90), (270, 135), (99, 4100)]
    sizes += [tuple(round(2 ** chance.uniform(0, 9.5)) for _ in "wh") for _ in range(50)]
    with probing(write_tables(info, tmp_path / "model.gguf")) as probe:
        for size in sizes:
            for split in (False, True):
                check_tiles(probe, info, noise(chance, size), split)
        for split, context in ((False, 8192), (True, 8192), (True, 200), (False, 20)):
            check_tiles(probe, info, noise(chance, (101, 4500)), split, context)
        (tile,) = make_tiles(noise(chance, (50, 50)), info.preprocessing).tiles
        assert probe("normalise", as_ppm(tile.image)) == [tile.to_bytes()]


@pytest.mark.parametrize("name", ["synthetic:smolvlm2-500m", "synthetic:qwen3-vl-2b"])
def test_a_photo_at_the_real_models_sizes(name, tmp_path):
    info = store.find(name, None, Reporter()).info
    with probing(write_tables(info, tmp_path / "model.gguf")) as probe:
        check_tiles(probe, info, Image.open(CAT).convert("RGB"), False)
        check_tiles(probe, info, Image.open(CAT).convert("RGB").resize((1080, 2400)), True)


@pytest.fixture(scope="module")
def probe(model):
    with probing(model) as probe:
        yield probe


@pytest.mark.parametrize(
    ("header", "size"),
    [
        (b"P6\n5 3\n255\n", 45),
        (b"P6 # by a scanner\r\n# at 300 dpi\n5\t3 255 ", 45),
        (b"P6\n5 3\n100\n", 45),
        (b"P6\n5 3\n65535\n", 90),
        (b"P5\n5 3\n255\n", 15),
    ],
)
def test_each_form_of_ppm(probe, header, size):
    data = header + b"\n#" + random.Random(1).randbytes(size - 2)
    assert probe("parse", data + b"\n") == [Image.open(io.BytesIO(data)).convert("RGB").tobytes()]


@pytest.mark.parametrize(("space", "end"), [(b"\r\n", b""), (b"\r\n", b"\r\n"), (b"\r", b"")])
@pytest.mark.parametrize("pixels", [b"\xff\0\0\0\0\xff", b"\n\0\0\0\0\xff"])
def test_a_ppm_with_other_line_ends(probe, space, end, pixels):
    assert probe("parse", space.join([b"P6", b"2 1", b"255", pixels + end])) == [pixels]


@pytest.mark.parametrize("space", [b"", struct.pack("<I", 1), struct.pack("<I", 2)])
@pytest.mark.parametrize(("format", "pixel_size"), [(1, 4), (2, 4), (3, 3), (4, 2), (5, 4)])
def test_each_form_of_screencap(probe, format, pixel_size, space):
    frame = (
        struct.pack("<3I", 61, 47, format)
        + space
        + random.Random(2).randbytes(61 * 47 * pixel_size)
    )
    ours = np.frombuffer(probe("parse", frame)[0], np.uint8).astype(int)
    hosts = np.asarray(Image.open(io.BytesIO(raw_frame.as_bmp(frame)))).ravel()
    is_display_p3 = space[:1] == b"\2"  # whose matrix numpy sums in an order of its own
    assert np.abs(ours - hosts).max() <= is_display_p3
    assert np.mean(ours != hosts) < 0.001


def test_transparent_pictures_get_the_hosts_background(probe):
    chance, corners = random.Random(3), set()
    for number in range(40):
        size = (1500, 40) if number == 0 else (chance.randint(20, 90), chance.randint(20, 90))
        image = noise(chance, size, "RGBA") if number % 8 == 1 else Image.new("RGBA", size)
        for _ in range(chance.randint(0, 3)):
            x, y = chance.randrange(2, size[0]), chance.randrange(2, size[1])
            fill = (
                *[chance.choice([0, 60, 140, 230, 255])] * 3,
                chance.choice([20, 128, 255, 255]),
            )
            ImageDraw.Draw(image).ellipse((x, y, x + chance.randint(3, 40), y + 15), fill)
        (ours,) = probe("flatten", *size, image.tobytes())
        assert ours == colour.to_srgb(image).tobytes(), number
        corners.add(ours[0])
    assert corners >= {0, 128, 255}
