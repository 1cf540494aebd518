"""Dynamic resolution: a picture is one tile in its own shape, of a whole number of tokens."""

import math

from PIL import Image

from vlmhost.inputs.tiles import Preprocessing, Tile, Tiling
from vlmhost.modelfile.info import Metadata


def make_tiles(image: Image.Image, settings: Preprocessing, split: bool) -> Tiling:
    cols, rows = token_grid(image.size, settings.token_edge, *area_limits(settings, split))
    size = cols * settings.token_edge, rows * settings.token_edge
    return Tiling((Tile(image.resize(size, settings.resample), settings),))


def count_tokens(size: tuple[int, int], settings: Preprocessing, split: bool) -> int:
    return math.prod(token_grid(size, settings.token_edge, *area_limits(settings, split)))


def runner_tiling(settings: Preprocessing) -> tuple[Metadata, list[tuple[int, int]]]:
    return {"image.areas": [*area_limits(settings, False), *area_limits(settings, True)]}, []


def area_limits(settings: Preprocessing, split: bool) -> tuple[int, int]:
    """The model's fewest and most pixels, lowered to the budget of tokens."""
    least, most = settings.area_limits
    budget = (settings.token_budget(split) or most) * settings.token_edge**2
    if budget >= most:
        return least, most
    # Enlarging rounds both sides up, which can take up to four times the area that was asked for.
    return min(least, budget // 4), budget


def token_grid(
    size: tuple[int, int], edge: int, least: int, most: int, frames: int = 1
) -> tuple[int, int]:
    """The columns and rows of tokens, each `edge` pixels a side, for an area within the limits.

    The limits are for all `frames` together. The order of the arithmetic is the reference's, since
    a side can fall just on a whole number.
    """
    area = frames * math.prod(size)
    cols, rows = (round(side / edge) for side in size)
    if frames * cols * rows * edge**2 > most:
        shrink = math.sqrt(area / most)
        cols, rows = (max(math.floor(side / shrink / edge), 1) for side in size)
    elif frames * cols * rows * edge**2 < least:
        grow = math.sqrt(least / area)
        cols, rows = (math.ceil(side * grow / edge) for side in size)
    # A strip less than a token wide would exceed the limit. The reference lets it, or refuses it.
    longest = max(most // frames // edge**2, 1)
    return min(cols, longest), min(rows, longest)
