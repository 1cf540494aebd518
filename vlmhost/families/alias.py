"""A published model that has a short name, and what is known of it before any download."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

Config = dict[str, Any]
Use = Literal["captions", "reading", "pointing", "video", "text"]


@dataclass(frozen=True)
class Alias:
    hub_id: str
    parameters: int
    config: Config  # its config.json, cut down to what decides its size and its speed
    _: KW_ONLY
    good_for: tuple[Use, ...] = ("text",)  # what its makers trained it for
    download_bytes_per_weight: int = 2
    licence: str = "Apache-2.0"
    gated: bool = False
    revision: str | None = None
    chat_template: str = ""  # for a checkpoint that has none
    real_weights_run: bool = False  # whether the tests compare its published weights' answers
    is_fallback: bool = False  # it may be suggested when another model does not fit a device

    # For estimates of size: the keys of its model file by which it differs from a Llama decoder.
    extra_metadata: Mapping[str, Any] = field(default_factory=dict)
    has_output_bias: bool = False

    @property
    def has_vision(self) -> bool:
        return "text" not in self.good_for

    @property
    def metadata(self) -> dict[str, Any]:
        """What its model file will say, as far as sizes depend on it, without transformers."""
        text = self.config.get("text_config", self.config)
        width, heads = text["hidden_size"], text["num_attention_heads"]
        return {
            "decoder.layers": text["num_hidden_layers"],
            "decoder.width": width,
            "decoder.heads": heads,
            "decoder.kv_heads": text["num_key_value_heads"],
            "decoder.head_size": text.get("head_dim", width // heads),
            "decoder.mlp_width": text["intermediate_size"],
            "decoder.activation": "swiglu",
            "decoder.vocabulary": text["vocab_size"],
            "decoder.max_context": text["max_position_embeddings"],
            **self.extra_metadata,
        }


def decoder_config(
    model_type: str, layers: int, width: int, heads: int, kv_heads: int, mlp: int, **rest: Any
) -> Config:
    """Under the names that transformers gives these sizes."""
    return {
        "model_type": model_type,
        "num_hidden_layers": layers,
        "hidden_size": width,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "intermediate_size": mlp,
        "vocab_size": 32000,
        "max_position_embeddings": 8192,
        **rest,
    }
