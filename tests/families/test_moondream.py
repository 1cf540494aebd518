"""moondream2's crops and its prompt."""

import numpy as np
import pytest
from PIL import Image
from safetensors.torch import load_file, save_file

from tests.families.test_families import compare
from tests.support.families import InProcess, converted, copy_of, seeded
from tests.support.reference import prompt_of
from tests.support.running import CAT, COFFEE
from vlmhost import Session
from vlmhost.families.checkpoint import Checkpoint
from vlmhost.families.moondream.reference import MoondreamReference
from vlmhost.library.session import Turn


@pytest.mark.parametrize(
    ("size", "crops"),
    [
        ((511, 200), (0, 0)),
        ((512, 200), (1, 2)),
        ((200, 512), (2, 1)),
        ((900, 800), (2, 2)),
        ((3, 5000), (2, 1)),
    ],
)
def test_moondream_crops(size, crops, tmp_path):
    Image.open(COFFEE).resize(size).save(picture := tmp_path / "picture.png")
    with Session(converted("moondream"), local=True) as session:
        assert session.model.pictures.attach(picture).tiling.tiles[0].crops == crops
    figures = compare("moondream", "f16", "--precision", "high", "-n2", "-i", picture)
    assert figures["image rows"]["error"] < 1e-5

    for out in ("t.npy", "t.png"):
        InProcess("preprocess", picture, "-m", converted("moondream"), "--out", tmp_path / out).ok()
    rows, cols = crops
    assert np.load(tmp_path / "t.npy").shape == (1 + rows * cols, 3, 70, 70)
    assert Image.open(tmp_path / "t.png").size == (max(cols, 1) * 78 - 8, (rows + 1) * 78 - 8)


def test_moondream_crops_at_its_real_size():
    """The ties between grids depend on the tile, and phones' 4:3 and cameras' 3:2 fall on them."""
    source = Session("synthetic:moondream2", local=True, text_layer=False)
    reference = MoondreamReference(Checkpoint(seeded("moondream"), "moondream"))
    reference._configs[0].image_size = 378
    expected = {
        (512, 512): (0, 0),
        (600, 600): (2, 2),
        (600, 400): (0, 0),
        (900, 600): (2, 2),
        (480, 640): (0, 0),
        (3024, 4032): (2, 2),
        (1920, 1080): (1, 2),
        (1080, 2400): (2, 1),
    }
    for size, crops in expected.items():
        image = Image.open(COFFEE).convert("RGB").resize(size)
        (tile,) = source.model.pictures.attach(image).tiling.tiles
        assert tile.crops == crops
        np.testing.assert_allclose(
            tile.pixels(), reference.preprocess(image, False).tiles[0], atol=2e-7
        )


def test_tall_and_wide_pictures_of_one_colour_are_different_tiles():
    with Session(converted("moondream"), local=True) as session:
        tall, wide = (
            session.model.pictures.attach(Image.new("RGB", size)) for size in ((9, 600), (600, 9))
        )
    assert tall.tiling.tiles[0].key != wide.tiling.tiles[0].key


def test_moondream_is_prompted_as_it_was_trained():
    session = Session(converted("moondream"), local=True)
    tokenizer = Checkpoint(seeded("moondream"), "moondream").tokenizer
    image = [session.model.info.vision.image_token] * 25
    ids = prompt_of(
        session, Turn("<image>?"), [Turn("What?", (session.model.pictures.attach(CAT),), "A cat.")]
    ).ids
    text = "\n\nQuestion: What?\n\nAnswer: A cat.\n\nQuestion: <image>?\n\nAnswer:"
    assert ids == [tokenizer.bos_token_id, *image, *tokenizer.encode(text)]
    assert "logits" in compare("moondream", "f16", "-n1", "--system", "Be brief.")


def test_a_moondream_from_before_crops_is_refused_by_name(tmp_path):
    file = copy_of("moondream", tmp_path) / "model.safetensors"
    tensors, name = load_file(file), "vision_encoder.projection.mlp.fc1.weight"
    save_file(tensors | {name: tensors[name][:, :144].contiguous()}, file)
    InProcess("convert", file.parent, "--out", tmp_path / "m.gguf").refused(4, "2024-08-26")
