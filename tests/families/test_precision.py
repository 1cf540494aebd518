"""The default precision, on a tower with outliers of the size that is reported for Qwen's."""

import numpy as np
import pytest
from PIL import Image
from safetensors.torch import load_file, save_file

from tests.families.makers import qwen
from tests.support.families import converted
from tests.support.running import CAT
from vlmhost import Session
from vlmhost.base.progress import Reporter
from vlmhost.families.presets import precision_of
from vlmhost.models import store

OUTLIER = 2506  # the peak of Qwen3.5-0.8B's vision residual


@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("qwen3-vl", "normal"),
        ("qwen3.5", "normal"),
        ("moondream", "normal"),
        ("smolvlm2", "normal"),  # a tower of another shape than the one that was measured
        ("tinyllama", "low"),
    ],
)
def test_only_a_measured_tower_gets_the_coarsest_arithmetic(name, precision):
    assert precision_of(store.find(str(converted(name)), None, Reporter()).info) == precision


def test_outliers_in_qwens_tower_do_less_harm_at_the_default(tmp_path, convert):
    """In each block one neuron of the MLP fires far above the others."""
    folder = qwen.make_qwen3_5(tmp_path / "planted", tower={"intermediate_size": 512})
    tensors = load_file(file := folder / "model.safetensors")
    for block in range(4):
        mlp = f"model.visual.blocks.{block}.mlp"
        tensors[f"{mlp}.linear_fc1.bias"][0] = OUTLIER
        tensors[f"{mlp}.linear_fc2.weight"][:, 0] = 0
    save_file(tensors, file)
    model, picture = convert(folder, "q8"), Image.open(CAT).convert("RGB").resize((256, 160))

    def rows(**options):
        with Session(model, local=True, backend="cpu", threads=1, **options) as session:
            (tile,) = session.model.pictures.attach(picture, text_layer=False).tiling.tiles
            return session.start().image_rows(tile, 96)

    exact = rows(precision="high")
    default, low = (
        np.linalg.norm(each - exact) / np.linalg.norm(exact)
        for each in (rows(), rows(precision="low"))
    )
    assert default < low / 2
