"""From the detector's output to rectangles."""

import math

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from vlmhost.text_layer.marks import LOWEST, marks_in
from vlmhost.text_layer.ocr.blobs import Blobs
from vlmhost.text_layer.ocr.detector import joined, regions_in
from vlmhost.text_layer.ocr.region import Region


@pytest.mark.parametrize("seed", range(12))
def test_connected_parts_are_those_of_scipy(seed):
    chance = np.random.default_rng(seed)
    mask = chance.random(chance.integers(20, 60, 2)) < chance.uniform(0.2, 0.6)
    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    boxes = {(x.start, y.start, x.stop, y.stop) for y, x in ndimage.find_objects(labels)}

    blobs = Blobs.of(mask)
    lows = blobs.least(blobs.start), blobs.least(blobs.row)
    assert set(zip(*lows, blobs.most(blobs.stop), blobs.most(blobs.row) + 1, strict=True)) == boxes

    marks = {mark[:4] for mark in marks_in(Image.fromarray(mask).convert("L"))}
    assert {box for box in boxes if box[3] - box[1] >= LOWEST} <= marks <= boxes


@pytest.mark.parametrize("degrees", [0, 3, -20, 40, 90, 100])
def test_a_core_gives_its_place_and_angle(degrees):
    core, image = Region(150, 140, 200, 10, math.radians(degrees)), Image.new("F", (300, 300))
    ImageDraw.Draw(image).polygon([core.point(*at) for at in ((0, 0), (1, 0), (1, 1), (0, 1))], 0.9)
    (region,) = regions_in(np.asarray(image))
    assert (region.x, region.y) == pytest.approx((150, 140), abs=1)
    assert region.angle == pytest.approx(core.angle, abs=0.01)
    assert region.length - region.height == pytest.approx(190, abs=2)
    assert 2 * core.height < region.height < 3 * core.height
    assert not regions_in(np.asarray(image) / 3)


def test_only_pieces_that_overlap_are_joined():
    apart = [Region(400, 50, 100, 40, 0), Region(100, 80, 200, 40, 0)]
    pieces = [Region(100, 50, 200, 40, 0), Region(230, 50, 100, 40, 0)]
    assert joined([*pieces, *apart]) == [Region(140, 50, 280, 40, 0), *apart]
