"""The vision tower of Qwen3-VL and Qwen3.5, with its connectors and its picture settings."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from vlmhost.families import siglip
from vlmhost.families.checkpoint import Checkpoint
from vlmhost.families.qwen3_vl import POINTING, TILING
from vlmhost.families.recipe import (
    Constant,
    Copy,
    Linear,
    Quantisation,
    Step,
    layer_norm,
    rotary_frequencies,
)
from vlmhost.inputs.tiles import Preprocessing
from vlmhost.modelfile.info import Metadata

_ROOT = "model.visual"
_LAYER = siglip.LayerNames(
    attention_norm="norm1",
    qkv=("attn.qkv",),
    attention_out="attn.proj",
    mlp_norm="norm2",
    mlp=("mlp.linear_fc1", "mlp.linear_fc2"),
)
_NORM_EPSILON = 1e-6  # fixed in the reference's code
_SQUARE_TILE = 16  # tokens a side, for the base protocol, whose tiles have one size
_MAX_PATCHES = 1 << 16  # of one picture, in the runner

# What the reference's image processor assumes where its file is silent.
_PROCESSOR_DEFAULTS: dict[str, Any] = {
    "size": {"shortest_edge": 56 * 56, "longest_edge": 28 * 28 * 1280},  # areas, in fact
    "patch_size": 14,
    "temporal_patch_size": 2,
    "merge_size": 2,
    "resample": 3,
    "rescale_factor": 1 / 255,
    "image_mean": [0.48145466, 0.4578275, 0.40821073],
    "image_std": [0.26862954, 0.26130258, 0.27577711],
    "do_resize": True,
    "do_rescale": True,
    "do_normalize": True,
}


def metadata(checkpoint: Checkpoint) -> Metadata:
    config, text = checkpoint.config.vision_config, checkpoint.config.text_config
    checkpoint.require("vision hidden_act", config.hidden_act, "gelu_pytorch_tanh")
    checkpoint.require("vision rope_type", config.rope_parameters["rope_type"], "axial")
    checkpoint.require("in_channels", config.in_channels, 3)
    checkpoint.require("out_hidden_size", config.out_hidden_size, text.hidden_size)
    grid = math.isqrt(config.num_position_embeddings)
    checkpoint.require("num_position_embeddings", config.num_position_embeddings, grid**2)
    deepstack = _deepstack_layers(config)
    if deepstack != sorted(set(deepstack) & set(range(config.depth))):
        raise checkpoint.refusal("its deepstack_visual_indexes are not vision layers, in order")

    preprocessing, head_size = _preprocessing(checkpoint), config.hidden_size // config.num_heads
    return {
        "vision.layers": config.depth,
        "vision.width": config.hidden_size,
        "vision.heads": config.num_heads,
        "vision.kv_heads": config.num_heads,
        "vision.head_size": head_size,
        "vision.mlp_width": config.intermediate_size,
        "vision.norm": "layer",
        "vision.norm_epsilon": _NORM_EPSILON,
        "vision.activation": "gelu_tanh",
        "vision.tile": preprocessing.tile,
        "vision.patch": config.patch_size,
        "vision.shuffle": config.spatial_merge_size,
        "vision.frames": config.temporal_patch_size,
        "vision.position_grid": grid,
        # The first half of the pairs turns by the patch's row, and the second by its column.
        "vision.rotary_axes": [1] * (head_size // 4) + [2] * (head_size // 4),
        **({"vision.deepstack_layers": deepstack} if deepstack else {}),
        "vision.image_token": checkpoint.config.image_token_id,
        "vision.image_run": "{{ image }}",  # the chat template writes the markers around it
        "vision.preprocessing": preprocessing.to_json(),
        "vision.pointing": POINTING,
    }


def _preprocessing(checkpoint: Checkpoint) -> Preprocessing:
    config = checkpoint.config.vision_config
    nested = checkpoint.json("processor_config.json").get("image_processor")
    stated = nested or checkpoint.json("preprocessor_config.json")
    images = _PROCESSOR_DEFAULTS | {key: stated[key] for key in stated if stated[key] is not None}
    checkpoint.require("do_resize", images["do_resize"], True)
    for option, in_config in (
        ("patch_size", config.patch_size),
        ("temporal_patch_size", config.temporal_patch_size),
        ("merge_size", config.spatial_merge_size),
    ):
        checkpoint.require(f"image processor's {option}", images[option], in_config)

    least = images.get("min_pixels") or images["size"]["shortest_edge"]
    most = images.get("max_pixels") or images["size"]["longest_edge"]
    mean, std = (images["image_mean"], images["image_std"]) if images["do_normalize"] else (0, 1)
    return Preprocessing(
        tile=_SQUARE_TILE * config.patch_size * config.spatial_merge_size,
        longest_edge=0,
        resample=images["resample"],
        rescale=images["rescale_factor"] if images["do_rescale"] else 1,
        mean=tuple(np.broadcast_to(mean, 3).tolist()),
        std=tuple(np.broadcast_to(std, 3).tolist()),
        scheme=TILING,
        area_limits=(least, min(most, _MAX_PATCHES * config.patch_size**2)),
    )


def steps(config: Any) -> Iterator[Step]:
    width, merged = config.hidden_size, config.hidden_size * config.spatial_merge_size**2
    embedding = {f"{_ROOT}.patch_embed.proj": width}
    patch = (3, config.temporal_patch_size, config.patch_size, config.patch_size)
    one_axis = rotary_frequencies(
        config.rope_parameters["rope_theta"], width // config.num_heads // 2
    )

    def connector(name: str, source: str) -> Iterator[Step]:
        for part, module, rows in (
            ("connector_in", "linear_fc1", merged),
            ("connector", "linear_fc2", config.out_hidden_size),
        ):
            sources = {f"{source}.{module}": rows}
            yield Linear(f"{name}.{part}", sources, (merged,), Quantisation.PER_GROUP, bias=True)

    yield Linear("vision.patch_embedding", embedding, patch, Quantisation.NONE, bias=True)
    yield Copy(
        "vision.positions", f"{_ROOT}.pos_embed.weight", (config.num_position_embeddings, width)
    )
    yield Constant("vision.rotary_frequencies", np.tile(one_axis, 2))
    yield from siglip.layers(config, f"{_ROOT}.blocks", _LAYER)
    yield from layer_norm("vision.output_norm", f"{_ROOT}.merger.norm", width)
    yield from connector("vision", f"{_ROOT}.merger")
    for i in range(len(_deepstack_layers(config))):
        name, source = f"vision.deepstack.{i}", f"{_ROOT}.deepstack_merger_list.{i}"
        yield from layer_norm(f"{name}.norm", f"{source}.norm", merged)
        yield from connector(name, source)


def _deepstack_layers(config: Any) -> list[int]:
    """Qwen3.5's config may have the key too, but its tower does not read it."""
    return list(config.deepstack_visual_indexes) if "qwen3_vl" in config.model_type else []
