"""moondream2 as of revision 2024-08-26: a SigLIP tower over crops, an MLP, and a Phi decoder."""

from vlmhost.families.alias import Alias, decoder_config
from vlmhost.families.family import Family

_PHI = decoder_config("phi", 24, 2048, 32, 32, 8192, vocab_size=51200, max_position_embeddings=2048)

_ALIASES = {
    "moondream2": Alias(
        "vikhyatk/moondream2",
        1_866_919_792,
        {"model_type": "moondream1", "architectures": ["Moondream"], "text_config": _PHI},
        revision="2024-08-26",
        good_for=("captions",),
        extra_metadata={"decoder.activation": "gelu_tanh"},
        has_output_bias=True,
    ),
}

FAMILY = Family(__name__, model_types=("moondream1",), aliases=_ALIASES, rank=20, tiling="crops")
