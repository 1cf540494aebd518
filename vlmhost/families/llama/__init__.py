"""Llama and Mistral text models. Their decoder is also SmolVLM's."""

from functools import partial

from vlmhost.families.alias import Alias, decoder_config
from vlmhost.families.family import Family

_llama = partial(decoder_config, "llama")
_smollm2 = partial(_llama, vocab_size=49152, tie_word_embeddings=True)
_llama_3 = partial(
    _llama, vocab_size=128256, max_position_embeddings=131072, tie_word_embeddings=True
)
_mistral = partial(decoder_config, "mistral", max_position_embeddings=32768, sliding_window=4096)

SMOLLM2_135M = _smollm2(30, 576, 9, 3, 1536)
SMOLLM2_360M = _smollm2(32, 960, 15, 5, 2560)
SMOLLM2_1700M = _smollm2(24, 2048, 32, 32, 8192)

_HEADINGS = (
    "{{ bos_token }}{% for message in messages %}"
    "### {{ message.role | capitalize }}:\n{{ message.content }}\n"
    "{% endfor %}### Assistant:{{ '\\n' }}"
)

_ALIASES = {
    "smollm2-135m": Alias(
        "HuggingFaceTB/SmolLM2-135M-Instruct", 134_515_008, SMOLLM2_135M, real_weights_run=True
    ),
    "smollm2-360m": Alias("HuggingFaceTB/SmolLM2-360M-Instruct", 361_821_120, SMOLLM2_360M),
    "smollm2-1.7b": Alias("HuggingFaceTB/SmolLM2-1.7B-Instruct", 1_711_376_384, SMOLLM2_1700M),
    "tinyllama-1.1b": Alias(
        "TinyLlama/TinyLlama-1.1B-Chat-v1.0",
        1_100_048_384,
        _llama(22, 2048, 32, 4, 5632, max_position_embeddings=2048),
    ),
    "llama-3.2-1b": Alias(
        "meta-llama/Llama-3.2-1B-Instruct",
        1_235_814_400,
        _llama_3(16, 2048, 32, 8, 8192),
        licence="Llama-3.2",
        gated=True,
    ),
    "llama-3.2-3b": Alias(
        "meta-llama/Llama-3.2-3B-Instruct",
        3_212_749_824,
        _llama_3(28, 3072, 24, 8, 8192),
        licence="Llama-3.2",
        gated=True,
    ),
    "llama-2-7b": Alias(
        "meta-llama/Llama-2-7b-chat-hf",
        6_738_415_616,
        _llama(32, 4096, 32, 32, 11008, max_position_embeddings=4096),
        licence="Llama-2",
        gated=True,
    ),
    "neural-chat-7b": Alias(
        "Intel/neural-chat-7b-v3-1",
        7_241_732_096,
        _mistral(32, 4096, 32, 8, 14336),
        chat_template=_HEADINGS,
    ),
}

FAMILY = Family(__name__, model_types=("llama", "mistral"), aliases=_ALIASES, rank=60)
