"""Every file of a synthetic checkpoint but its weights. The tokenizer has one token a byte."""

import json
from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from vlmhost.families.alias import Config

_START = "<|im_start|>"
_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}{{ message.role | capitalize }}: "
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}{{ part.get('text', '<image>') }}{% endfor %}"
    "{% endif %}{{ eos_token }}\n{% endfor %}Assistant:"
)


@dataclass(frozen=True)
class SyntheticFiles:
    end_token: str = "<end_of_utterance>"
    image_token: str = "<image>"
    other_tokens: tuple[str, ...] = ()  # special ones, like those two
    chat_template: str = _TEMPLATE
    processor: Config | None = None  # its preprocessor_config.json

    def write(self, config: Config, folder: Path) -> None:
        alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
        tokenizer = Tokenizer(models.BPE({byte: id for id, byte in enumerate(alphabet)}, []))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        tokenizer.add_special_tokens([_START, self.end_token, self.image_token, *self.other_tokens])
        tokenizer.save(str(folder / "tokenizer.json"))

        files: dict[str, Config] = {
            "config.json": config | {"image_token_id": tokenizer.token_to_id(self.image_token)},
            "generation_config.json": {"eos_token_id": tokenizer.token_to_id(self.end_token)},
            "tokenizer_config.json": {
                "tokenizer_class": "TokenizersBackend",
                "bos_token": _START,
                "eos_token": self.end_token,
                "chat_template": self.chat_template,
            },
        }
        if self.processor:
            files["preprocessor_config.json"] = self.processor
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content))
