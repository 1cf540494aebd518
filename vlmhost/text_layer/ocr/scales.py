"""The scale at which the detector sees a picture. Its time goes by the pixels, so that is small."""

import math

from PIL import Image, ImageDraw

from vlmhost.text_layer.lettering import letter_heights
from vlmhost.text_layer.ocr.region import Region

_FIRST_PIXELS, _MAX_PIXELS = 900_000, 24_000_000
_NARROWEST = 512  # a long receipt or screenshot stays this wide
_SMALL, _COMFORTABLE = 12, 18  # heights of regions, in the detector's pixels
_LETTER = 0.45  # of a region's height


def first(size: tuple[int, int]) -> float:
    scale = max(math.sqrt(_FIRST_PIXELS / math.prod(size)), min(_NARROWEST / min(size), 1))
    return min(scale, 1.5, _largest(size))


def closer(image: Image.Image, regions: list[Region], scale: float) -> float | None:
    """The scale for another look, if the `regions` from this one show print that is too small."""
    heights = sorted(each.height for each in regions)
    lowest = heights[len(heights) // 4] if heights else math.inf
    if lowest * scale >= _SMALL and (scale < 0.5 or not regions):
        missed = (height / _LETTER for height in letter_heights(_without(image, regions)))
        lowest = next((height for height in missed if height * scale < _SMALL), lowest)
    better = min(_COMFORTABLE / lowest, 2, _largest(image.size))
    return better if lowest * scale < _SMALL and better > 1.2 * scale else None


def _largest(size: tuple[int, int]) -> float:
    return math.sqrt(_MAX_PIXELS / math.prod(size))


def _without(image: Image.Image, regions: list[Region]) -> Image.Image:
    """On a large sheet the detector may find the headings, and see nothing of the small print."""
    grey = image.convert("L")
    draw = ImageDraw.Draw(grey)
    for each in regions:
        if each.aspect > 2:  # a squarer one may be a block of small print, taken for one letter
            corners = [each.point(*corner) for corner in ((0, 0), (1, 0), (1, 1), (0, 1))]
            draw.polygon(corners, each.background(grey))
    return grey
