"""Saves a page a column of tiles that it hardly needs."""

from PIL import Image

from vlmhost.inputs.tiles import Preprocessing

_LEAST_WIDTH = 0.9  # of its own


def squeezed(page: Image.Image, settings: Preprocessing) -> Image.Image:
    """US Letter is 3.1 tiles wide, and the model's own processor stretches that to 4.

    Fewer tiles than these cost accuracy, although the layer gives the characters.
    """
    long, short = max(page.size), min(page.size)
    scaled = short * settings.longest_edge / long
    fitted = int(scaled // settings.tile) * settings.tile
    if long < settings.longest_edge / 2 or not _LEAST_WIDTH * scaled <= fitted < scaled:
        return page
    upright = fitted, settings.longest_edge
    return page.resize(upright if page.width < page.height else upright[::-1], settings.resample)
