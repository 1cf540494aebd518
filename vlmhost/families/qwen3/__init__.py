"""Qwen3 text models: Llama's decoder with QK-norm. It is also Qwen3-VL's."""

from vlmhost.families.alias import Alias, Config, decoder_config
from vlmhost.families.family import Family
from vlmhost.modelfile.think_block import ThinkFormat
from vlmhost.modelfile.tool_calls import CallFormat

# Qwen3.5 thinks in the same way. The sampling is what Qwen's model cards advise.
THOUGHTS = ThinkFormat("<think>", "</think>", temperature=0.6, top_p=0.95, top_k=20)

# Qwen3-VL calls in the same way.
CALLS = CallFormat(
    start="<tool_call>",
    before_name='\n{"name": "',
    after_name='", "arguments": ',
    after_arguments="}\n",
    end="</tool_call>",
    result_tags=("<tool_response>", "</tool_response>"),
)


def qwen3_config(layers: int, width: int, heads: int, mlp: int, *, tied: bool = True) -> Config:
    return decoder_config("qwen3", layers, width, heads, 8, mlp) | {
        "head_dim": 128,
        "vocab_size": 151936,
        "max_position_embeddings": 40960,
        "tie_word_embeddings": tied,
    }


_ALIASES = {
    # These two checkpoints hold a copy of the embedding as their output matrix.
    "qwen3-0.6b": Alias(
        "Qwen/Qwen3-0.6B", 751_632_384, qwen3_config(28, 1024, 16, 3072, tied=False)
    ),
    "qwen3-1.7b": Alias(
        "Qwen/Qwen3-1.7B", 2_031_739_904, qwen3_config(28, 2048, 16, 6144, tied=False)
    ),
    "qwen3-4b": Alias("Qwen/Qwen3-4B", 4_022_468_096, qwen3_config(36, 2560, 32, 9728)),
}

FAMILY = Family(
    __name__, model_types=("qwen3",), aliases=_ALIASES, rank=50, thoughts=THOUGHTS, calls=CALLS
)
