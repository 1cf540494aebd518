"""Seeded random checkpoints of Qwen3, Qwen3-VL and Qwen3.5, in the layout of the published ones."""

import json

import torch
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken, pre_tokenizers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    Qwen2Tokenizer,
)

from tests.support.checkpoints import randomised

CONTROLS = [
    f"<|{name}|>"
    for name in (
        *("endoftext", "im_start", "im_end"),
        *("vision_start", "vision_end", "image_pad", "video_pad"),
    )
]
END_OF_TEXT, _, END_OF_TURN, VISION_START, VISION_END, IMAGE, VIDEO = range(256, 263)
THINK, END_THINK = 263, 264  # added tokens, but as published not special ones
EDGE = 16  # pixels a side of an image token

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.content is string %}{{ m.content }}{% else %}{% for part in m.content %}"
    "{{ part.text if part.type == 'text' else "
    "'<|vision_start|><|' + part.type + '_pad|><|vision_end|>' }}"
    "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}{{ '<|im_start|>assistant\\n' }}"
)
# In both, the empty think block ends only the prompt: an earlier answer is written without it.
THINKS_UNLESS_TOLD = CHATML + (
    "{% if enable_thinking is false %}{{ '<think>\\n\\n</think>\\n\\n' }}{% endif %}"
)
THINKS_IF_TOLD = CHATML + (
    "{{ '<think>\\n' if enable_thinking is true else '<think>\\n\\n</think>\\n\\n' }}"
)

_DECODER = {
    "hidden_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 128,
    "intermediate_size": 172,
    "num_hidden_layers": 4,
    "vocab_size": 269,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}
_TOWER = {
    "depth": 4,
    "hidden_size": 64,
    "num_heads": 2,
    "intermediate_size": 76,
    "patch_size": EDGE // 2,
    "num_position_embeddings": 49,
    "deepstack_visual_indexes": [],
}


def make_tokenizer(template):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    vocabulary = {token: id for id, token in enumerate([*alphabet, *CONTROLS])}
    tokenizer = Qwen2Tokenizer(vocabulary, [], eos_token="<|im_end|>", chat_template=template)
    tokenizer.add_tokens(CONTROLS, special_tokens=True)
    tokenizer.add_tokens([AddedToken(each, normalized=False) for each in ("<think>", "</think>")])
    return tokenizer


@torch.no_grad()
def _save(folder, config, auto, template):
    """In bf16, with the config as it was stated and not as transformers would write it today."""
    torch.manual_seed(1)
    model = randomised(auto.from_config(AutoConfig.for_model(**json.loads(json.dumps(config)))))
    decoder = model.get_decoder()
    offset = float(config["model_type"] == "qwen3_5")  # its norms multiply by 1 + weight
    for name, tensor in decoder.named_parameters():
        if name.endswith("A_log"):
            tensor.copy_(torch.linspace(-5, 1, len(tensor)))  # from a long memory to a short one
        elif name.endswith("norm.weight") and "linear_attn" not in name:
            tensor -= offset
    # With gains of one sign, a tied embedding would make each token predict itself.
    signs = torch.randint(2, decoder.norm.weight.shape) * 2 - 1
    decoder.norm.weight.copy_((decoder.norm.weight + offset) * signs / 4 - offset)
    model.get_input_embeddings().weight[END_OF_TEXT:] /= 8  # it seldom writes a control token
    model.to(torch.bfloat16).save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps(config))
    ends = {"eos_token_id": [END_OF_TURN, END_OF_TEXT], "do_sample": True, "temperature": 0.7}
    (folder / "generation_config.json").write_text(json.dumps(ends))
    make_tokenizer(template).save_pretrained(folder)


def _save_with_tower(folder, model_type, text, tower, template):
    text = _DECODER | text | {"model_type": f"{model_type}_text"}
    tower = _TOWER | tower | {"model_type": model_type, "out_hidden_size": text["hidden_size"]}
    config = {
        "model_type": model_type,
        "text_config": text,
        "vision_config": tower,
        "tie_word_embeddings": True,
        "image_token_id": IMAGE,
        "video_token_id": VIDEO,
        "vision_start_token_id": VISION_START,
        "vision_end_token_id": VISION_END,
    }
    _save(folder, config, AutoModelForImageTextToText, template)
    images = {
        "size": {"shortest_edge": 4 * EDGE**2, "longest_edge": 400 * EDGE**2},
        "patch_size": EDGE // 2,
        "temporal_patch_size": 2,
        "merge_size": 2,
        "image_mean": [0.4, 0.5, 0.6],
        "image_std": [0.3, 0.25, 0.2],
        "processor_class": "Qwen3VLProcessor",
        "image_processor_type": "Qwen2VLImageProcessorFast",
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(images))


def make_qwen3(folder):
    config = _DECODER | {"model_type": "qwen3", "num_hidden_layers": 2, "rope_theta": 1e6}
    _save(folder, config, AutoModelForCausalLM, THINKS_UNLESS_TOLD)
    return folder


def make_qwen3_vl(folder, text=None, tower=None):
    """Its RoPE turns faster than the real one, so that even the last pairs' axes matter."""
    rope = {"mrope_interleaved": True, "mrope_section": [24, 20, 20], "rope_type": "default"}
    text = {"rope_scaling": rope, "rope_theta": 100} | (text or {})
    tower = {"deepstack_visual_indexes": [0, 2, 3]} | (tower or {})
    _save_with_tower(folder, "qwen3_vl", text, tower, CHATML)
    return folder


def make_qwen3_5(folder, text=None, tower=None):
    """As published, it has no generation config, and has tensors for speculative decoding."""
    rope = {"mrope_interleaved": True, "mrope_section": [11, 11, 10], "rope_type": "default"}
    text = {
        "rope_parameters": rope | {"rope_theta": 100, "partial_rotary_factor": 0.25},
        "head_dim": 256,
        "layer_types": ["linear_attention", "full_attention"] * 2,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
        "linear_key_head_dim": 32,
        "linear_value_head_dim": 48,
        "eos_token_id": END_OF_TEXT,
    } | (text or {})
    _save_with_tower(folder, "qwen3_5", text, tower or {}, THINKS_IF_TOLD)
    (folder / "generation_config.json").unlink()
    file = folder / "model.safetensors"
    save_file(load_file(file) | {"mtp.fc.weight": torch.ones(96, 192)}, file)
    return folder


MAKERS = {"qwen3": make_qwen3, "qwen3-vl": make_qwen3_vl, "qwen3.5": make_qwen3_5}
