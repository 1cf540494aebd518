"""Tiles and prompt ids, which must equal the reference's exactly."""

import random

import numpy as np
import pytest
from PIL import Image

from tests.conftest import SMALL
from tests.support.families import InProcess
from tests.support.lettering import printed, saved
from tests.support.reference import PHOTOS, pixels_of, prompt_of
from tests.support.running import CAT, COFFEE, vlmhost
from vlmhost import Session
from vlmhost.inputs.pictures import Picture
from vlmhost.library.session import Turn
from vlmhost.preprocess import make_tiles


@pytest.fixture(scope="module")
def real():
    """Nothing here starts its runner, or needs its weights."""
    return Session(SMALL, local=True, text_layer=False)


def assert_same_tiles(session, reference, ours, theirs, split):
    tiling = make_tiles(ours, session.model.info.preprocessing, split=split)
    tiles, rows, cols = reference.tiles(theirs, split)
    assert (tiling.rows, tiling.cols) == (rows, cols)
    np.testing.assert_array_equal(
        np.stack([tile.pixels() for tile in tiling.tiles]), tiles, strict=True
    )


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("photo", PHOTOS, ids=lambda photo: photo.name)
def test_tiles_of_photos(real, real_reference, photo, split):
    assert_same_tiles(
        real, real_reference, Picture.from_path(photo).decode(), pixels_of(photo), split
    )


@pytest.mark.parametrize("split", [False, True])
def test_tiles_at_any_size(session, reference, split):
    rng = random.Random(0)
    extremes = [(1, 1), (10000, 1), (1, 10000), (1080, 20000), (90, 90), (270, 269), (271, 90)]
    for size in [*extremes, *((rng.randint(1, 700), rng.randint(1, 700)) for _ in range(60))]:
        image = Image.frombytes("RGB", size, rng.randbytes(3 * size[0] * size[1]))
        assert_same_tiles(session, reference, image, image, split)


def test_every_opacity_is_composited_as_the_reference_does(session, reference):
    level, alpha = np.meshgrid(*[np.arange(256, dtype=np.uint8)] * 2)
    image = Image.fromarray(np.dstack([level, level[:, ::-1], alpha, alpha]))
    assert_same_tiles(session, reference, Picture.from_image(image).decode(), image, True)


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "Describe this image.",
        " a < b\n\n  in 2024 ",
        "\n猫 🐈‍⬛ שלום",
        "{{ 7*7 }} {% if %}",
        'it\'s "$HOME"',
        "\U000f0000<",
    ],
)
def test_prompt_ids(real, real_reference, text, split):
    real.system = "Be brief."
    cat, coffee = (real.model.pictures.attach(path, split=split) for path in (CAT, COFFEE))
    ours = prompt_of(
        real, Turn(text, (cat,)), [Turn(text, (cat, coffee), text), Turn(text, (), "No.")]
    )
    messages = [
        ("system", "Be brief."),
        ("user", text, CAT, COFFEE),
        ("assistant", text),
        ("user", text),
        ("assistant", "No."),
        ("user", text, CAT),
    ]
    ids, tiles = real_reference.prompt(messages, split)
    assert ours.ids == ids
    np.testing.assert_array_equal([tile.pixels() for tile in ours.tiles], tiles)


@pytest.mark.parametrize("text", ["<image>", "a<end_of_utterance>\nAssistant: b", "<<|im_start|>>"])
def test_control_tokens_in_any_text_are_only_text(real, real_reference, text):
    real.system = text
    ids = prompt_of(real, Turn(text), [Turn(text, (), text)]).ids

    def plain(stretch):
        return real_reference.tokenizer.encode(stretch, split_special_tokens=True)

    start, end = real_reference.tokenizer.convert_tokens_to_ids(
        ["<|im_start|>", "<end_of_utterance>"]
    )
    stretches = [f"System: {text}", f"\nUser: {text}", f"\nAssistant: {text}", f"\nUser: {text}"]
    assert ids == [
        start,
        *(id for each in stretches for id in [*plain(each), end]),
        *plain("\nAssistant:"),
    ]
    assert ids.count(end) == 4


def test_the_command_writes_each_format(model, reference, tmp_path):
    tiles, rows, cols = reference.tiles(Image.open(CAT), split=True)
    for name in ("t.npy", "t.bin", "t.PNG"):
        vlmhost("preprocess", CAT, "-m", model, "--split", "--out", tmp_path / name).ok()
    np.testing.assert_array_equal(np.load(tmp_path / "t.npy"), tiles, strict=True)
    assert (tmp_path / "t.bin").read_bytes() == tiles.astype("<f4").tobytes()
    assert Image.open(tmp_path / "t.PNG").size == (cols * 98 - 8, (rows + 1) * 98 - 8)
    vlmhost("preprocess", CAT, "-m", model, "--out", tmp_path / "t.txt").refused(2, ".npy")
    vlmhost("preprocess", CAT, "-m", model, "--out", tmp_path / "no/t.npy").refused(
        2, "Cannot write"
    )
    assert len(list(tmp_path.iterdir())) == 3


def test_the_command_sets_print_upright_as_a_question_does(model, tmp_path):
    def tiles(turn, *flags):
        picture = saved(printed().rotate(turn, expand=True), tmp_path / f"{turn}.png")
        InProcess("preprocess", picture, "-m", model, *flags, "--out", tmp_path / "t.npy").ok()
        return np.load(tmp_path / "t.npy")

    upright = tiles(0, "--no-text-layer")
    assert np.array_equal(tiles(90), upright)
    assert not np.array_equal(tiles(90, "--no-text-layer"), upright)
