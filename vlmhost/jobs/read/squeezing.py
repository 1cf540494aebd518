"""Saves a page a column of tiles that it hardly needs."""

from PIL import Image

from vlmhost.inputs.tiles import Preprocessing
from vlmhost.text_layer.layer import TextLayer

_LEAST_WIDTH = 0.9  # of its own


def squeezed(page: Image.Image, layer: TextLayer, settings: Preprocessing) -> Image.Image:
    """US Letter is 3.1 tiles wide, and the model's own processor stretches that to 4.

    Only where the PDF has its own text. A scan read worse for it, and so did any page in yet
    fewer tiles.
    """
    own = sum(len(line.text) for line in layer.lines if line.source == "pdf")
    if layer.doubts or 2 * own <= sum(len(line.text) for line in layer.lines):
        return page
    long, short = max(page.size), min(page.size)
    scaled = short * settings.longest_edge / long
    fitted = int(scaled // settings.tile) * settings.tile
    if not _LEAST_WIDTH * scaled <= fitted < scaled:
        return page
    upright = fitted, settings.longest_edge
    return page.resize(upright if page.width < page.height else upright[::-1], settings.resample)
