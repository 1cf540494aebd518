"""The tokens and the processor of a synthetic SmolVLM."""

from vlmhost.families.alias import Config
from vlmhost.families.synthetic_files import SyntheticFiles

_GRID = 4  # tiles along the longer side of a split picture, as in every SmolVLM
_PLACES = [f"<row_{row + 1}_col_{col + 1}>" for row in range(_GRID) for col in range(_GRID)]


def files(config: Config) -> SyntheticFiles:
    tile = config["vision_config"]["image_size"]
    return SyntheticFiles(
        other_tokens=("<fake_token_around_image>", "<global-img>", *_PLACES),
        processor={
            "size": {"longest_edge": _GRID * tile},
            "max_image_size": {"longest_edge": tile},
        },
    )
