"""The tokens and the chat template of a synthetic Qwen3."""

from vlmhost.families.alias import Config
from vlmhost.families.synthetic_files import SyntheticFiles

CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}"
    "{{ part.get('text', '<|vision_start|><|' + part.type + '_pad|><|vision_end|>') }}"
    "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}<|im_start|>assistant{{ '\\n' }}"
)
_THINK_BLOCK = "{{ '<think>\\n' if enable_thinking else '<think>\\n\\n</think>\\n\\n' }}"


def files(config: Config) -> SyntheticFiles:
    return SyntheticFiles(
        end_token="<|im_end|>",
        image_token="<|image_pad|>",
        other_tokens=("<|video_pad|>", "<|vision_start|>", "<|vision_end|>", "<think>", "</think>"),
        chat_template=CHATML + _THINK_BLOCK,
    )
