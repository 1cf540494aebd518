"""Tells the dust on a scanner's glass from print."""

import numpy as np
from PIL import Image, ImageChops, ImageStat

_WIDTH = 700  # pixels on the shorter side; averaging down to about this removes a scan's noise
_FAINTEST = 14  # levels of 255
_SPECK = 0.005  # of the shorter side: a millimetre on A4, where a 6-point digit is higher
_RIM = 0.01  # of each side, where the paper's edge casts a shadow
_MAX_INK = 1000  # pixels


def has_only_specks(image: Image.Image) -> bool:
    """Whether an RGB picture is one colour, but for marks that are too small to be characters."""
    across, down = int(_RIM * image.width), int(_RIM * image.height)
    inner = across, down, image.width - across, image.height - down
    small = image.reduce(max(round(min(image.size) / _WIDTH), 1), inner)
    paper = Image.new("RGB", small.size, tuple(ImageStat.Stat(small).median))
    ink = np.asarray(ImageChops.difference(small, paper)).max(axis=2) > _FAINTEST
    if np.count_nonzero(ink) > _MAX_INK:
        return False
    # A larger mark, or a word of tiny print, has pixels at every distance up to its own size.
    points = np.argwhere(ink)
    distances = np.abs(points[:, None] - points).max(axis=2, initial=0)
    largest = int(_SPECK * min(*small.size, 2 * _WIDTH)) + 1
    return not np.any((distances >= largest) & (distances <= largest + 1))
