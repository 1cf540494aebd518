"""Which pictures are worth OCR."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

from tests.support.lettering import RECEIPT, printed
from tests.support.running import CAT, COFFEE
from vlmhost.text_layer.lettering import has_print


def on_a_table(size):
    photo = Image.open(COFFEE).convert("RGB").resize((4000, 3000))
    paper = printed(RECEIPT * 3, size, paper="#c8c4b8", ink="#555").convert("RGBA")
    paper = paper.rotate(9, Image.Resampling.BICUBIC, expand=True)
    photo.paste(paper, (900, 500), paper)
    return photo.filter(ImageFilter.BoxBlur(1))


WITH_PRINT = {
    "a receipt": printed,
    "a sideways receipt": lambda: printed().rotate(90, expand=True),
    "a faded receipt": lambda: printed(paper="#eee", ink="#b0b0b0"),
    "a receipt on a table": lambda: on_a_table(50),
    "a receipt from afar": lambda: on_a_table(20),
    "a dark screen": lambda: printed(["OK"], 14, (1920, 1080), "#111", "#ccc", at=(900, 500)),
    "a slide": lambda: printed(["Quarterly results"], 120, (1920, 1080), "navy", "white"),
    "a sign": lambda: printed(["EXIT"], 160, (512, 256), "green", "white"),
    "one small line": lambda: printed(["Total 9.00"], 12, (90, 20), at=(3, 2)),
    "a large sheet": lambda: printed(["Part 4711"], 22, (4700, 6600), at=(3000, 5000)),
}


@pytest.mark.parametrize("name", WITH_PRINT)
def test_print_is_found(name):
    assert has_print(WITH_PRINT[name]())


@pytest.mark.parametrize("path", [CAT, COFFEE])
@pytest.mark.parametrize("zoom", [0.5, 1, 4])
def test_the_example_photos_have_none(path, zoom):
    photo = Image.open(path).convert("RGB")
    assert not has_print(photo.resize((int(photo.width * zoom), int(photo.height * zoom))))


@pytest.mark.parametrize("name", ["camera", "grass", "gravel", "brick", "moon"])
def test_other_photos_have_none(name):
    from skimage import data

    assert not has_print(Image.fromarray(getattr(data, name)()))


@pytest.mark.parametrize("size", [(1, 1), (1, 900), (900, 2), (64, 48), (500, 441), (40_000, 30)])
def test_noise_and_blanks_of_any_shape_have_none(size):
    noise = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)
    assert not has_print(Image.fromarray(noise))
    assert not has_print(Image.new("RGB", size, "white"))
