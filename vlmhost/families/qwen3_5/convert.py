"""Qwen3.5's metadata and tensors."""

import dataclasses
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from vlmhost.families.checkpoint import Checkpoint
from vlmhost.families.llama import convert as llama
from vlmhost.families.qwen3 import convert as qwen3
from vlmhost.families.qwen3_5 import ATTENTION, DELTA, END_OF_TURN
from vlmhost.families.qwen3_vl import tower
from vlmhost.families.qwen3_vl.convert import DECODER_ROOT, mrope_axes
from vlmhost.families.recipe import Copy, Linear, Quantisation, Step
from vlmhost.modelfile.info import Metadata

_CONV_TAPS = 4


def metadata(checkpoint: Checkpoint) -> Metadata:
    config = checkpoint.config.text_config
    for kind in config.layer_types:
        checkpoint.require("layer type", kind, DELTA, ATTENTION)
    checkpoint.require("linear_conv_kernel_dim", config.linear_conv_kernel_dim, _CONV_TAPS)
    checkpoint.require("attention_bias", config.attention_bias, False)
    checkpoint.require("attn_output_gate", getattr(config, "attn_output_gate", True), True)
    if config.linear_num_value_heads % config.linear_num_key_heads:
        raise checkpoint.refusal("its linear_num_key_heads does not divide its value heads")

    decoder = llama.decoder_metadata(checkpoint, config, partial_rotary=True)
    end_of_turn = checkpoint.tokenizer.get_added_vocab().get(END_OF_TURN)
    if end_of_turn is None:
        raise checkpoint.refusal(f"its tokenizer has no {END_OF_TURN}. Use Qwen3.5's own")
    delta_layers = (i for i, kind in enumerate(config.layer_types) if kind == DELTA)
    return {
        **tower.metadata(checkpoint),
        **decoder,
        "decoder.end_tokens": sorted(
            {end_of_turn, *cast(list[int], decoder["decoder.end_tokens"])}
        ),
        "decoder.qk_norm": 1,
        "decoder.attention_gate": 1,
        "decoder.rotary_axes": mrope_axes(checkpoint, config, default_section=(11, 11, 10)),
        "decoder.delta_key_heads": config.linear_num_key_heads,
        "decoder.delta_value_heads": config.linear_num_value_heads,
        "decoder.delta_key_size": config.linear_key_head_dim,
        "decoder.delta_value_size": config.linear_value_head_dim,
        **{f"decoder.{i}.kind": "gated_delta" for i in delta_layers},
    }


def steps(checkpoint: Checkpoint) -> Iterator[Step]:
    config = checkpoint.config
    checkpoint.ignore("mtp.*")  # predicts further tokens, for speculative decoding
    yield from tower.steps(config.vision_config)
    for step in llama.decoder_steps(checkpoint, config.text_config, DECODER_ROOT, _mixer_steps):
        # Its norms multiply by 1 + weight, except for the one inside a gated delta layer.
        if isinstance(step, Copy) and ".linear_attn." not in step.source:
            yield dataclasses.replace(step, transform=lambda weight: 1 + weight)
        else:
            yield step


def _mixer_steps(config: Any, name: str, layer: str) -> Iterator[Step]:
    is_delta = config.layer_types[int(name.rpartition(".")[2])] == DELTA
    return (_delta_steps if is_delta else _attention_steps)(config, name, layer)


def _attention_steps(config: Any, name: str, layer: str) -> Iterator[Step]:
    """For each head, q_proj has the rows of its queries and then those of its output gate."""
    source, rows = f"{layer}.self_attn.q_proj", config.num_attention_heads * config.head_dim
    is_gate = np.arange(2 * rows) // config.head_dim % 2 == 1
    for step in qwen3.attention_steps(config, name, layer):
        if isinstance(step, Linear) and source in step.sources:
            yield dataclasses.replace(step, row_masks={source: ~is_gate})
            yield dataclasses.replace(
                step,
                name=f"{name}.attention_gate",
                sources={source: rows},
                row_masks={source: is_gate},
            )
        else:
            yield step


def _delta_steps(config: Any, name: str, layer: str) -> Iterator[Step]:
    source, width, heads = f"{layer}.linear_attn", config.hidden_size, config.linear_num_value_heads
    values = heads * config.linear_value_head_dim
    channels = 2 * config.linear_num_key_heads * config.linear_key_head_dim + values
    for part, module, rows, inputs in (
        ("delta_qkv", "in_proj_qkv", channels, width),
        ("delta_z", "in_proj_z", values, width),
        ("delta_out", "out_proj", width, values),
    ):
        sources = {f"{source}.{module}": rows}
        yield Linear(f"{name}.{part}", sources, (inputs,), Quantisation.PER_GROUP)

    # The gates are few, and an error in a decay compounds from token to token.
    gates = {f"{source}.in_proj_b": heads, f"{source}.in_proj_a": heads}
    yield Linear(f"{name}.delta_gates", gates, (width,), Quantisation.NONE)
    yield Copy(
        f"{name}.delta_gates.bias",
        f"{source}.dt_bias",
        (2 * heads,),
        stored_shape=(heads,),
        transform=lambda bias: np.pad(bias, (heads, 0)),
    )
    yield Copy(f"{name}.delta_decay", f"{source}.A_log", (heads,), transform=np.exp)
    yield Copy(
        f"{name}.delta_conv",
        f"{source}.conv1d.weight",
        (_CONV_TAPS, channels),
        stored_shape=(channels, 1, _CONV_TAPS),
        transform=np.transpose,
    )
    size = config.linear_value_head_dim
    yield Copy(f"{name}.delta_norm.weight", f"{source}.norm.weight", (size,))
