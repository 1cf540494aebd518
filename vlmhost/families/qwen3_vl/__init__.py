"""Qwen3-VL: a tower for pictures of any size, DeepStack, and a Qwen3 decoder with M-RoPE."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from vlmhost.families.alias import Alias, Config
from vlmhost.families.family import Family
from vlmhost.families.qwen3 import qwen3_config

TILING, POINTING = "dynamic", "qwen_box_1000"

_POSITION_GRID, _SHUFFLE = 48, 2


def vision_alias(
    hub_id: str,
    parameters: int,
    model_type: str,
    decoder: Config,
    decoder_metadata: Mapping[str, Any],
    *,
    tower_layers: int,
    tower_width: int,
    deepstack_layers: Sequence[int] = (),
) -> Alias:
    """For a model that has this family's tower."""
    tower: Config = {
        "depth": tower_layers,
        "hidden_size": tower_width,
        "num_heads": tower_width // 64,
        "intermediate_size": 4 * tower_width,
        "num_position_embeddings": _POSITION_GRID**2,
        "spatial_merge_size": _SHUFFLE,
        "out_hidden_size": decoder["hidden_size"],
    }
    text = decoder | {"model_type": f"{model_type}_text", "max_position_embeddings": 262144}
    config = {
        "model_type": model_type,
        "vision_config": tower,
        "text_config": text,
        "tie_word_embeddings": True,
    }
    metadata = {
        "vision.position_grid": _POSITION_GRID,
        "vision.shuffle": _SHUFFLE,
        "vision.width": tower_width,
        "vision.mlp_width": tower["intermediate_size"],
        **decoder_metadata,
    }
    if deepstack_layers:
        layers = list(deepstack_layers)
        tower["deepstack_visual_indexes"] = metadata["vision.deepstack_layers"] = layers
    return Alias(
        hub_id,
        parameters,
        config,
        good_for=("captions", "reading", "pointing", "video"),
        extra_metadata=metadata,
    )


_alias = partial(
    vision_alias,
    model_type="qwen3_vl",
    decoder_metadata={},
    tower_layers=24,
    tower_width=1024,
    deepstack_layers=(5, 11, 17),
)

_ALIASES = {
    "qwen3-vl-2b": _alias(
        "Qwen/Qwen3-VL-2B-Instruct", 2_127_532_032, decoder=qwen3_config(28, 2048, 16, 6144)
    ),
    "qwen3-vl-4b": _alias(
        "Qwen/Qwen3-VL-4B-Instruct", 4_437_815_808, decoder=qwen3_config(36, 2560, 32, 9728)
    ),
}

FAMILY = Family(
    __name__, model_types=("qwen3_vl",), aliases=_ALIASES, rank=40, tiling=TILING, pointing=POINTING
)
