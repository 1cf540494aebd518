"""Qwen3.5: Qwen3-VL's tower, and a decoder of gated delta layers among gated attention layers."""

import dataclasses
from functools import partial
from typing import Any

from vlmhost.families import qwen3
from vlmhost.families.alias import Config, decoder_config
from vlmhost.families.family import Family
from vlmhost.families.qwen3_vl import vision_alias
from vlmhost.modelfile.tool_calls import Arguments

END_OF_TURN = "<|im_end|>"  # it ends an answer, though the published configs do not say so
DELTA, ATTENTION = "linear_attention", "full_attention"  # a config's layer_types


def _xml_arguments(schema: dict[str, Any], rule: str) -> Arguments:
    from vlmhost.families.qwen3_5.call_xml import XmlArguments  # it brings llguidance

    return XmlArguments(schema, rule)


_CALLS = dataclasses.replace(
    qwen3.CALLS,
    before_name="\n<function=",
    after_name=">\n",
    after_arguments="</function>\n",
    sample_arguments="<parameter=a>\n1\n</parameter>\n",
    arguments=_xml_arguments,
)


_LAYERS = [DELTA, DELTA, DELTA, ATTENTION] * 6
_DELTA_HEADS, _DELTA_HEAD_SIZE = 16, 128
_METADATA = {
    "decoder.attention_gate": 1,
    "decoder.delta_key_heads": _DELTA_HEADS,
    "decoder.delta_value_heads": _DELTA_HEADS,
    "decoder.delta_key_size": _DELTA_HEAD_SIZE,
    "decoder.delta_value_size": _DELTA_HEAD_SIZE,
    **{f"decoder.{i}.kind": "gated_delta" for i, kind in enumerate(_LAYERS) if kind == DELTA},
}


def _decoder(width: int, mlp: int) -> Config:
    return decoder_config("qwen3_5_text", len(_LAYERS), width, 8, 2, mlp) | {
        "head_dim": 256,
        "vocab_size": 248320,
        "layer_types": _LAYERS,
        "linear_num_key_heads": _DELTA_HEADS,
        "linear_num_value_heads": _DELTA_HEADS,
        "linear_key_head_dim": _DELTA_HEAD_SIZE,
        "linear_value_head_dim": _DELTA_HEAD_SIZE,
    }


_alias = partial(vision_alias, model_type="qwen3_5", decoder_metadata=_METADATA)

_ALIASES = {
    "qwen3.5-0.8b": _alias(
        "Qwen/Qwen3.5-0.8B",
        852_985_920,
        decoder=_decoder(1024, 3584),
        tower_layers=12,
        tower_width=768,
    ),
    "qwen3.5-2b": _alias(
        "Qwen/Qwen3.5-2B",
        2_213_241_664,
        decoder=_decoder(2048, 6144),
        tower_layers=24,
        tower_width=1024,
    ),
}

FAMILY = Family(__name__, model_types=("qwen3_5",), aliases=_ALIASES, rank=30, calls=_CALLS)
