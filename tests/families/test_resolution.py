"""--image-tokens, and how tiles travel."""

import dataclasses

import numpy as np
import pytest
from PIL import Image

from tests.support.families import InProcess
from tests.support.running import CAT
from vlmhost import InputError, Session, protocol
from vlmhost.inputs.tiles import Tile
from vlmhost.preprocess import count_tokens


@pytest.mark.parametrize(
    ("image_tokens", "split", "tiles"),
    [(4, False, 1), (19, False, 1), (20, False, 5), (28, False, 7), (5, True, 5), (999, False, 7)],
)
def test_fixed_tiles_get_the_finest_grid_that_fits(model, image_tokens, split, tiles):
    """A tile of the tiny model is 4 tokens, and the cat's grids are 2 x 2 and 2 x 3."""
    loaded = Session(model, local=True, image_tokens=image_tokens).model
    tiling = loaded.pictures.attach(CAT, split=split).tiling
    assert (len(tiling.tiles), tiling.tokens) == (tiles, 4 * tiles)
    assert count_tokens(Image.open(CAT).size, loaded.info.preprocessing, split=split) == 4 * tiles


def test_a_smaller_grid_is_one_that_transformers_makes(model, checkpoint):
    options = ["-m", model, "--against", checkpoint, "-i", CAT, "--image-tokens", 20, "-n2"]
    assert "5 tiles, largest difference 0" in InProcess("verify", "--local", *options).ok().stdout


def test_less_than_a_fixed_tile_is_refused(model, tmp_path):
    with pytest.raises(InputError, match="needs 4 tokens for any picture"):
        Session(model, local=True, image_tokens=3)
    out = ["--out", tmp_path / "t.png"]
    InProcess("preprocess", CAT, "-m", model, "--image-tokens", 0, *out).refused(2, "from 1 to")


def test_frames_travel_as_bytes_after_the_table_that_normalises_them(session):
    settings = session.model.info.preprocessing
    first, second = (Image.open(CAT).convert("RGB").resize((6, 4)).rotate(a) for a in (0, 180))
    tile = Tile(first, settings, later_frames=(second,))
    levels = b"".join(table.tobytes() for table in settings.levels)
    line, _, data = protocol.pixels("k", levels, tile.rgb(), (6, 4)).partition(b"\n")
    assert line == f"pixels k {3072 + 144} 6 4 2".encode()

    table = np.frombuffer(data[:3072], "<f4").reshape(3, 256)
    frames = np.frombuffer(data[3072:], np.uint8).reshape(2, 4, 6, 3)
    np.testing.assert_array_equal(table[range(3), frames].transpose(0, 3, 1, 2), tile.pixels())
    assert tile.key != dataclasses.replace(tile, later_frames=(first,)).key
