"""The scale at which the detector sees a picture. Its time goes by the pixels, so that is small."""

import math

from PIL import Image, ImageDraw

from vlmhost.text_layer.layer import TextLayer, turned
from vlmhost.text_layer.lettering import letter_heights
from vlmhost.text_layer.ocr.region import Region

_FIRST_PIXELS, _MAX_PIXELS = 900_000, 24_000_000
_NARROWEST = 512  # a long receipt or screenshot stays this wide
_SMALL, _COMFORTABLE = 12, 18  # heights of regions, in the detector's pixels
_LETTER = 0.45  # of a region's height


def first(size: tuple[int, int]) -> float:
    scale = max(math.sqrt(_FIRST_PIXELS / math.prod(size)), min(_NARROWEST / min(size), 1))
    return min(scale, 1.5, _largest(size))


def for_regions(size: tuple[int, int], regions: list[Region], scale: float) -> float | None:
    """The scale for a closer look, if many of the regions from this one are too small."""
    heights = sorted(each.height for each in regions)
    return _closer(size, heights[len(heights) // 4], scale) if heights else None


def for_missed_print(image: Image.Image, layer: TextLayer, scale: float) -> float | None:
    """On a large sheet the detector may find the headings, and see nothing of the small print."""
    if scale >= 0.5 and layer.lines:
        return None
    rest = turned(image.convert("L"), layer.turn)
    draw = ImageDraw.Draw(rest)
    for line in layer.lines:
        box = line.box
        erased = Region(*box.centre, box.width + 4, box.height + 4, 0)
        draw.rectangle(erased.box, erased.background(rest))
    closer = (_closer(image.size, height / _LETTER, scale) for height in letter_heights(rest))
    return next(filter(None, closer), None)


def _closer(size: tuple[int, int], height: float, scale: float) -> float | None:
    better = min(_COMFORTABLE / height, 2, _largest(size))
    return better if height * scale < _SMALL and better > 1.2 * scale else None


def _largest(size: tuple[int, int]) -> float:
    return math.sqrt(_MAX_PIXELS / math.prod(size))
