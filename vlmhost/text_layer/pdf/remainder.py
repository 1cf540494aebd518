"""Whether what is left of a page, without its own text, is worth showing to OCR."""

import numpy as np
from PIL import Image

from vlmhost.inputs.blank import is_blank_page

_CELL = 32  # pixels
_BEND = 16  # levels of 255
_CROSSINGS = 40  # bent pixels in a cell; two rules that cross make up to 16, and a letter 50


def may_have_print(rest: Image.Image) -> bool:
    """Rules, frames and shaded cells are straight, and the edges of letters bend."""
    grey = np.asarray(rest.convert("L"))
    starts = np.arange(0, rest.width - 1, _CELL)
    for top in range(0, rest.height - 1, _CELL):
        strip = grey[top : top + _CELL + 1].astype(np.int16)
        bent = np.abs(np.diff(np.diff(strip, axis=0), axis=1)) > _BEND
        if bent.any() and np.add.reduceat(bent.sum(axis=0), starts).max() > _CROSSINGS:
            return not is_blank_page(rest)
    return False
