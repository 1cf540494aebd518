"""SmolVLM's tiles: the whole picture, and when it is split, a grid of its parts before that."""

import itertools
import math

from PIL import Image

from vlmhost.inputs.tiles import Preprocessing, Tile, Tiling
from vlmhost.modelfile.info import Metadata

_MAX_EDGE = 4096  # the reference's own cap on the first resize


def make_tiles(image: Image.Image, settings: Preprocessing, split: bool) -> Tiling:
    """Each resize of the reference is repeated, also where one would seem to do.

    Going straight to the tile moves pixels by up to 32 levels, and that changes answers.
    """
    edge = settings.tile
    longest_edge, split = _within_budget(image.size, settings, split)
    image = image.resize(first_size(image.size, longest_edge), settings.resample)
    if split:
        cols, rows = _grid(image.size, edge)
        image = image.resize((cols * edge, rows * edge), settings.resample)
    whole = Tile(image.resize((edge, edge), settings.resample), settings)
    if not split or rows == cols == 1:
        return Tiling((whole,))
    return Tiling((*(Tile(part, settings) for part in _squares(image, edge)), whole), rows, cols)


def count_tokens(size: tuple[int, int], settings: Preprocessing, split: bool) -> int:
    longest_edge, split = _within_budget(size, settings, split)
    return _tokens_if_split(size, settings, longest_edge) if split else settings.tile_tokens


def runner_tiling(settings: Preprocessing) -> tuple[Metadata, list[tuple[int, int]]]:
    """A grid's longer side has as many tiles as a square's."""
    sizes = (first_size(size, settings.longest_edge) for size in ((1, 1), (2, 1)))
    longer = {max(_grid(size, settings.tile)) for size in sizes}
    counts = range(1, max(longer) + 1)
    possible = [grid for grid in itertools.product(counts, counts) if max(grid) in longer - {1}]
    return {"image.longest_edge": settings.longest_edge}, possible


def _within_budget(size: tuple[int, int], settings: Preprocessing, split: bool) -> tuple[int, bool]:
    """The long side, and whether to split. --image-tokens gets the finest grid that it pays for."""
    if (budget := settings.token_budget(split)) is None:
        if not (split and settings.most_zoom):
            return settings.longest_edge, split
        zoomed = math.ceil(max(size) * settings.most_zoom / settings.tile) * settings.tile
        return min(zoomed, settings.longest_edge), True
    for longest_edge in range(settings.longest_edge, settings.tile, -settings.tile):
        if _tokens_if_split(size, settings, longest_edge) <= budget:
            return longest_edge, True
    return settings.longest_edge, False


def _tokens_if_split(size: tuple[int, int], settings: Preprocessing, longest_edge: int) -> int:
    parts = math.prod(_grid(first_size(size, longest_edge), settings.tile))
    return (parts + 1 if parts > 1 else 1) * settings.tile_tokens


def _with_long_side(size: tuple[int, int], length: int) -> tuple[int, int]:
    """Keeps the aspect. Rounding decides some sizes, so the arithmetic is the reference's."""
    width, height = size
    aspect = width / height
    return (length, int(length / aspect)) if width >= height else (int(length * aspect), length)


def first_size(size: tuple[int, int], longest_edge: int) -> tuple[int, int]:
    width, height = _with_long_side(size, longest_edge)
    if size[0] >= size[1]:
        height = max(height + height % 2, 1)
    else:
        width = max(width + width % 2, 1)
    if max(width, height) > _MAX_EDGE:
        width, height = _with_long_side((width, height), _MAX_EDGE)
    return max(width, 1), max(height, 1)


def _grid(size: tuple[int, int], edge: int) -> tuple[int, int]:
    width, height = _with_long_side(size, math.ceil(max(size) / edge) * edge)
    return max(math.ceil(width / edge), 1), max(math.ceil(height / edge), 1)


def _squares(image: Image.Image, edge: int) -> list[Image.Image]:
    """Row by row."""
    corners = itertools.product(range(0, image.height, edge), range(0, image.width, edge))
    return [image.crop((x, y, x + edge, y + edge)) for y, x in corners]
