"""SmolVLM and SmolVLM2: a SigLIP tower, a pixel shuffle with one projection, a Llama decoder."""

from functools import partial

from vlmhost.families.alias import Alias, Config
from vlmhost.families.family import Family
from vlmhost.families.llama import SMOLLM2_135M, SMOLLM2_360M, SMOLLM2_1700M
from vlmhost.families.smolvlm import doctags


def _tower(layers: int, width: int, heads: int, mlp: int, *, tile: int, patch: int) -> Config:
    return {
        "num_hidden_layers": layers,
        "hidden_size": width,
        "num_attention_heads": heads,
        "intermediate_size": mlp,
        "image_size": tile,
        "patch_size": patch,
    }


def _config(tower: Config, shuffle: int, decoder: Config, **changes: int) -> Config:
    return {
        "model_type": "smolvlm",
        "vision_config": tower,
        "scale_factor": shuffle,
        "text_config": decoder | {"vocab_size": 49280} | changes,
        "tie_word_embeddings": False,
    }


_with_base_tower = partial(_config, _tower(12, 768, 12, 3072, tile=512, patch=16), 4)
_with_large_tower = partial(_config, _tower(27, 1152, 16, 4304, tile=384, patch=14), 3)

_smolvlm = partial(Alias, good_for=("captions",), is_fallback=True)
_smolvlm2 = partial(_smolvlm, download_bytes_per_weight=4, good_for=("captions", "video"))

_ALIASES = {
    "smolvlm2-256m": _smolvlm2(
        "HuggingFaceTB/SmolVLM2-256M-Video-Instruct",
        256_484_928,
        _with_base_tower(SMOLLM2_135M),
        real_weights_run=True,
    ),
    "smolvlm2-500m": _smolvlm2(
        "HuggingFaceTB/SmolVLM2-500M-Video-Instruct",
        507_482_304,
        _with_base_tower(SMOLLM2_360M),
        real_weights_run=True,
    ),
    "smolvlm2-2.2b": _smolvlm2(
        "HuggingFaceTB/SmolVLM2-2.2B-Instruct",
        2_246_784_880,
        _with_large_tower(SMOLLM2_1700M),
        good_for=("captions", "reading", "video"),
    ),
    "smolvlm-256m": _smolvlm(
        "HuggingFaceTB/SmolVLM-256M-Instruct",
        256_484_928,
        _with_base_tower(SMOLLM2_135M),
        real_weights_run=True,
    ),
    "smolvlm-500m": _smolvlm(
        "HuggingFaceTB/SmolVLM-500M-Instruct", 507_482_304, _with_base_tower(SMOLLM2_360M)
    ),
    "smolvlm-2.2b": _smolvlm(
        "HuggingFaceTB/SmolVLM-Instruct",
        2_246_272_880,
        _with_large_tower(SMOLLM2_1700M, vocab_size=49155, max_position_embeddings=16384),
        good_for=("captions", "reading"),
    ),
    "granite-docling": Alias(
        "ibm-granite/granite-docling-258M",
        257_517_120,
        _with_base_tower(SMOLLM2_135M, vocab_size=100352)
        | {"model_type": "idefics3", "tie_word_embeddings": True},
        good_for=("reading",),
        real_weights_run=True,
    ),
}

FAMILY = Family(
    __name__,
    model_types=("smolvlm", "idefics3"),
    aliases=_ALIASES,
    rank=10,
    tiling="grid",
    low_precision_towers=((12, 768),),  # SigLIP base, in the 256M, the 500M and granite-docling
    preset_of=doctags.preset_of,
)
