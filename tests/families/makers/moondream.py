"""A seeded random checkpoint of moondream2, as its maker stores it."""

import json
import re

import torch
from safetensors.torch import save_file
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    CodeGenTokenizer,
    SiglipVisionConfig,
    SiglipVisionModel,
)

from tests.families.makers.llama import byte_level_vocabulary, numbered
from tests.support.checkpoints import VISION, randomised


def make_moondream(folder):
    """SigLIP and Phi as transformers makes them, stored under moondream's names."""
    tokens, merges = byte_level_vocabulary()
    tokenizer = CodeGenTokenizer(numbered([*tokens, "<|endoftext|>"]), merges)
    vision = VISION | {"image_size": 70, "layer_norm_eps": 1e-5}
    text = {"hidden_size": 96, "num_attention_heads": 3, "intermediate_size": 172}
    text |= {"num_hidden_layers": 2, "vocab_size": len(tokenizer) + 7}
    torch.manual_seed(0)
    tower = SiglipVisionModel(SiglipVisionConfig(**vision, vision_use_head=False))
    phi = AutoModelForCausalLM.from_config(AutoConfig.for_model("phi", **text))
    projector = torch.nn.ModuleDict(
        {"fc1": torch.nn.Linear(2 * 144, 4 * 96), "fc2": torch.nn.Linear(4 * 96, 96)}
    )
    tensors = {
        **_stored(tower, "vision_encoder.encoder.model.visual.", _TOWER_NAMES),
        **_stored(projector, "vision_encoder.projection.mlp.", {}),
        **_stored(phi, "text_model.", _PHI_NAMES),
        "region_model.coordinate_encoder.weight": torch.zeros(4, 4),
    }
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    tokenizer.save_pretrained(folder)
    config = {
        "architectures": ["Moondream"],
        "auto_map": {"AutoConfig": "configuration_moondream.MoondreamConfig"},
        "model_type": "moondream1",
        "text_config": {"model_type": "phi", **text},
        "vision_config": vision,
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "configuration_moondream.py").write_text("raise SystemExit('its code was run')")
    return folder


_TOWER_NAMES = {
    "vision_model.": "",
    "embeddings.patch_embedding": "patch_embed.linear",
    "embeddings.position_embedding.weight": "pos_embed",
    "encoder.layers": "blocks",
    "layer_norm": "norm",
    "post_layernorm": "norm",
    "self_attn.q_proj": "attn.qkv",
    "self_attn.out_proj": "attn.proj",
}
_PHI_NAMES = {
    "lm_head": "lm_head.linear",
    "model.embed_tokens": "transformer.embd.wte",
    "model.layers": "transformer.h",
    "model.final_layernorm": "lm_head.ln",
    "input_layernorm": "ln",
    "self_attn.q_proj": "mixer.Wqkv",
    "self_attn.dense": "mixer.out_proj",
}


def _stored(model, prefix, names):
    state, stored = randomised(model).state_dict(), {}
    for name, tensor in state.items():
        if re.search("[kv]_proj", name):
            continue
        if "q_proj" in name:
            tensor = torch.cat([state[name.replace("q_proj", f"{part}_proj")] for part in "qkv"])
        for old, new in names.items():
            name = name.replace(old, new)
        tensor = tensor[None] if name == "pos_embed" else tensor.flatten(min(tensor.ndim - 1, 1))
        stored[prefix + name] = tensor.half()
    return stored


MAKERS = {"moondream": make_moondream}
