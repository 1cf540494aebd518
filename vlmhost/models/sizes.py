"""How much storage and memory a model takes, also before it has been downloaded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from vlmhost.base import defaults
from vlmhost.base.formatting import format_size
from vlmhost.modelfile.features import delta_layers
from vlmhost.modelfile.info import ModelInfo
from vlmhost.models.catalogue import ALIASES
from vlmhost.models.sources import SYNTHETIC

_WORKING_MEMORY = 100 << 20  # activations, cached image embeddings and the program itself
_SEQUENCE_MEMORY = 16 << 20  # its logits, its sampler, and the unfilled ends of its cache's pages
_BYTES_PER_WEIGHT = {"f16": 2.02, "q8": 1.06}  # with the scales and the tokenizer
_SNAPSHOTS = 6  # of the recurrent state; kMaxSnapshots in the runner
_CONV_HISTORY = 3  # tokens
_FLOAT = 4  # bytes


@dataclass(frozen=True)
class Footprint:
    """A runner's memory use, in bytes, once its context is full."""

    weights: int
    kv_cache_per_token: int
    context: int
    recurrent_state: int = 0  # with its snapshots
    # Only where pictures have a free size. Fixed tiles are within the working memory.
    tower_activations: int = 0
    image_cache_per_token: int = 0
    image_row: int = 0  # a sequence keeps its pictures' rows, also once the cache has dropped them

    @property
    def kv_cache(self) -> int:
        return self.kv_cache_per_token * self.context

    @property
    def total(self) -> int:
        return self._fixed + self._per_token * self.context

    def further_sequence(self, tokens: int) -> int:
        """What another sequence of that length adds to the total."""
        per_token = self.kv_cache_per_token + max(self.image_row, self.image_cache_per_token)
        return self.recurrent_state + per_token * tokens + _SEQUENCE_MEMORY

    def largest_context(self, memory: int) -> int:
        """The longest context that fits in `memory` bytes, or 0."""
        return max(memory - self._fixed, 0) // max(self._per_token, 1)

    @property
    def _fixed(self) -> int:
        return self.weights + self.recurrent_state + self.tower_activations + _WORKING_MEMORY

    @property
    def _per_token(self) -> int:
        return self.kv_cache_per_token + self.image_cache_per_token


def footprint(
    info: ModelInfo, file_size: int, context: int | None = None, precision: str = "low"
) -> Footprint:
    """With pictures of --image-tokens, and so without --split."""
    context = context or min(defaults.CONTEXT, info.max_context)
    image_tokens = info.preprocessing.token_budget(split=False) if info.vision else None
    return _footprint(info.metadata, file_size, context, precision, image_tokens or 0)


def alias_footprint(alias: str, weights: str) -> Footprint:
    """At the default context and precision."""
    shape = ALIASES[alias].metadata
    context = min(defaults.CONTEXT, shape["decoder.max_context"])
    return _footprint(shape, file_size(alias, weights), context, "low", defaults.IMAGE_TOKENS)


def _footprint(
    shape: Mapping[str, Any], weights: int, context: int, precision: str, image_tokens: int
) -> Footprint:
    recurrent = delta_layers(shape)
    kv_width = shape["decoder.kv_heads"] * shape["decoder.head_size"]
    kv_values = (shape["decoder.layers"] - recurrent) * 2 * kv_width
    need = Footprint(weights, kv_values * (4 if precision == "high" else 2), context)
    need = replace(need, image_row=shape["decoder.width"] * _FLOAT)
    if recurrent:
        keys, values = _delta_widths(shape)
        layer = shape["decoder.delta_key_size"] * values + _CONV_HISTORY * (2 * keys + values)
        need = replace(need, recurrent_state=(1 + _SNAPSHOTS) * recurrent * layer * _FLOAT)
    if "vision.position_grid" in shape:
        patches = image_tokens * shape["vision.shuffle"] ** 2
        # A patch's pixels, its residual, QKV, KV cache and their like, and its part of the MLP.
        per_patch = 12 * shape["vision.width"] + shape["vision.mlp_width"]
        sets = 1 + len(shape.get("vision.deepstack_layers", ()))
        need = replace(
            need,
            tower_activations=patches * per_patch * _FLOAT,
            image_cache_per_token=sets * shape["decoder.width"] * _FLOAT,
        )
    return need


def expected_file_size(info: ModelInfo) -> int | None:
    """Of a model that is not converted yet. None unless it has an alias."""
    alias = info.name.removeprefix(SYNTHETIC)
    return file_size(alias, info.weights) if alias in ALIASES else None


def file_size(alias: str, weights: str) -> int:
    """About how large the model file is. q4 saves half a byte a weight on most of the decoder."""
    known = ALIASES[alias]
    shape = known.metadata
    head: int = shape["decoder.width"] * shape["decoder.vocabulary"]
    draft = 0 if weights == "f16" or known.has_output_bias else head * 9 // 16
    if weights != "q4":
        return int(known.parameters * _BYTES_PER_WEIGHT[weights]) + draft
    output = 0 if known.config.get("tie_word_embeddings") else head * 11 // 24 + draft
    return file_size(alias, "q8") - int(_q4_rows(shape) * shape["decoder.width"] // 2 + output)


def _q4_rows(shape: Mapping[str, Any]) -> int:
    """How many weights of the decoder's layers get 4 bits, in rows of the decoder's width."""
    layers, recurrent = shape["decoder.layers"], delta_layers(shape)
    queries = shape["decoder.heads"] * shape["decoder.head_size"]
    # With grouped-query attention, the QKV projection keeps 8 bits.
    attention = queries * (4 if shape["decoder.kv_heads"] == shape["decoder.heads"] else 1)
    attention += queries * shape.get("decoder.attention_gate", 0)
    mlp = shape["decoder.mlp_width"] * (3 if shape["decoder.activation"] == "swiglu" else 2)
    rows: int = (layers - recurrent) * attention + layers * mlp
    if recurrent:
        keys, values = _delta_widths(shape)
        rows += recurrent * (2 * keys + 3 * values)
    return rows


def _delta_widths(shape: Mapping[str, Any]) -> tuple[int, int]:
    """Of a gated delta layer's keys and of its values."""
    return (
        shape["decoder.delta_key_heads"] * shape["decoder.delta_key_size"],
        shape["decoder.delta_value_heads"] * shape["decoder.delta_value_size"],
    )


def smaller_model(
    room: int, too_large: int, size_of: Callable[[str, str], int] = file_size
) -> str | None:
    """The options that choose the largest fallback whose `size_of` is within `room` bytes."""
    fitting = [
        (size, name, weights)
        for name, alias in ALIASES.items()
        for weights in defaults.WEIGHT_TYPES
        if alias.is_fallback
        and (size := size_of(name, weights)) <= room
        and size < 0.9 * too_large  # an estimate must not suggest the very model that failed
    ]
    if not fitting:
        return None
    size, name, weights = max(fitting)
    return f"--model {name} --weights {weights} ({format_size(size)})"
