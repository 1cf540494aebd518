"""Every file of a synthetic checkpoint but its weights. The tokenizer has one token a byte."""

import json
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from vlmhost.models.synthetic_configs import Config

_GRID = 4  # tiles along the longer side of a split picture, as in every SmolVLM
_START, _END, _IMAGE = "<|im_start|>", "<end_of_utterance>", "<image>"
_SPECIAL_TOKENS = [
    *(_START, _END, _IMAGE, "<fake_token_around_image>", "<global-img>"),
    *(f"<row_{row + 1}_col_{col + 1}>" for row in range(_GRID) for col in range(_GRID)),
]
_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}{{ message.role | capitalize }}: "
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}{{ part.get('text', '<image>') }}{% endfor %}"
    "{% endif %}{{ eos_token }}\n{% endfor %}Assistant:"
)

_QWEN_END, _QWEN_IMAGE = "<|im_end|>", "<|image_pad|>"
_QWEN_SPECIAL_TOKENS = [
    *(_START, _QWEN_END, _QWEN_IMAGE, "<|video_pad|>", "<|vision_start|>", "<|vision_end|>"),
    *("<think>", "</think>"),
]
_CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}"
    "{{ part.get('text', '<|vision_start|><|' + part.type + '_pad|><|vision_end|>') }}"
    "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}<|im_start|>assistant{{ '\\n' }}"
)
_THINK_BLOCK = "{{ '<think>\\n' if enable_thinking else '<think>\\n\\n</think>\\n\\n' }}"
_QWEN_PROCESSOR: Config = {
    "size": {"shortest_edge": 1 << 16, "longest_edge": 1 << 24},
    "patch_size": 16,
    "image_mean": [0.5] * 3,
    "image_std": [0.5] * 3,
}


def describe(config: Config, folder: Path) -> None:
    tower = config.get("vision_config")
    if config["model_type"].startswith("qwen"):
        special_tokens, end, image = _QWEN_SPECIAL_TOKENS, _QWEN_END, _QWEN_IMAGE
        template = _CHATML if config["model_type"] == "qwen3_vl" else _CHATML + _THINK_BLOCK
        processor = tower and _QWEN_PROCESSOR
    else:
        special_tokens, end, image, template = _SPECIAL_TOKENS, _END, _IMAGE, _TEMPLATE
        processor = tower and {
            "size": {"longest_edge": _GRID * tower["image_size"]},
            "max_image_size": {"longest_edge": tower["image_size"]},
        }

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({byte: id for id, byte in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(special_tokens)
    tokenizer.save(str(folder / "tokenizer.json"))

    text = {"tokenizer_class": "TokenizersBackend", "bos_token": _START, "eos_token": end}
    files: dict[str, Config] = {
        "config.json": config | {"image_token_id": tokenizer.token_to_id(image)},
        "generation_config.json": {"eos_token_id": tokenizer.token_to_id(end)},
        "tokenizer_config.json": text | {"chat_template": template},
    }
    if processor:
        files["preprocessor_config.json"] = processor
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
