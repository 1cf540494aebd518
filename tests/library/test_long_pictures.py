"""A very long picture in a question."""

import itertools
import random

from tests.support.documents import order_list
from tests.support.families import InProcess
from vlmhost.base.progress import Reporter
from vlmhost.inputs.long_pictures import parts_of
from vlmhost.inputs.pictures import Picture
from vlmhost.models import store
from vlmhost.preprocess import Tiler


def test_parts_cover_the_picture_overlap_and_fit():
    rng = random.Random(0)
    for _ in range(300):
        width, room = rng.randint(100, 3000), rng.randint(1, 150)
        height = rng.randint(max(4 * width, 4096) + 1, 100_000)
        boxes = parts_of((width, height), rng.choice([1, 2]), lambda size: 1, room)
        assert (boxes[0][:2], boxes[-1][2:]) == ((0, 0), (width, height))
        assert min(room, 2) <= len(boxes) <= room
        assert all(upper[3] - lower[1] >= 60 for upper, lower in itertools.pairwise(boxes))


def test_screenshots_pages_and_panoramas_stay_whole():
    for size in ((1080, 2400), (1440, 3200), (4960, 7016), (16000, 3000), (1, 100_000)):
        assert parts_of(size, 1, lambda size: 1, 100) == [(0, 0, *size)]


def test_a_long_picture_is_asked_about_as_its_parts(tiny, runner, tmp_path):
    image, long = order_list(30), tmp_path / "long.png"
    image.save(long)
    parts = []
    for number, box in enumerate(parts_of(image.size, 2, lambda size: 1, 100)):
        image.crop(box).save(tmp_path / f"{number}.png")
        parts += ["-i", tmp_path / f"{number}.png"]
    ask = ("ask", "--local", *tiny, "--json", "--split", "--no-text-layer")
    done = InProcess(*ask, "-i", long)
    assert done.ids == InProcess(*ask, *parts).ids
    assert "cut into 3 overlapping parts" in done.stderr
    batch = InProcess("batch", "--local", *tiny, "--split", "--no-text-layer", long, "--out=-")
    assert batch.ids == done.ids


def test_it_is_cut_less_if_the_context_is_small(model):
    info = store.find_any(str(model), Reporter()).info
    tiler, image = Tiler(info, 40, Reporter()), order_list(60)
    tiling = tiler.tile(Picture.from_image(image), True)
    assert len(tiling.tiles) * 4 == tiler.tokens(image.size, True) <= 34
    assert {part.doubts for part in (tiling, *tiling.parts)} == {("shrunk_picture",)}
