"""Tells a phone's status bar and navigation bar from other things along the edges of a picture.

Lengths are shares of the screen's shorter side. They were tuned on screenshots of Android.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.int16]  # [rows, columns, 3]
Span = tuple[float, float]

_CONTRAST = 24  # levels of 255, between a mark and its background
_WORD_GAP = 0.6  # of their height: marks that are nearer, as words are, make one group
_ICON = 0.06  # the height of a status icon or a button, at most
_BATTERY_MARGIN = 0.12  # the status icons end within this of the right edge
_BUTTON_WIDTH, _HANDLE_HEIGHT = 0.09, 0.016  # at most
_OFF_CENTRE = 0.02


def has_only_system_bars(image: Image.Image, middle: tuple[int, int, int, int]) -> bool:
    """`middle` is the box, of one colour, that no bar reaches."""
    pixels, unit = np.asarray(image, np.int16), min(image.size)
    left, top, right, bottom = middle
    sides = (pixels[top:bottom, :left], pixels[top:bottom, right:])
    if not all(_is_navigation_bar(side.swapaxes(0, 1), unit) for side in sides):
        return False
    # A side bar with a colour of its own runs past the ends of the other two.
    columns = np.flatnonzero(~_differs(pixels[top], pixels[top, left]))
    between = pixels[:, columns[0] : columns[-1] + 1]
    return _is_status_bar(between[:top], unit) and _is_navigation_bar(between[bottom:], unit)


def _is_status_bar(strip: Pixels, unit: int) -> bool:
    """Empty, or one line with a group of icons at its right end."""
    groups, height = _marks(strip, unit)
    if not groups:
        return True
    start, end = groups[-1]
    length = strip.shape[1] / unit
    return height <= _ICON and start > length / 2 and length - end <= _BATTERY_MARGIN


def _is_navigation_bar(strip: Pixels, unit: int) -> bool:
    """Empty, or with the handle for gestures or the home button in its centre."""
    groups, height = _marks(strip, unit)
    if not groups:
        return True
    centre = strip.shape[1] / unit / 2
    if not any(abs((start + end) / 2 - centre) <= _OFF_CENTRE for start, end in groups):
        return False
    if len(groups) == 1:
        return height <= _HANDLE_HEIGHT and _is_solid(strip)
    return height <= _ICON and all(end - start <= _BUTTON_WIDTH for start, end in groups)


def _marks(strip: Pixels, unit: int) -> tuple[list[Span], float]:
    """Where each group of marks starts and ends along the strip, and how high they are together."""
    ink = _ink(strip)
    rows, columns = np.flatnonzero(ink.any(axis=1)), np.flatnonzero(ink.any(axis=0))
    if not rows.size:
        return [], 0
    height = int(rows[-1] + 1 - rows[0])
    groups = np.split(columns, np.flatnonzero(np.diff(columns) > _WORD_GAP * height) + 1)
    return [(int(each[0]) / unit, int(each[-1] + 1) / unit) for each in groups], height / unit


def _is_solid(strip: Pixels) -> bool:
    """A handle is one stroke, which tiny print is not."""
    ink = _ink(strip)
    return bool((np.diff(np.flatnonzero(ink[ink.sum(axis=1).argmax()])) == 1).all())


def _ink(strip: Pixels) -> NDArray[np.bool_]:
    """Each row begins with its own background, since a bar can have any colour, or fade."""
    return _differs(strip, strip[:, :1])


def _differs(pixels: Pixels, background: Pixels) -> NDArray[np.bool_]:
    return np.asarray(np.abs(pixels - background).max(axis=-1) > _CONTRAST)
